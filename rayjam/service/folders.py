"""Run folders: choosing one, never overwriting one, and the record of what became of it.

config.yaml  run.json  curve.json  summary.json  policy/  served/  plots/  checkpoints/latest.safetensors

A sweep's folder has sweep.yaml, best.yaml, and a run folder for each trial under trials/.
"""

from __future__ import annotations

import os
import re
import secrets
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from rayjam.config import validate
from rayjam.errors import InputError
from rayjam.service.environment import JOB, STORAGE
from rayjam.service.storage import LOCK, PARTIAL, Folder, LocalFolder, open_folder

FORMAT_VERSION = 1
RECORD, CONFIG, SUMMARY, CURVE = "run.json", "config.yaml", "summary.json", "curve.json"
SERVED = "served"
"""The weights that the first test episode was scored with, where they are not those of `policy/`."""
SWEEP, BEST = "sweep.yaml", "best.yaml"

Location = str | os.PathLike[str]
State = Literal["running", "finished", "failed", "killed", "pruned"]


class Record(BaseModel):
    """`run.json`. Only the command that holds the folder writes it."""

    format_version: int = FORMAT_VERSION
    kind: str
    """The command that made the folder."""
    key: str = Field(default_factory=lambda: uuid.uuid4().hex, pattern="^[0-9a-f]{32}$")
    """Finds the run in any MLflow store."""
    status: State = "running"
    error: str = ""
    refused: bool = False
    """In a sweep: the swept values made no valid config, so the trial never ran."""
    tracking_uri: str | None = None
    mlflow_run_id: str | None = None
    """Set once MLflow holds all of the run."""
    point: int = 0
    values: dict[str, Any] = {}
    """In a sweep: the trial's swept settings."""
    validations: dict[int, float] = {}
    """The objective at each validation so far, counted from 1."""
    iteration: int = 0
    score: float | None = None
    """In a sweep: the latest objective on the validation tasks."""

    def save(self, folder: Folder) -> None:
        folder.write_json(RECORD, self.model_dump(mode="json"))


def load_record(folder: Folder) -> Record:
    with storage_errors(folder):
        if not folder.has(RECORD):
            raise InputError(f"{folder} is not a run folder: it has no {RECORD}")
        data = folder.read_json(RECORD)
    if isinstance(data, dict) and data.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{folder / RECORD} has format version {data.get('format_version')!r}, "
            f"and this rayjam reads version {FORMAT_VERSION}"
        )
    return validate(Record, data, f"{folder / RECORD} is damaged")


def locate(location: Location) -> Folder:
    """The folder that a command names. A job's directory is temporary, so there it is under the storage."""
    text = os.fspath(location)
    if JOB in os.environ and "://" not in text and not Path(text).expanduser().is_absolute():
        return _storage() / text
    return open_folder(text)


def _storage() -> Folder:
    if JOB in os.environ and not os.environ.get(STORAGE):
        raise InputError(
            "a job's results need storage that every node shares: give --out an absolute path or an "
            f"s3:// URI, or set {STORAGE} on the cluster"
        )
    return open_folder(os.environ.get(STORAGE) or "runs")


def new_folder(out: Location | None, name: str) -> Folder:
    """`out`, which must be missing or empty, or a fresh name under the storage. Nothing is created yet."""
    if out is None:
        stem = re.sub(r"[^\w-]+", "-", name)[:40].strip("-") or "run"
        folder = _storage() / f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
    else:
        folder = locate(out)
    _refuse_used(folder)
    return folder


def _refuse_used(folder: Folder) -> None:
    with storage_errors(folder):
        if not folder.is_empty():
            advice = ", or continue it with `rayjam resume`" if folder.has(RECORD) else ""
            raise InputError(
                f"{folder} exists already and is never overwritten: choose another --out{advice}"
            )


@contextmanager
def holding(folder: Folder, new: bool = False) -> Iterator[None]:
    """Keep other commands out of a folder. The lock dies with the process. S3 has no locks."""
    if not isinstance(folder, LocalFolder):
        if new:
            _refuse_used(folder)
        yield
        return
    lock = FileLock(Path(folder.path, LOCK), blocking=False)
    with storage_errors(folder):
        Path(folder.path).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"{folder} is in use by a rayjam command that is still running") from None
    try:
        if new:
            _refuse_used(folder)
        for leftover in Path(folder.path).rglob(f".*{PARTIAL}"):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        lock.release()


def abandon(folder: Folder) -> None:
    """Take back a new folder in which nothing has run. Whatever someone else has put there stays."""
    with suppress(OSError):
        folder.discard(RECORD, CONFIG, SWEEP, LOCK)
        if isinstance(folder, LocalFolder) and Path(folder.path) != Path.cwd():
            Path(folder.path).rmdir()


@contextmanager
def storage_errors(folder: Folder) -> Iterator[None]:
    """Storage that cannot be used at all is bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot use {folder}: {error.strerror or error}") from None
