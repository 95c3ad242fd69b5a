"""The task-family protocol: all that the engine knows about a problem."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, TypeVar

import numpy as np
from torch import Tensor

from rayjam.config import RunConfig, Space
from rayjam.errors import InputError

if TYPE_CHECKING:
    from gymnasium import spaces
    from pettingzoo import ParallelEnv

Weights = dict[str, Tensor]
Batch = dict[str, Tensor]
"""Experience. Every tensor's first axis counts samples; `reward`, if present, feeds the training curve."""
Task = dict[str, Any]
"""One task as JSON data. Tasks from `Problem.tasks` have a unique `name`."""
Split = Literal["train", "validation", "test"]
Role = Literal["support", "query", "online"]
"""What experience is for: an inner step, the outer loss, or online fine-tuning (on support data)."""

ConfigT = TypeVar("ConfigT", bound=RunConfig)


@dataclass
class Scores:
    """One policy's result on one task."""

    metrics: dict[str, float]
    samples: dict[str, np.ndarray] = field(default_factory=dict)
    """The raw values behind the metrics, such as one success rate per pair."""
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON data about the task, which a report shows with its scores."""
    settings: dict[str, Any] = field(default_factory=dict)
    """A baseline's own settings, as given or as tuned."""


class Stream(Protocol):
    """A task's experience."""

    def collect(self, weights: Weights) -> Batch:
        """Act with `weights` and return the new experience: one step's in the `online` role, else a batch."""


class Problem(ABC, Generic[ConfigT]):
    """A family of tasks with one network. Every method is a pure function of its arguments and the config."""

    config_type: ClassVar[type[RunConfig]] = RunConfig
    objective: ClassVar[str]
    """The metric that sweeps and comparisons rank by; higher is better."""
    headline: ClassVar[tuple[str, ...]]
    """The metrics that every table shows."""
    also_shown: ClassVar[tuple[str, ...]] = ()
    """More metrics, for the printed table of scores."""
    grouped_by: ClassVar[str | None] = None
    """A key of `Scores.facts` that holds text. A report also merges the tasks that agree on it."""

    def __init__(self, config: ConfigT) -> None:
        self.config = config

    def check(self) -> None:
        """Raise InputError, quickly, if this machine lacks a file that the config names."""

    def prepare(self, splits: Sequence[Split]) -> None:
        """Do slow one-off work for these splits, such as filling a cache, before any runner starts."""

    @abstractmethod
    def task_space(self) -> Space:
        """The search space that training tasks are drawn from. No draw is a validation or test task."""

    @abstractmethod
    def tasks(self, split: Split) -> list[Task]:
        """The fixed tasks of a split."""

    @abstractmethod
    def task_features(self, task: Task, seed: int) -> np.ndarray:
        """A vector that places the task in the parameter pool, made from support data alone."""

    @abstractmethod
    def initial_weights(self, seed: int) -> Weights:
        """Fresh float32 weights, on the CPU."""

    @abstractmethod
    def stream(self, task: Task, seed: int, role: Role) -> Stream:
        """Start collecting. For one task and seed, `query` data is disjoint from that of the other roles."""

    @abstractmethod
    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        """A scalar, twice differentiable in `weights`. `target` is the target network."""

    def fit(self, weights: Weights, task: Task, seed: int) -> Weights:
        """Adapt to the support data in closed form, before any gradient step; the keys stay the same.

        Every method calls it, and `maml` differentiates through it.
        """
        return weights

    @abstractmethod
    def score(self, weights: Weights, task: Task, seed: int) -> Scores:
        """Score weights as they are, on data that adaptation with this seed never saw."""

    def baselines(self) -> Sequence[str]:
        """The baselines that are shown beside every score."""
        return ()

    def score_baseline(self, name: str, task: Task, seed: int) -> Scores:
        """Score a baseline, or a user's policy by import path, on the episodes that `score` uses."""
        raise InputError(f"{type(self).__name__} has no baseline '{name}'")

    def draw(self, weights: Weights, task: Task, seed: int, folder: Path) -> list[Path]:
        """Write pictures of adapted weights at work."""
        return []

    def summarise(self, scores: Sequence[Scores]) -> Mapping[str, float]:
        """Merge the scores of several tasks or episodes."""
        return {key: float(np.mean([one.metrics[key] for one in scores])) for key in scores[0].metrics}

    def spaces(self) -> tuple[spaces.Space, spaces.Space]:
        """One agent's observation and action spaces in `environment`."""
        raise InputError(f"{type(self).__name__} has no environment view")

    def environment(self, weights: Weights, task: Task, seed: int) -> ParallelEnv:
        """The task as a PettingZoo environment whose observations `action_logits` reads."""
        raise InputError(f"{type(self).__name__} has no environment view")

    def action_logits(self, weights: Weights, observations: Tensor) -> Tensor:
        """(rows, observation) to (rows, actions): the policy samples from the softmax of these."""
        raise InputError(f"{type(self).__name__} has no environment view")

    def export(self, weights: Weights, path: Path) -> list[Path]:
        """Write the policy as an ONNX file at `path`; returns every file written."""
        raise InputError(f"{type(self).__name__} policies cannot be exported")
