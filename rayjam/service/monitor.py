"""Following a command's trials as Tune runs them."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import TrialScheduler

from rayjam.meta import Split
from rayjam.rllib import bundles
from rayjam.service import resources
from rayjam.service.driver import CHECK, SCORE
from rayjam.service.progress import Listener, Progress
from rayjam.service.scores import BEST_RULE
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
            if self.plan.mutable:  # an MLflow parameter cannot change, so these are curves
                values = {f"settings/{key}": value for key, value in ours.record.values.items()}
                numbers = {key: value for key, value in values.items() if isinstance(value, int | float)}
                self.tracker.log(ours.record.key, [{"iteration": result["iteration"], **numbers}])
        if "error" in result:
            ours.bad_input = result["bad_input"]
            self._end(trial, "failed", result["error"])
        elif "final_score" in result:
            ours.record.score = result["final_score"] if self.plan.split == "validation" else None
            self._end(trial, "finished")
        elif result["done"]:
            self._end(trial, "pruned")
        self.listener(self._progress(ours, *result.get("scored", (0, 0))))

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
        elif resources.capacity(bundles(pending[0])):
            self._last_placed = now
            if resources.is_queueing():
                self.listener(Progress("Waiting for CPUs that other work holds"))
        elif now - self._last_placed > SHORTAGE_SECONDS + pending[0].wait_for_nodes:
            self.shortage = f"the cluster has lost nodes: {resources.describe_shortage(bundles(pending[0]))}"

    def end_the_rest(self) -> None:
        for trial in self.active.values():
            trial.end(self.tracker, "failed" if self.shortage else "killed", self.shortage)
        self.active.clear()
        for trial in self.plan.trials:
            if trial.record.status == "running":  # its actor never started
                trial.record.status = "killed"
                with suppress(OSError):
                    trial.record.save(trial.folder)

    def _end(self, trial: Any, status: Any, error: str = "") -> None:
        self.active.pop(trial.trial_id).end(self.tracker, status, error)

    def _progress(self, latest: Trial, scored: int, episodes: int) -> Progress:
        if self.plan.split == "test":
            done, total = latest.record.iteration, latest.config.iterations
            if latest.record.status != "running" or scored == episodes > 0:
                return Progress("Finishing")
            if episodes:
                return Progress("Scoring on the test tasks", scored, episodes)
            newest = next((row for row in reversed(latest.rows.values()) if BEST_RULE in row), {})
            if newest:
                ours = next(value for key, value in newest.items() if key.startswith("validation/"))
                return Progress(
                    "Training", done, total, f"validation {ours:.3f}, best rule {newest[BEST_RULE]:.3f}"
                )
            newest = next((row for row in reversed(latest.rows.values()) if "train/reward" in row), {})
            shown = [
                f"{name} {newest[key]:.3f}"
                for name in ("episode_return", "reward")
                if (key := f"train/{name}") in newest
            ]
            return Progress("Training", done, total, shown[0] if shown else "")
        ended = [trial for trial in self.plan.trials if trial.is_over or trial.record.status == "failed"]
        parts = [one.record.iteration / (one.config.iterations + 1) for one in self.active.values()]
        scores = [trial.record.score for trial in ended if trial.record.score is not None]
        best = f"best {max(scores):.3f}" if scores else ""
        return Progress("Sweeping", len(ended) + sum(parts), self.plan.total, best)


def _errors(trial: Any) -> str:
    return Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
