"""Starting a run or a sweep. A run is a sweep of one trial, scored on the test tasks.

Ray is imported only after the quick checks, so that bad input is refused at once.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rayjam.config import RunConfig
from rayjam.config.sweep import Sweep
from rayjam.errors import InputError, RunError
from rayjam.service.folders import SUMMARY, Location, Record, holding, new_folder
from rayjam.service.progress import Interrupted, Listener, Progress, ignore
from rayjam.service.storage import Folder, LocalFolder
from rayjam.service.trials import Trial

if TYPE_CHECKING:
    from rayjam.service.monitor import Monitor


@dataclass(frozen=True)
class Result:
    """A finished run or sweep."""

    folder: Path | str
    """A path, or an S3 URI."""
    summary: dict[str, Any]
    tracking_uri: str | None
    mlflow_run_id: str | None

    @classmethod
    def of(cls, folder: Folder, record: Record) -> Result:
        where = Path(folder.path) if isinstance(folder, LocalFolder) else str(folder)
        return cls(where, folder.read_json(SUMMARY), record.tracking_uri, record.mlflow_run_id)


def train(
    config: RunConfig, out: Location | None = None, address: str | None = None, listener: Listener = ignore
) -> Result:
    trial = Trial(new_folder(out, config.name), config, Record(kind="train"))
    if config.training_note:
        listener(Progress(config.training_note))
    return run_alone(trial, address, listener, new=True)


def sweep(
    settings: Sweep, out: Location | None = None, address: str | None = None, listener: Listener = ignore
) -> Result:
    folder = new_folder(out, f"{settings.base.name}-sweep")
    listener(Progress("Loading Ray and torch"))
    from rayjam.service.sweeping import SweepRun

    return SweepRun(settings, folder, Record(kind="sweep")).run(address, listener, new=True)


def run_alone(trial: Trial, address: str | None, listener: Listener, new: bool) -> Result:
    listener(Progress("Loading Ray and torch"))
    from rayjam.service.monitor import Plan
    from rayjam.service.session import open_session
    from rayjam.service.tuning import run_trials

    folder, record = trial.folder, trial.record
    create = trial.create if new else None
    with open_session(folder, record, [trial.config], "test", address, listener, create) as session:
        session.delivery.records.append((folder, record))
        monitor = run_trials(
            Plan(folder, [trial], 1, "test", trial.config.max_restarts), session.delivery.tracker, listener
        )
        listener(Progress("Finishing"))
    if record.status != "finished":
        raise_if_cut_short(monitor, folder)
        raise (InputError if trial.bad_input else RunError)(record.error)
    return Result.of(folder, record)


def deliver(trial: Trial) -> Result:
    """Send a finished run to MLflow, if it is not there yet."""
    from rayjam.service.delivery import tracking

    with holding(trial.folder), tracking(trial.config, trial.folder, trial.record) as delivery:
        delivery.catch_up([trial])
    return Result.of(trial.folder, trial.record)


def raise_if_cut_short(monitor: Monitor, folder: Folder) -> None:
    if monitor.signal_number:
        raise Interrupted(f"stopped; `rayjam resume {folder}` continues", monitor.signal_number)
    if monitor.shortage:
        raise RunError(f"{monitor.shortage}. `rayjam resume {folder} workers=N` continues with fewer")
