"""A study with nothing left to look up: `study.json`, which is all that resuming and replotting need.

Work is named by a hash of what it depends on, so what two comparisons share is done once.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from rayjam.config import RunConfig, validate
from rayjam.config.loading import config_type
from rayjam.errors import InputError
from rayjam.service.storage import Folder
from rayjam.studies.design import Comparison

FORMAT_VERSION = 1
STUDY, RAW, POLICIES = "study.json", "raw", "policies"


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


class Entry(BaseModel):
    """One subject at one point."""

    config: str
    """The key, in `Plan.configs`, of the settings that it is scored under."""
    baseline: str | None = None
    """With `training` or `saved`, it is a stock RLlib policy."""
    training: str | None = None
    """The key of the settings that it is trained under."""
    training_seed: int | None = None
    """Set where one policy serves every seed."""
    saved: str | None = None
    """The folder of a saved policy's copy."""

    def policy(self, seed: int) -> str | None:
        """Its policy's folder. A rule has none, nor has what learns from scratch."""
        return (
            f"{POLICIES}/{self.training}-seed{self.seed_of_training(seed)}" if self.training else self.saved
        )

    def seed_of_training(self, seed: int) -> int:
        return seed if self.training_seed is None else self.training_seed


class Column(BaseModel):
    """One point: an entry for each subject, and the episodes that all of them are scored on."""

    entries: list[Entry]
    tasks: list[dict[str, Any]]
    episodes: int


@dataclass(frozen=True)
class Episode:
    entry: Entry
    seed: int
    task: dict[str, Any]
    number: int

    @property
    def file(self) -> str:
        entry = self.entry
        parts = (entry.config, entry.baseline, entry.policy(self.seed), self.seed, self.task, self.number)
        return f"{RAW}/{digest(*parts)}.npz"


class Grid(BaseModel):
    """A comparison, resolved."""

    design: Comparison
    seeds: list[int]
    metrics: list[str]
    columns: list[Column]

    def episodes(self, point: int, subject: int) -> list[Episode]:
        """In the order seed, task, episode."""
        column = self.columns[point]
        return [
            Episode(column.entries[subject], seed, task, number)
            for seed in self.seeds
            for task in column.tasks
            for number in range(column.episodes)
        ]

    def cells(self) -> Iterator[tuple[int, int]]:
        """Each (point, subject)."""
        for point in range(len(self.columns)):
            for subject in range(len(self.design.subjects)):
                yield point, subject

    def describe(self, point: int, subject: int) -> str:
        axis = self.design.axis
        where = f" at {axis.label}={axis.points[point].value}" if axis.label else ""
        return self.design.subjects[subject].label + where


class Plan(BaseModel):
    format_version: int = FORMAT_VERSION
    name: str
    paper: str | None = None
    versions: dict[str, str] = {}
    """Of the libraries that it was started with."""
    service: dict[str, Any] = {}
    """Where and how it runs."""
    parallel: int | None = Field(default=None, ge=1)
    """The most units that run at once."""
    cpu_seconds: float = 0.0
    """What the finished units took."""
    grids: list[Grid] = []
    configs: dict[str, dict[str, Any]] = {}

    def add_config(self, config: RunConfig) -> str:
        """Keep the settings that something is scored under, and return their key."""
        data = _essentials(config)
        self.configs[key := digest(data)] = data
        return key

    def add_training(self, config: RunConfig, kind: str = "training") -> str:
        """Likewise for training. Configs that differ only in what it never reads get the same key."""
        data = _essentials(config)
        key = digest(kind, data | {"adapt": data["adapt"] | {"steps": 0}, "episodes": 1, "task": None})
        self.configs.setdefault(key, data | {"name": config.name})
        return key

    def config(self, key: str) -> RunConfig:
        """With no workers: the study's own units are what runs in parallel."""
        data = self.configs[key] | self.service | {"workers": 0, "validations": 0}
        return validate(config_type(self.configs[key]["problem"]), data)

    def save(self, folder: Folder) -> None:
        folder.write_json(STUDY, self.model_dump(mode="json"))


def _essentials(config: RunConfig) -> dict[str, Any]:
    """What results depend on, less the seed."""
    return config.model_dump(mode="json", exclude=config.service_keys() | {"name", "description", "seed"})


def load_plan(folder: Folder) -> Plan:
    if not folder.has(STUDY):
        raise InputError(f"{folder} is no folder of `rayjam compare` or `reproduce`: it has no {STUDY}")
    data = folder.read_json(STUDY)
    if isinstance(data, dict) and data.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{folder / STUDY} has format version {data.get('format_version')!r}, "
            f"and this rayjam reads version {FORMAT_VERSION}"
        )
    return validate(Plan, data, f"{folder / STUDY} is damaged")
