"""Running trials under Tune. `rayjam train` comes this way too, with one trial."""

from __future__ import annotations

import logging
import re
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import TrialScheduler
from ray.tune.search import Searcher

from rayjam.meta import Split
from rayjam.rllib import bundles
from rayjam.service import cluster
from rayjam.service.driver import CHECK, SCORE, Driver
from rayjam.service.environment import variables
from rayjam.service.progress import Listener, Progress
from rayjam.service.storage import Folder
from rayjam.service.tracking import Tracker
from rayjam.service.trials import Trial

SHORTAGE_SECONDS = 15
"""How long a trial waits, beyond `wait_for_nodes`, on a cluster that has shrunk too far to hold it."""


@dataclass
class Plan:
    """The trials of one command. `more` gives further ones, and an empty list once there are no more."""

    folder: Folder
    trials: list[Trial]
    total: int
    split: Split
    max_restarts: int
    parallel: int = 1
    more: Callable[[], Sequence[Trial]] = list
    scheduler: TrialScheduler | None = None
    time_budget_seconds: float | None = None
    mutable: bool = False
    """Whether the scheduler changes the trials' values."""
    by_id: dict[str, Trial] = field(default_factory=dict)


class Queue(Searcher):
    """Hands trials to Tune no earlier than they can run, so that a search learns from the others."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan
        self.waiting = deque(trial for trial in plan.trials if not trial.is_over)
        self.running: set[str] = set()

    def suggest(self, trial_id: str) -> Any:
        if len(self.running) >= self.plan.parallel:
            return None
        while not self.waiting:
            if not (more := self.plan.more()):
                return Searcher.FINISHED
            self.waiting += [trial for trial in more if trial.record.status != "failed"]
        trial = self.plan.by_id[trial_id] = self.waiting.popleft()
        self.running.add(trial_id)
        return {
            "run": trial.config.model_dump_json(),
            "values": trial.record.values if self.plan.mutable else {},
            "folder": str(trial.folder),
            "split": self.plan.split,
        }

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        self.running.discard(trial_id)

    def save_to_dir(self, *args: Any, **kwargs: Any) -> None:
        """The run folders are the state."""


class Monitor(tune.Callback):
    """Turns Tune's events into records, metrics and progress, and says when to stop."""

    def __init__(self, plan: Plan, tracker: Tracker, listener: Listener) -> None:
        self.plan, self.tracker, self.listener = plan, tracker, listener
        self.signal_number = 0
        self.shortage = ""
        self.active: dict[str, Trial] = {}
        self._started = self._last_placed = time.monotonic()

    def should_stop(self) -> bool:
        budget = self.plan.time_budget_seconds
        return bool(
            self.signal_number or self.shortage or (budget and time.monotonic() - self._started > budget)
        )

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if trial.trial_id not in self.active:
            ours = self.active[trial.trial_id] = self.plan.by_id[trial.trial_id]
            ours.record.status, ours.record.error = "running", ""
            ours.open(self.tracker)
            ours.record.save(ours.folder)

    def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any) -> None:
        ours = self.active[trial.trial_id]
        ours.add_rows(result["rows"])
        self.tracker.log(ours.record.key, result["rows"])
        ours.record.iteration = result["iteration"]
        if SCORE in result:
            ours.record.score = ours.record.validations[result[CHECK]] = result[SCORE]
        if "error" in result:
            ours.bad_input = result["bad_input"]
            self._end(trial, "failed", result["error"])
        elif "final_score" in result:
            ours.record.score = result["final_score"] if self.plan.split == "validation" else None
            self._end(trial, "finished")
        elif result["done"]:
            self._end(trial, "pruned")
        self.listener(self._progress(ours))

    def on_trial_recover(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if "raised in its creation task" in _errors(trial):
            trial.max_failures = 0  # it did not die: it cannot be built

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.on_trial_start(iteration, trials, trial)  # it may have died before it started
        last = re.sub(r"\x1b\[\d+m", "", _errors(trial).rpartition("Failure # ")[2].partition("\n")[2])
        self._end(trial, "failed", f"the driver actor died, and restarting it did not help:\n{last.strip()}")

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        now = time.monotonic()
        if now - self._last_placed < 2:
            return
        pending = [self.plan.by_id[one.trial_id].config for one in trials if one.status == "PENDING"]
        if not pending or any(one.status == "RUNNING" for one in trials):
            self._last_placed = now
        elif cluster.capacity(bundles(pending[0])):
            self._last_placed = now
            if now - self._started > SHORTAGE_SECONDS and not cluster.has_free(bundles(pending[0])):
                self.listener(Progress("Waiting for CPUs that other work holds"))
        elif now - self._last_placed > SHORTAGE_SECONDS + pending[0].wait_for_nodes:
            self.shortage = f"the cluster has lost nodes: {cluster.describe_shortage(bundles(pending[0]))}"

    def end_the_rest(self) -> None:
        for trial in self.active.values():
            trial.end(self.tracker, "failed" if self.shortage else "killed", self.shortage)
        self.active.clear()

    def _end(self, trial: Any, status: Any, error: str = "") -> None:
        self.active.pop(trial.trial_id).end(self.tracker, status, error)

    def _progress(self, latest: Trial) -> Progress:
        if self.plan.split == "test":
            done, total = latest.record.iteration, latest.config.iterations
            if done >= total:
                return Progress("Scoring on the test tasks")
            rewards = [row["train/reward"] for row in latest.rows.values() if "train/reward" in row]
            return Progress("Training", done, total, f"reward {rewards[-1]:.3f}" if rewards else "")
        ended = [trial for trial in self.plan.trials if trial.is_over or trial.record.status == "failed"]
        parts = [one.record.iteration / (one.config.iterations + 1) for one in self.active.values()]
        scores = [trial.record.score for trial in ended if trial.record.score is not None]
        best = f"best {max(scores):.3f}" if scores else ""
        return Progress("Sweeping", len(ended) + sum(parts), self.plan.total, best)


def _errors(trial: Any) -> str:
    return Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""


class _Stopper(tune.Stopper):
    def __init__(self, monitor: Monitor | None) -> None:
        self.monitor = monitor

    def __call__(self, trial_id: str, result: Any) -> bool:
        return False

    def stop_all(self) -> bool:
        return bool(self.monitor and self.monitor.should_stop())

    def __reduce__(self) -> tuple[Any, ...]:
        return _Stopper, (None,)  # Tune pickles it into a snapshot that nothing reads


def run_trials(plan: Plan, tracker: Tracker, listener: Listener) -> Monitor:
    """Run until the trials have ended, the time is up or a signal arrives. Their records say how it went."""
    monitor, scratch = Monitor(plan, tracker, listener), plan.folder / "tune"
    settings = variables(
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
        TUNE_DISABLE_STRICT_METRIC_CHECKING="1",  # only a validation's report has a score
        TUNE_DISABLE_SIGINT_HANDLER="1",
        TUNE_GLOBAL_CHECKPOINT_S="1000000",
        TUNE_MAX_PENDING_TRIALS_PG=str(plan.parallel),
        RAY_AIR_NEW_OUTPUT="0",
    )
    try:
        with settings, _quiet(), _catching_signals(monitor):
            tune.run(
                Driver,
                name=scratch.name,
                storage_path=plan.folder.path,
                storage_filesystem=plan.folder.filesystem(),
                search_alg=Queue(plan),
                scheduler=plan.scheduler,
                num_samples=-1,
                stop=_Stopper(monitor),
                callbacks=[monitor],
                max_failures=plan.max_restarts,
                reuse_actors=plan.total > 1,
                trial_dirname_creator=lambda trial: trial.trial_id,
                raise_on_failed_trial=False,
                verbose=0,
            )
    finally:
        monitor.end_the_rest()
        with suppress(OSError):
            scratch.remove()
    return monitor


@contextmanager
def _quiet() -> Iterator[None]:
    """Tune's advice is about its own interface; we report each failure ourselves."""
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


@contextmanager
def _catching_signals(monitor: Monitor) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM stops the trials after a checkpoint; a second Ctrl-C does not wait."""

    def note(number: int, frame: Any) -> None:
        monitor.signal_number = number
        signal.signal(signal.SIGINT, signal.default_int_handler)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
