"""The task-family protocol: all that the engine knows about a problem."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, TypeVar

import numpy as np
from torch import Tensor

from rayjam.config import RunConfig, Space
from rayjam.errors import InputError
from rayjam.meta.seeds import derive_seed

if TYPE_CHECKING:
    from gymnasium import spaces
    from pettingzoo import ParallelEnv

    from rayjam.meta.learners import Learner

Weights = dict[str, Tensor]
Batch = dict[str, Tensor]
"""Experience. Every tensor's first axis counts samples; `reward`, if present, feeds the training curve."""
Task = dict[str, Any]
"""One task as JSON data. Tasks from `Problem.tasks` have a unique `name`."""
Split = Literal["train", "validation", "test"]
Role = Literal["support", "query", "online"]
"""What experience is for: an inner step, the outer loss, or online fine-tuning (on support data)."""
OutsidePolicy = Callable[[Sequence[Any], np.ndarray], np.ndarray]
"""Some agents' names and their observations in `Problem.environment`, one a row, to their actions."""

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

    @cached_property
    def learner(self) -> Learner:
        """Q-learning on `loss`, after `fit` if the problem has one. Return a `PPO` here to use that."""
        from rayjam.meta import learners  # each of them is written against this class

        has_fit = type(self).fit is not Problem.fit
        return learners.ClosedFormFit(self) if has_fit else learners.QLearning(self)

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

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        """For Q-learning: a scalar, twice differentiable in `weights`. `target` is the target network."""
        raise InputError(f"{type(self).__name__} needs a `loss`, or a `learner` that brings its own")

    def state_values(self, weights: Weights, states: Tensor) -> Tensor:
        """For PPO: the critic, from (rows, state) to (rows,)."""
        raise InputError(f"{type(self).__name__} needs `state_values` to learn by PPO")

    def fit(self, weights: Weights, task: Task, seed: int) -> Weights:
        """Adapt to the support data in closed form, before any gradient step; the keys stay the same.

        The default `learner` calls it under every method, and `maml` differentiates through it.
        """
        return weights

    @abstractmethod
    def score(self, weights: Weights, task: Task, seed: int) -> Scores:
        """Score weights as they are, on data that adaptation with this seed never saw."""

    def score_afresh(self, weights: Weights, task: Task, seed: int, repeat: int) -> Scores:
        """Score on data that neither adaptation nor `score` with this seed saw; other data in each repeat."""
        return self.score(weights, task, derive_seed(seed, "afresh", repeat))

    def score_outside(self, policy: OutsidePolicy, task: Task, seed: int) -> Scores:
        """Score a policy that acts in `environment`, such as stock RLlib's, on the episodes of `score`."""
        raise InputError(f"{type(self).__name__} cannot score a stock RLlib policy")

    def baselines(self) -> Sequence[str]:
        """The baselines that are shown beside every score."""
        return ()

    def score_baseline(self, name: str, task: Task, seed: int) -> Scores:
        """Score a baseline, or a user's policy by import path, on the episodes that `score` uses."""
        raise InputError(f"{type(self).__name__} has no baseline '{name}'")

    def best_rule(self, task: Task, seed: int) -> float | None:
        """The objective of the best simple baseline on an episode, to draw beside the learning curve."""
        return None

    def draw(self, weights: Weights, task: Task, seed: int, folder: Path) -> list[Path]:
        """Write pictures of adapted weights at work."""
        return []

    def summarise(self, scores: Sequence[Scores]) -> Mapping[str, float]:
        """Merge the scores of several tasks or episodes."""
        return {key: float(np.mean([one.metrics[key] for one in scores])) for key in scores[0].metrics}

    def spaces(self) -> tuple[spaces.Space, spaces.Space]:
        """One agent's observation and action spaces in `environment`."""
        raise InputError(f"{type(self).__name__} has no environment view")

    def outside_spaces(self) -> set[tuple[int, int]]:
        """Other numbers of inputs and of actions that a stock policy may have: it reads the leading ones."""
        return set()

    def environment(self, weights: Weights, task: Task, seed: int) -> ParallelEnv:
        """The task as a PettingZoo environment whose observations `action_logits` reads."""
        raise InputError(f"{type(self).__name__} has no environment view")

    def action_logits(self, weights: Weights, observations: Tensor) -> Tensor:
        """(rows, observation) to (rows, actions): the policy samples from the softmax of these."""
        raise InputError(f"{type(self).__name__} has no environment view")

    def action_values(self, weights: Weights, observations: Any) -> Tensor:
        """The network on the observations of the problem's `BatchedEnv`, if it has one."""
        return self.action_logits(weights, observations)

    def export(self, weights: Weights, path: Path) -> list[Path]:
        """Write the policy as an ONNX file at `path`; returns every file written."""
        raise InputError(f"{type(self).__name__} policies cannot be exported")
