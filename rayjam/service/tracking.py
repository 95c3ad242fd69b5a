"""Reporting to MLflow without ever waiting for it.

A second process (`rayjam.service.mirror`) makes every MLflow call. It queues what it cannot deliver yet, and
it outlives a killed command, so that it can mark the command's runs as killed.
"""

from __future__ import annotations

import json
import logging
import os
import platform
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Literal, Self

import rayjam
from rayjam.service.network import redact
from rayjam.service.storage import Folder
from rayjam.service.store import CLIENT_VARIABLES

Status = Literal["finished", "failed", "killed"]
Row = Mapping[str, float]
"""Metrics by name, and their step under `iteration`."""

logger = logging.getLogger(__name__)


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("ray", "torch", "numpy", "numba", "mlflow")}
    return {"rayjam": rayjam.__version__, "python": platform.python_version(), **libraries}


def flatten(settings: Mapping[Any, Any], prefix: str = "", into_lists: bool = False) -> dict[str, Any]:
    """Nested settings under the dotted keys that a command line uses.

    With `into_lists`, each mapping in a list is opened too, under its number.
    """
    flat = {}
    for key, value in settings.items():
        if into_lists and isinstance(value, list) and value and isinstance(value[0], Mapping):
            value = dict(enumerate(value))
        nested = isinstance(value, Mapping) and value
        flat.update(flatten(value, f"{prefix}{key}.", into_lists) if nested else {f"{prefix}{key}": value})
    return flat


class Tracker:
    """Runs are named by a key of the caller's. Anything may be sent twice: no run or step is duplicated.

    With `uri=None` nothing is tracked. A run that is still open at `close` is marked as killed.
    """

    def __init__(self, uri: str | None, experiment: str, patience_seconds: float = 30) -> None:
        self.uri = uri
        self.run_ids: dict[str, str] = {}
        """After `close`: MLflow's id of each run that it now holds in full."""
        self._process: subprocess.Popen[str] | None = None
        if uri:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "rayjam.service.mirror"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | CLIENT_VARIABLES,
                start_new_session=True,  # out of Ctrl-C's reach
            )
        # Through the pipe, since any user can read a process's arguments.
        self._send(uri=uri, experiment=experiment, patience_seconds=patience_seconds)

    def start(
        self,
        key: str,
        name: str,
        params: Mapping[str, Any],
        tags: Mapping[str, str] | None = None,
        parent: str | None = None,
    ) -> None:
        """Open the run, or reopen the one that this key made before. `parent` is a started run's key."""
        tags = {f"version.{library}": number for library, number in versions().items()} | dict(tags or {})
        tags.setdefault("mlflow.user", os.environ.get("USER", ""))
        self._send(call="start", key=key, name=name, params=flatten(params), tags=tags, parent=parent)

    def log(self, key: str, rows: Sequence[Row]) -> None:
        if rows:
            self._send(call="log", key=key, rows=rows)

    def finish(self, key: str, status: Status, folder: Folder | None = None, note: str = "") -> None:
        """Upload the folder, less checkpoints and trials, and end the run. `policy/` becomes a model."""
        self._send(call="finish", key=key, status=status, folder=folder and str(folder), note=redact(note))

    def close(self) -> None:
        """Wait until everything is delivered, or MLflow has not answered for the patience."""
        if self._process is None:
            return
        process, self._process = self._process, None
        answer = json.loads(process.communicate()[0] or '{"run_ids": {}, "problem": "the tracker crashed"}')
        self.run_ids = answer["run_ids"]
        if answer["problem"]:
            logger.warning(
                redact(f"MLflow at {self.uri} is missing results: {answer['problem']}")
                + "\nThey are safe in the run folder, and `rayjam resume FOLDER` delivers them."
            )

    def _send(self, **message: Any) -> None:
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):  # `close` reports it
                print(
                    json.dumps(message | {"at": int(time.time() * 1000)}),
                    file=self._process.stdin,
                    flush=True,
                )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
