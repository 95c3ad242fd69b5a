"""Which MLflow store a folder goes to, and noting in the folder that it got there."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rayjam.config import RunConfig
from rayjam.errors import InputError
from rayjam.service.environment import JOB
from rayjam.service.folders import Record
from rayjam.service.network import redact
from rayjam.service.storage import Folder, LocalFolder
from rayjam.service.store import DATABASE, default_uri, named_uri, sqlite_uri
from rayjam.service.tracking import Tracker
from rayjam.service.trials import Trial


@dataclass
class Delivery:
    tracker: Tracker
    records: list[tuple[Folder, Record]] = field(default_factory=list)
    """Each gets its MLflow id once the store holds all of it."""

    def catch_up(self, trials: Iterable[Trial]) -> None:
        """Send the trials that ended under an earlier command and never reached this store."""
        uri = self.tracker.uri
        for trial in trials:
            record = trial.record
            if uri and trial.is_over and not (record.mlflow_run_id and record.tracking_uri == redact(uri)):
                trial.open(self.tracker)
                trial.end(self.tracker, record.status, record.error)
                self.records.append((trial.folder, record))


def tracking_uri(config: RunConfig, folder: Folder, record: Record) -> str | None:
    """The named store, else the one that the folder was tracked in before, else the default."""
    if not config.tracking.enabled:
        return None
    uri = named_uri(config.tracking.uri) or record.tracking_uri
    if uri and "://***@" in uri:
        raise InputError(f"{folder} was tracked at {uri}: set MLFLOW_TRACKING_URI to it, with its login")
    if uri or JOB not in os.environ:
        return uri or default_uri()
    # A job's directory is deleted with it. Jobs run on the head, so one machine writes this file.
    return sqlite_uri(Path(folder.path).parent / DATABASE) if isinstance(folder, LocalFolder) else None


@contextmanager
def tracking(config: RunConfig, folder: Folder, record: Record) -> Iterator[Delivery]:
    """A tracker for the folder of a run, a sweep or a study, closed when the block ends."""
    uri = tracking_uri(config, folder, record)
    if uri and redact(uri) != record.tracking_uri:
        record.tracking_uri, record.mlflow_run_id = redact(uri), None
    delivery = Delivery(Tracker(uri, config.tracking.experiment, config.tracking.patience_seconds))
    try:
        yield delivery
    finally:
        delivery.tracker.close()
        for its_folder, its_record in delivery.records:
            if run_id := delivery.tracker.run_ids.get(its_record.key):
                its_record.mlflow_run_id, its_record.tracking_uri = run_id, record.tracking_uri
                with suppress(OSError):
                    its_record.save(its_folder)
