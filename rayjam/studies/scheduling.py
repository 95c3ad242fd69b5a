"""Running a plan's missing units as Ray tasks. A unit is done once its file exists."""

import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from heapq import heappop, heappush

import ray
from ray.exceptions import RayError, RayTaskError

from rayjam.config import RunConfig
from rayjam.errors import InputError, RunError
from rayjam.rllib import bundles
from rayjam.service import resources
from rayjam.service.progress import Interrupted, Listener, Progress
from rayjam.service.storage import Folder
from rayjam.studies.plan import Plan
from rayjam.studies.units import Scoring, Training, policy_file

PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Job:
    unit: Training | Scoring
    description: str
    needs: str | None = None
    """The file of the unit that has to come first."""


@dataclass
class Tally:
    cpu_seconds: float = 0.0
    failures: list[str] = field(default_factory=list)


def all_jobs(plan: Plan, study_key: str) -> list[Job]:
    """Comparison by comparison, so that the first are whole early; in each, training comes first."""
    unseeded = cache(plan.config)

    @cache
    def config(key: str, seed: int) -> RunConfig:
        return unseeded(key).model_copy(update={"seed": seed})

    jobs: dict[str, Job] = {}
    for grid in plan.grids:
        trainings, scorings = [], []
        for cell in grid.cells():
            for episode in grid.episodes(*cell):
                entry, seed = episode.entry, episode.seed
                what, policy = f"{grid.describe(*cell)}, seed {seed}", entry.policy(seed)
                if entry.training and policy:
                    trained = config(entry.training, entry.seed_of_training(seed))
                    trainings.append(Job(Training(trained, policy, bool(entry.baseline)), f"training {what}"))
                unit = Scoring(config(entry.config, seed), episode, study_key)
                needs = policy_file(policy, bool(entry.baseline)) if policy and entry.training else None
                scorings.append(Job(unit, f"scoring {what}", needs))
        for job in trainings + scorings:
            jobs.setdefault(job.unit.file, job)
    return list(jobs.values())


def missing(jobs: list[Job], folder: Folder) -> list[Job]:
    """A deleted policy is trained again only if an episode still needs it."""
    done = set(folder.files())
    left = [job for job in jobs if job.unit.file not in done]
    needed = {job.needs for job in left}
    return [job for job in left if isinstance(job.unit, Scoring) or job.unit.file in needed]


def effort(jobs: Iterable[Job]) -> int:
    return sum(job.unit.effort for job in jobs)


@ray.remote
def _perform(unit: Training | Scoring, folder: Folder) -> float:
    start = time.process_time()
    unit.run(folder)
    return time.process_time() - start


class Scheduler:
    """A unit that fails is noted and the others go on; a dead worker's unit is sent again."""

    def __init__(self, jobs: list[Job], folder: Folder, parallel: int, tally: Tally) -> None:
        self.jobs, self.folder, self.parallel, self.tally = jobs, folder, parallel, tally
        self.effort_left, to_come = effort(jobs), {job.unit.file for job in jobs}
        self.ready: list[int] = []
        """A heap of places in `jobs`."""
        self.blocked: dict[str | None, list[int]] = defaultdict(list)
        for place, job in enumerate(jobs):
            (self.blocked[job.needs] if job.needs in to_come else self.ready).append(place)
        self.running: dict[ray.ObjectRef, Job] = {}

    def run(self, listener: Listener, whole_effort: int) -> None:
        try:
            with _stoppable(self.folder):
                while self.ready or self.running:
                    self._advance(listener, whole_effort)
        finally:
            for call in self.running:
                ray.cancel(call, force=True)

    def _advance(self, listener: Listener, whole_effort: int) -> None:
        while self.ready and len(self.running) < self.parallel:
            self._submit(self.jobs[heappop(self.ready)])
        oldest = next(iter(self.running.values()))
        listener(Progress("Running", 100 - 100 * self.effort_left / whole_effort, 100, oldest.description))
        if finished := ray.wait(list(self.running), timeout=PATIENCE_SECONDS)[0]:
            self._collect(finished[0])
        else:
            self._require_room(oldest.unit.config)

    def _submit(self, job: Job) -> None:
        config = job.unit.config
        options = {"num_gpus": bundles(config)[0].get("GPU", 0), "max_retries": config.max_restarts}
        self.running[_perform.options(**options).remote(job.unit, self.folder)] = job

    def _collect(self, call: ray.ObjectRef) -> None:
        job = self.running.pop(call)
        followers = self.blocked.pop(job.unit.file, [])
        self.effort_left -= job.unit.effort
        try:
            self.tally.cpu_seconds += ray.get(call)
        except RayError as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            if isinstance(cause, InputError):
                raise InputError(f"{job.description}: {cause}") from None
            if isinstance(cause, OSError):
                raise cause from None
            self.tally.failures.append(
                f"{job.description}: {cause if isinstance(cause, RunError) else error}"
            )
            self.effort_left -= effort(self.jobs[place] for place in followers)
        else:
            for place in followers:
                heappush(self.ready, place)

    def _require_room(self, config: RunConfig) -> None:
        try:
            resources.require_capacity(bundles(config), config.wait_for_nodes)
        except InputError:
            raise RunError(
                f"the cluster has lost its nodes; `rayjam resume {self.folder}` continues"
            ) from None


@contextmanager
def _stoppable(folder: Folder) -> Iterator[None]:
    """SIGTERM stops the block as Ctrl-C does; Ray's own handler would print a stack and abort."""
    received = [signal.SIGINT]

    def stop(number: int, frame: object) -> None:
        received.append(signal.SIGTERM)
        raise KeyboardInterrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, stop) or signal.SIG_DFL
            )
        try:
            yield
        except KeyboardInterrupt:
            raise Interrupted(f"stopped; `rayjam resume {folder}` continues", received[-1]) from None
