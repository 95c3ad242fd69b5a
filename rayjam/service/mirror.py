"""The process behind `Tracker`: it reads calls from standard input and makes each one until it succeeds."""

from __future__ import annotations

import json
import math
import queue
import re
import signal
import sys
import tempfile
import threading
import time
from contextlib import redirect_stdout, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rayjam.service.folders import SERVED
from rayjam.service.network import redact
from rayjam.service.storage import open_folder
from rayjam.service.store import artifact_root, open_client, sqlite_file

if TYPE_CHECKING:
    from mlflow import MlflowClient

KEY_TAG, NOTE_TAG = "rayjam.key", "mlflow.note.content"
NOT_UPLOADED = ("checkpoints/", "trials/", "tune/", "raw/", "policies/", "mlflow.db", "mlruns/", ".")
LONGEST_VALUE = 5000
RETRY_SECONDS = 1.0
QUIET_FAILURES = 3  # two runs that create one experiment together make one of them retry


def _legal(name: str) -> str:
    return re.sub(r"[^/\w.\- ]", "_", name)[:250]


def _text(value: Any) -> str:
    return redact(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:LONGEST_VALUE]


class Mirror:
    """The MLflow calls. Each can be repeated after a failure at any point."""

    def __init__(self, uri: str, experiment: str) -> None:
        self.uri, self.experiment = uri, experiment
        self.run_ids: dict[str, str] = {}
        self.last_steps: dict[str, dict[str, int]] = {}

    @cached_property
    def client(self) -> MlflowClient:
        return open_client(self.uri)

    @cached_property
    def experiment_id(self) -> str:
        if found := self.client.get_experiment_by_name(self.experiment):
            return found.experiment_id
        database = sqlite_file(self.uri)
        artifacts = artifact_root(database) if database else None
        kind = {"mlflow.experimentKind": "custom_model_development"}  # the page opens on runs, not traces
        return self.client.create_experiment(self.experiment, artifacts, kind)

    def start(
        self, key: str, at: int, name: str, params: dict[str, Any], tags: dict[str, str], parent: str | None
    ) -> None:
        from mlflow.entities import Param, RunTag

        found = self.client.search_runs([self.experiment_id], f"tags.`{KEY_TAG}` = '{key}'")
        tags = {label: _text(value) for label, value in tags.items()} | {KEY_TAG: key}
        if parent in self.run_ids:
            tags["mlflow.parentRunId"] = self.run_ids[parent]
        run = found[0] if found else self.client.create_run(self.experiment_id, at, tags, name)
        run_id = run.info.run_id
        self.client.update_run(run_id, status="RUNNING")
        new = [Param(_legal(k), _text(v)) for k, v in params.items() if _legal(k) not in run.data.params]
        self.client.log_batch(run_id, params=new, tags=[RunTag(NOTE_TAG, "")])  # an earlier failure's
        self.last_steps[key] = {
            metric: max(point.step for point in self.client.get_metric_history(run_id, metric))
            for metric in run.data.metrics
        }
        self.run_ids[key] = run_id

    def log(self, key: str, at: int, rows: list[dict[str, float]]) -> None:
        from mlflow.entities import Metric

        last, new = dict(self.last_steps[key]), []
        for row in rows:
            step = int(row["iteration"])
            for name, value in row.items():
                if name != "iteration" and math.isfinite(value) and step > last.get(_legal(name), -1):
                    new.append(Metric(_legal(name), value, at, step))
                    last[_legal(name)] = step
        self.client.log_batch(self.run_ids[key], metrics=new)
        self.last_steps[key] = last

    def finish(self, key: str, at: int, status: str, folder: str | None, note: str) -> None:
        run_id = self.run_ids[key]
        if folder:
            self._upload(run_id, folder)
        if note:
            self.client.set_tag(run_id, NOTE_TAG, _as_code(note))
        self.client.set_terminated(run_id, status.upper(), at)

    def _upload(self, run_id: str, location: str) -> None:
        from rayjam.service.model import log_model

        folder = open_folder(location)
        with tempfile.TemporaryDirectory(prefix="rayjam-") as scratch:
            for name in folder.files():
                if not name.startswith(NOT_UPLOADED):
                    open_folder(scratch).write(name, folder.read(name))
            self.client.log_artifacts(run_id, scratch)
            if found := [path for name in (SERVED, "policy") if (path := Path(scratch, name)).is_dir()]:
                log_model(self.client, self.uri, run_id, found[0])


def _as_code(note: str) -> str:
    """The page renders a note as Markdown; indented, it stays text."""
    return "\n".join(f"    {line}" for line in note.splitlines())[:LONGEST_VALUE]


class Courier:
    """Delivers calls in order. It gives up only once the command has ended and its patience has run out."""

    def __init__(self, uri: str, experiment: str, patience_seconds: float, at: int) -> None:
        self.mirror, self.patience_seconds = Mirror(uri, experiment), patience_seconds
        self.calls: queue.Queue[dict[str, Any] | None] = queue.Queue()
        self.ended_at = math.inf
        self.problem = ""
        self.refused: set[str] = set()
        self.complete: set[str] = set()

    def listen(self) -> None:
        """Queue the command's calls. When its pipe closes, the runs that it left open were killed."""
        still_open: dict[str, None] = {}
        for line in sys.stdin:
            with suppress(ValueError):  # a kill can cut the last line short
                self.calls.put(call := json.loads(line))
                still_open[call["key"]] = None
                if call["call"] == "finish":
                    del still_open[call["key"]]
        killed = {"call": "finish", "status": "killed", "folder": None, "note": ""}
        for key in still_open:
            self.calls.put(killed | {"key": key, "at": int(time.time() * 1000)})
        self.ended_at = time.monotonic()
        self.calls.put(None)

    def deliver_all(self) -> dict[str, Any]:
        with suppress(Exception):  # slow the first time, so done while Ray starts; `_deliver` reports failure
            _ = self.mirror.client
        for call in iter(self.calls.get, None):
            if call["key"] not in self.refused and not self._deliver(**call):
                break
        return {"run_ids": {key: self.mirror.run_ids[key] for key in self.complete}, "problem": self.problem}

    def _deliver(self, call: str, key: str, **arguments: Any) -> bool:
        failures, first_try = 0, time.monotonic()
        self.complete.discard(key)
        while True:
            try:
                getattr(self.mirror, call)(key, **arguments)
            except Exception as error:  # whatever is wrong with the store, training must go on
                cause = redact(str(error)).partition("\n")[0][:300]
                if getattr(error, "error_code", "") in ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST"):
                    self.problem = cause  # asking again cannot help this run
                    self.refused.add(key)
                    return True
                if time.monotonic() - max(first_try, self.ended_at) > self.patience_seconds:
                    self.problem = cause
                    return False
                if (failures := failures + 1) == QUIET_FAILURES:
                    self._warn()
                time.sleep(RETRY_SECONDS)
            else:
                if call == "finish":
                    self.complete.add(key)
                return True

    def _warn(self) -> None:
        with suppress(OSError):
            message = f"MLflow at {self.mirror.uri} is not answering; its metrics are kept until it does."
            print(redact(message), file=sys.stderr, flush=True)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it ends when the command does, after its last word
    courier = Courier(**json.loads(sys.stdin.readline()))
    threading.Thread(target=courier.listen, daemon=True).start()
    with redirect_stdout(sys.stderr):
        answer = courier.deliver_all()
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "w", closefd=False) as pipe:
        json.dump(answer, pipe)


if __name__ == "__main__":
    main()
