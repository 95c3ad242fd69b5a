"""`sweep`: many trials, ranked on the validation tasks. The test tasks are never touched."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rayjam.config import RunConfig, dump_config, dump_yaml, override
from rayjam.config.sweep import Sweep
from rayjam.errors import InputError, RunError
from rayjam.policy import make_problem
from rayjam.service.delivery import Delivery, tracking
from rayjam.service.folders import BEST, FORMAT_VERSION, RECORD, SUMMARY, SWEEP, Record, holding
from rayjam.service.monitor import Plan
from rayjam.service.plots import plot_ranking
from rayjam.service.progress import Listener, Progress
from rayjam.service.ranking import by_point, rank
from rayjam.service.search import make_scheduler, optuna_point, planned_points
from rayjam.service.session import open_session
from rayjam.service.storage import Folder
from rayjam.service.training import Result, raise_if_cut_short
from rayjam.service.trials import TRACKED_AS, Trial
from rayjam.service.tuning import run_trials


@dataclass
class SweepRun:
    """A sweep and its folder, new or read back."""

    sweep: Sweep
    folder: Folder
    record: Record
    trials: list[Trial] = field(default_factory=list)

    def load_trials(self, overrides: Mapping[str, Any]) -> None:
        home = self.folder / "trials"
        names = [name.partition("/")[0] for name in home.files() if name.partition("/")[2] == RECORD]
        self.trials = [Trial.load(home / name, overrides, self.record.key) for name in sorted(names, key=int)]

    def run(self, address: str | None, listener: Listener, new: bool) -> Result:
        settings = self.sweep.settings
        self._planned = [] if settings.search == "optuna" else planned_points(self.sweep)
        self._check([override(self.sweep.base, values, is_checked=False) for values in self._planned])
        total = settings.points * settings.seeds
        if sum(trial.is_over for trial in self.trials) == total:
            with holding(self.folder), tracking(self.sweep.base, self.folder, self.record) as delivery:
                self._open(delivery)
                self._close(delivery, cut_short=False)
            return Result.of(self.folder, self.record)

        configs, create = self.sweep.extremes(), self._create if new else None
        with open_session(
            self.folder, self.record, configs, "validation", address, listener, create
        ) as session:
            self._delivery = session.delivery
            self._open(session.delivery)
            plan = Plan(
                self.folder, self.trials, total, "validation", self.sweep.base.max_restarts, more=self._more
            )
            plan.scheduler = make_scheduler(self.sweep, self.trials, plan.by_id.__getitem__)
            plan.time_budget_seconds, plan.mutable = settings.time_budget_seconds, settings.scheduler == "pbt"
            # A population larger than the cluster takes turns on it.
            plan.parallel = total if plan.mutable else min(session.capacity, settings.parallel or total)
            monitor = run_trials(plan, session.delivery.tracker, listener)
            listener(Progress("Finishing"))
            self.record.error = monitor.shortage
            self._close(session.delivery, cut_short=bool(monitor.signal_number))
        raise_if_cut_short(monitor, self.folder)
        if self.record.status == "failed":
            raise RunError(self.record.error)
        return Result.of(self.folder, self.record)

    def _check(self, configs: list[RunConfig]) -> None:
        if self.sweep.settings.scheduler == "pbt":
            networks = (make_problem(config).initial_weights(0) for config in self.sweep.extremes() + configs)
            if len({tuple((name, part.shape) for name, part in one.items()) for one in networks}) > 1:
                raise InputError("scheduler=pbt copies weights between trials, so it cannot vary the network")

    def _create(self) -> None:
        self.folder.write(SWEEP, dump_yaml(self.sweep.data()).encode())
        self.record.save(self.folder)

    def _open(self, delivery: Delivery) -> None:
        params = self.sweep.settings.model_dump(mode="json", exclude={"config"}, exclude_none=True)
        name = f"{self.sweep.base.name} sweep"
        delivery.tracker.start(self.record.key, name, params, {"folder": str(self.folder)})
        self.record.status, self.record.mlflow_run_id = "running", None
        delivery.records.append((self.folder, self.record))
        delivery.records += [(trial.folder, trial.record) for trial in self.trials if not trial.is_over]
        delivery.catch_up(self.trials)

    def _more(self) -> list[Trial]:
        """The next trial: a point's next seed, or the next point's first."""
        settings, base, number = self.sweep.settings, self.sweep.base, len(self.trials)
        point, repeat = divmod(number, settings.seeds)
        if point == settings.points:
            return []
        if repeat:
            values = self.trials[-1].record.values
        else:
            values = self._planned[point] if self._planned else optuna_point(self.sweep, self.trials)
        record = Record(kind="trial", point=point, values=values)
        trial = Trial(self.folder / "trials" / f"{number:03}", base, record, self.record.key)
        try:
            trial.config = override(base, values | {"seed": base.seed + repeat}, is_checked=False)
        except InputError as error:  # Optuna chose values that are each allowed, but not together
            record.status, record.error, record.refused = "failed", str(error), True
        trial.create()
        self.trials.append(trial)
        self._delivery.records.append((trial.folder, record))
        return [trial]

    def _close(self, delivery: Delivery, cut_short: bool) -> None:
        ranking = rank(self.trials, self.sweep.settings.seeds)
        best = ranking[0] if ranking and ranking[0]["score"] is not None else None
        if best:
            self._write_results(ranking, delivery)
        elif not cut_short and not self.record.error:
            self.record.error = self._why_no_score()
        self.record.status = "killed" if cut_short else "failed" if self.record.error else "finished"
        self.record.save(self.folder)
        status = TRACKED_AS.get(self.record.status, "killed")
        delivery.tracker.finish(self.record.key, status, self.folder, self.record.error)

    def _write_results(self, ranking: list[dict[str, Any]], delivery: Delivery) -> None:
        best, objective = ranking[0], make_problem(self.sweep.base).objective
        # Scoring along the way served the scheduler; `train` does not need it.
        config = override(by_point(self.trials)[best["point"]][0].config, {"validations": 0})
        self.folder.write(BEST, dump_config(config).encode())
        summary = {
            "format_version": FORMAT_VERSION,
            "name": self.sweep.base.name,
            "objective": objective,
            "points": self.sweep.settings.points,
            "ranking": ranking,
        }
        with (self.folder / "plots").writing() as local:
            plot_ranking(summary, local / "ranking.png")
        self.folder.write_json(SUMMARY, summary)
        ended = sum(trial.is_over for trial in self.trials)
        delivery.tracker.log(
            self.record.key, [{"iteration": ended, f"validation/{objective}": best["score"]}]
        )

    def _why_no_score(self) -> str:
        errors = [trial.record.error for trial in self.trials if trial.record.status == "failed"]
        if errors and len(errors) == len(self.trials):
            return f"all {len(errors)} trials failed; the first: {errors[0]}"
        cause = f" ({len(errors)} failed; the first: {errors[0]})" if errors else ""
        return f"the time budget ran out before any trial was scored{cause}; `rayjam resume` continues"
