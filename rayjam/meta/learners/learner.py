"""What the meta-methods ask of a learner."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from torch import Tensor

from rayjam.meta.problem import Batch, Problem, Role, Stream, Task, Weights
from rayjam.meta.weights import Arrays


class Memory(Protocol):
    """The experience that fine-tuning draws its minibatches from."""

    def add(self, batch: Batch) -> None: ...

    def minibatches(self, size: int, count: int, rng: np.random.Generator) -> list[Batch]:
        """`count` minibatches, or none while there is too little to learn from."""

    def state(self) -> Arrays: ...

    def load_state(self, state: Arrays, device: str) -> None: ...


class Learner(ABC):
    """Says how to collect, what the loss is, and how to adapt."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def fit(self, weights: Weights, task: Task, seed: int) -> Weights:
        """Adaptation in closed form, which comes before any gradient step."""
        return weights

    def stream(self, task: Task, seed: int, role: Role) -> Stream:
        return self.problem.stream(task, seed, role)

    @abstractmethod
    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        """A scalar, twice differentiable in `weights`. `target` is a slowly moving copy of them."""

    @abstractmethod
    def memory(self) -> Memory:
        """An empty one."""
