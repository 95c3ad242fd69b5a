"""Running trials under Tune. `rayjam train` comes this way too, with one trial."""

from __future__ import annotations

import logging
import signal
import threading
import warnings
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from rayjam.service.driver import Driver
from rayjam.service.environment import variables
from rayjam.service.monitor import Monitor, Plan
from rayjam.service.progress import Listener
from rayjam.service.tracking import Tracker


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
            self.waiting += [trial for trial in more if not trial.is_over]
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
