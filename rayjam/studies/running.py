"""One command's part in a study: the cluster, the units that are missing, the report and MLflow."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from rayjam.errors import RunError
from rayjam.policy import Policy
from rayjam.policy.baselines import StockPolicy
from rayjam.service.delivery import Delivery, tracking
from rayjam.service.folders import Record, State, holding
from rayjam.service.network import redact
from rayjam.service.progress import Listener, Progress
from rayjam.service.session import open_session
from rayjam.service.storage import Folder
from rayjam.service.tracking import versions
from rayjam.service.training import Result
from rayjam.service.trials import TRACKED_AS
from rayjam.studies.plan import Plan
from rayjam.studies.report import write_report
from rayjam.studies.scheduling import Scheduler, Tally, all_jobs, effort, missing
from rayjam.studies.units import store_policy


@dataclass
class StudyRun:
    plan: Plan
    folder: Folder
    record: Record
    listener: Listener

    def run(self, address: str | None, saved: Mapping[str, Policy | StockPolicy] | None = None) -> Result:
        """`saved` is given for a new study: the policies to copy into its folder."""
        jobs = all_jobs(self.plan, self.record.key)
        left = missing(jobs, self.folder)
        if not left:
            with (
                holding(self.folder),
                tracking(jobs[0].unit.config, self.folder, self.record) as delivery,
                self._reported(delivery),
            ):
                pass  # only the report, and MLflow's copy, may be missing
            return Result.of(self.folder, self.record)

        configs = [self.plan.config(key) for key in self.plan.configs]
        create = None if saved is None else partial(self._create, saved)
        with (
            open_session(
                self.folder, self.record, configs, "test", address, self.listener, create
            ) as session,
            self._reported(session.delivery) as tally,
        ):
            # Twice the capacity keeps every CPU fed, and lets an autoscaler see that more is waiting.
            parallel = self.plan.parallel or 2 * session.capacity
            Scheduler(left, self.folder, parallel, tally).run(self.listener, effort(jobs))
        return Result.of(self.folder, self.record)

    def _create(self, saved: Mapping[str, Policy | StockPolicy]) -> None:
        for key, policy in saved.items():
            store_policy(self.folder / key, policy)
        self.plan.versions = versions()
        self.plan.save(self.folder)
        self.record.save(self.folder)

    @contextmanager
    def _reported(self, delivery: Delivery) -> Iterator[Tally]:
        """Keep the record and the MLflow run open while the block works, and report on what it leaves."""
        tally, tracker, key = Tally(), delivery.tracker, self.record.key
        tracker.start(key, self.plan.name, self._parameters(), {"folder": str(self.folder)})
        delivery.records.append((self.folder, self.record))
        self._note("running")
        try:
            try:
                yield tally
            finally:
                self.plan.cpu_seconds += tally.cpu_seconds
                self.plan.save(self.folder)
            self.listener(Progress("Writing tables and plots"))
            tracker.log(key, _metric_rows(self.plan, write_report(self.folder, self.plan)))
            if tally.failures:
                raise RunError(
                    f"{tally.failures[0]}\n{len(tally.failures)} of the study's units failed. "
                    f"The others' tables are in {self.folder}, and `rayjam resume` tries again"
                )
            self._note("finished")
        except BaseException as error:
            with suppress(OSError):
                self._note("failed" if isinstance(error, Exception) else "killed", str(error))
            raise
        finally:
            tracker.finish(key, TRACKED_AS.get(self.record.status, "killed"), self.folder, self.record.error)

    def _note(self, status: State, error: str = "") -> None:
        self.record.status, self.record.error, self.record.mlflow_run_id = status, redact(error), None
        self.record.save(self.folder)

    def _parameters(self) -> dict[str, Any]:
        return {
            grid.design.name: {
                "subjects": [subject.label for subject in grid.design.subjects],
                "seeds": grid.seeds,
                "axis": grid.design.axis.label,
                "points": [point.value for point in grid.design.axis.points],
                "overrides": {k: v for k, v in grid.design.overrides.items() if not k.startswith("tracking")},
            }
            for grid in self.plan.grids
        }


def _metric_rows(plan: Plan, summary: Mapping[str, Any]) -> list[dict[str, float]]:
    """Each subject's metrics; the step is the point's place on the axis."""
    rows = []
    for grid in plan.grids:
        table = summary["tables"].get(grid.design.name, {"rows": []})
        for (point, subject), row in zip(grid.cells(), table["rows"], strict=False):
            # MLflow refuses a name that reads as a relative path.
            name = grid.design.subjects[subject].label.replace("/", "_").lstrip(".")[:150]
            measured = {metric: row[metric] for metric in grid.metrics if row[metric] is not None}
            rows.append(
                {"iteration": point} | {f"{grid.design.name}/{name}/{k}": v for k, v in measured.items()}
            )
    return rows
