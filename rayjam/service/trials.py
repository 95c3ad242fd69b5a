"""Trials as the command sees them, and keeping their folders and MLflow runs up to date."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rayjam.config import RunConfig, dump_config, load_config, override, parse_yaml
from rayjam.errors import InputError
from rayjam.service.folders import CONFIG, CURVE, SUMMARY, Record, State, load_record
from rayjam.service.network import redact
from rayjam.service.scores import adaptation_metrics, score_metrics
from rayjam.service.storage import Folder
from rayjam.service.tracking import Status, Tracker

TRACKED_AS: dict[State, Status] = {"finished": "finished", "failed": "failed"}


def label(values: Mapping[str, Any]) -> str:
    """Swept settings on one line."""
    return " ".join(f"{key}={short(value)}" for key, value in values.items())


def short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@dataclass
class Trial:
    """One run: all of `rayjam train`, or one point and seed of a sweep."""

    folder: Folder
    config: RunConfig
    record: Record
    parent: str | None = None
    """The key of its sweep."""
    rows: dict[tuple[Any, ...], dict[str, float]] = field(default_factory=dict)
    bad_input: bool = False

    @classmethod
    def load(cls, folder: Folder, overrides: Mapping[str, Any], parent: str | None = None) -> Trial:
        record = load_record(folder)
        trial = cls(folder, load_config(read_mapping(folder, CONFIG), overrides), record, parent)
        if folder.has(CURVE):
            trial.add_rows(folder.read_json(CURVE))
        return trial

    @property
    def is_over(self) -> bool:
        """Whether `resume` leaves it alone. A failure may have had a passing cause, so it is tried again."""
        return self.record.status in ("finished", "pruned") or self.record.refused

    @property
    def name(self) -> str:
        if self.parent is None:
            return self.config.name
        return f"{self.folder.name} {label(self.record.values)} seed={self.config.seed}"[:250]

    def create(self) -> None:
        self.folder.write(CONFIG, dump_config(self.config).encode())
        self.record.save(self.folder)

    def change_values(self, values: dict[str, Any]) -> None:
        self.config, self.record.values = override(self.config, values, is_checked=False), values
        self.create()

    def add_rows(self, rows: list[dict[str, float]]) -> None:
        """A restarted driver sends its rows again; the later one stands."""
        self.rows.update({(row["iteration"], *row): row for row in rows})

    def open(self, tracker: Tracker) -> None:
        """Start or reopen the MLflow run, with the rows that an earlier command may not have delivered."""
        params = self.config.model_dump(mode="json", exclude={"tracking", "description"})
        tracker.start(self.record.key, self.name, params, {"folder": str(self.folder)}, self.parent)
        tracker.log(self.record.key, list(self.rows.values()))
        self.record.mlflow_run_id = None

    def end(self, tracker: Tracker, status: State, error: str = "") -> None:
        self.record.status, self.record.error = status, redact(error)
        with suppress(OSError):  # a full disk is reported as the run's own error
            self.folder.write_json(CURVE, sorted(self.rows.values(), key=lambda row: row["iteration"]))
            self.record.save(self.folder)
        if status == "finished" and self.parent is None:
            # At step 0, which MLflow draws as a bar, not as a curve of one point.
            summary = self.folder.read_json(SUMMARY)
            final = {"iteration": 0, **score_metrics(summary)}
            tracker.log(self.record.key, [final, *adaptation_metrics(summary)])
        note = "Stopped early by the sweep's scheduler." if status == "pruned" else error
        tracker.finish(self.record.key, TRACKED_AS.get(status, "killed"), self.folder, note)


def read_mapping(folder: Folder, name: str) -> dict[str, Any]:
    """A YAML file of a run folder."""
    if not folder.has(name):
        raise InputError(f"{folder / name} is missing")
    data = parse_yaml(folder.read(name), str(folder / name))
    if not isinstance(data, dict):
        raise InputError(f"{folder / name} is damaged")
    return data
