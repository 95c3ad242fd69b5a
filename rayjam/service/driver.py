"""The driver actor of one trial: the Algorithm, with its run folder.

Its Tune config is an order: `run` (the config as JSON), `values` (what population-based training has changed
since), `folder`, and the `split` that it is scored on at the end. The folder's checkpoint is the only state
that outlives the actor, so a restart by Tune and `rayjam resume` are the same thing.
"""

import math
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from ray.tune import PlacementGroupFactory

from rayjam.config import RunConfig, override
from rayjam.errors import InputError, RunError
from rayjam.policy import best_rule
from rayjam.rllib import MetaAlgorithm, bundles
from rayjam.rllib.problems import config_from
from rayjam.service.checkpoint import History, load_checkpoint, save_checkpoint
from rayjam.service.environment import variables
from rayjam.service.results import save_policy, save_results
from rayjam.service.scores import BEST_RULE, score_metrics
from rayjam.service.storage import open_folder

REPORT_SECONDS = 1.0
"""An update can take less time than a Tune report, so one report covers many."""
SCORE, CHECK = "score", "check"
"""The keys of a report that schedulers read: the validation objective, and which validation it is."""


def ordered_config(order: Mapping[str, Any]) -> RunConfig:
    return override(config_from(order["run"]), order["values"], is_checked=False)


def _settle(future: Future[Any], work: Callable[[], Any]) -> None:
    """A thread pool would do this, but the process could not exit until the work was done."""
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)


class Driver(MetaAlgorithm):
    def __init__(self, config: dict[str, Any], **kwargs: Any) -> None:
        with variables(RAY_CHDIR_TO_TRIAL_DIR="0"):  # a config's relative paths keep their meaning
            super().__init__(self.get_default_config().of(ordered_config(config)), **kwargs)
        self._take(config)

    @classmethod
    def default_resource_request(cls, config: Any) -> PlacementGroupFactory:
        return PlacementGroupFactory(bundles(ordered_config(config)))

    def reset(self, *args: Any, **kwargs: Any) -> bool:
        self._save_quietly()
        with variables(RAY_CHDIR_TO_TRIAL_DIR="0"):
            return super().reset(*args, **kwargs)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.switch_to(ordered_config(new_config))
        self._take(new_config)
        return True

    def _take(self, order: Mapping[str, Any]) -> None:
        self.folder, self.split = open_folder(order["folder"]), order["split"]
        self.history = History()
        self._begun = self._restored_by_tune = self._unsaved = False
        self._ending: Future[dict[str, Any]] | None = None
        self._rows_sent, self._saved_at = 0, time.monotonic()

    def step(self) -> dict[str, Any]:
        """A failure is reported, not raised: Tune would run it again, and it would fail again."""
        try:
            report = self._advance()
        except Exception as error:
            self._unsaved = False  # the state may be half an update
            report = {"done": True, "error": self._explain(error), "bad_input": isinstance(error, InputError)}
        rows = self.history.rows[self._rows_sent :]
        self._rows_sent += len(rows)
        return report | {"iteration": self.trainer.iteration, "rows": rows}

    def _advance(self) -> dict[str, Any]:
        if not self._begun:
            self._begin()
        config = self.trainer.problem.config
        if config.start and config.validations and self.split == "test" and not self.history.rows:
            self._add_validation()
            return {}
        check = self.history.validations + 1
        goal = config.iterations * check // (config.validations + 1)
        if self.trainer.iteration < goal:
            self._train(goal, config)
            return {}
        return self._validate(check) if check <= config.validations else self._watch_finish()

    def _begin(self) -> None:
        if not self._restored_by_tune and (saved := load_checkpoint(self.folder)):
            state, self.history = saved
            self.trainer.load_state(state)
        self._begun = True

    def _train(self, goal: int, config: RunConfig) -> None:
        start = now = time.monotonic()
        while self.trainer.iteration < goal and now - start <= min(REPORT_SECONDS, config.checkpoint_seconds):
            logged = super().step().get("train", {})  # NaN where only an earlier update measured it
            measured = {name: value for name, value in logged.items() if not math.isnan(value)}
            self.history.add(self.trainer.iteration, config.iterations, measured)
            now = time.monotonic()
        self.history.seconds += now - start
        self._unsaved = True
        if now - self._saved_at >= config.checkpoint_seconds:
            self._save()

    def _validate(self, check: int) -> dict[str, Any]:
        score = self._add_validation()
        self.history.validations = check
        return {SCORE: score, CHECK: check}

    def _add_validation(self) -> float:
        """A run's curve also shows the best rule, which is scored once. A sweep's trials do without."""
        report, rows = self.score("validation", compare=False), self.history.rows
        level = next((row[BEST_RULE] for row in rows if BEST_RULE in row), None)
        if level is None and self.split == "test":
            level = best_rule(self.current_policy(), "validation", self.eval_runners.map)
        beside = {} if level is None else {BEST_RULE: level}
        rows.append({"iteration": self.trainer.iteration, **score_metrics(report), **beside})
        return report[report["objective"]]

    def _watch_finish(self) -> dict[str, Any]:
        """Scoring can outlast training. In a thread of its own, it leaves the actor free to report."""
        if self._ending is None:
            self._save()
            self._ending, self.runners.progress = Future(), (0, 0)
            threading.Thread(target=_settle, args=(self._ending, self._finish), daemon=True).start()
        if wait([self._ending], REPORT_SECONDS).done:
            return self._ending.result()
        return {"scored": self.runners.progress}

    def _finish(self) -> dict[str, Any]:
        policy, iteration = self.current_policy(), self.trainer.iteration
        save_policy(self.folder, policy)
        if policy.config.validations and self.split == "test":
            self._add_validation()
        report = self.score(self.split, compare=self.split == "test")
        if self.split == "validation":
            self.history.rows.append({"iteration": iteration, **score_metrics(report)})
        facts: dict[str, Any] = {"iterations": iteration, "training_seconds": round(self.history.seconds, 3)}
        facts |= {"start": policy.config.start, "training": policy.config.training_note}
        save_results(
            self.folder, policy, report, self.history.rows, nodes=sorted(self.runners.nodes()), **facts
        )
        return {"done": True, "final_score": report[report["objective"]]}

    def _save(self) -> None:
        save_checkpoint(self.folder, self.trainer.state(), self.history)
        self._unsaved, self._saved_at = False, time.monotonic()

    def _save_quietly(self) -> None:
        if self._unsaved:
            with suppress(OSError):  # the last checkpoint still stands
                self._save()

    def _explain(self, error: Exception) -> str:
        if isinstance(error, InputError | RunError):
            return str(error)
        if isinstance(error, OSError):
            return (
                f"{error}, in {self.folder}. The last checkpoint is intact: `rayjam resume` continues from it"
            )
        return "".join(traceback.format_exception(error)).strip()

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """Tune's own checkpoints serve population-based training, which pauses and clones trials."""
        save_checkpoint(open_folder(checkpoint_dir), self.trainer.state(), self.history)

    def load_checkpoint(self, checkpoint_dir: str) -> None:
        if saved := load_checkpoint(open_folder(checkpoint_dir)):
            state, self.history = saved
            self.trainer.load_state(state)
            self._restored_by_tune = self._unsaved = True

    def cleanup(self) -> None:
        self._save_quietly()
        super().cleanup()
        # Ray's SIGTERM can land in a destructor of the exiting actor, and would be printed as a traceback.
        sys.unraisablehook = lambda unraisable: None
