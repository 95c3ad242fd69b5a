"""The parameter pool: several initialisations, each serving the tasks whose features are near its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rayjam.config import MetaSettings
from rayjam.errors import InputError
from rayjam.meta.problem import Problem, Task, Weights
from rayjam.meta.weights import Arrays


def distance_bin(features: np.ndarray, first: np.ndarray, spacing: float, size: int) -> int:
    """The localization paper's Eqs. 5-6, from 0 and clamped: floor(|features - first| / κ)."""
    return min(int(np.linalg.norm(features - first) / spacing), size - 1)


def blend(slot: Weights, adapted: Sequence[Weights], share: float) -> Weights:
    """Its Eq. 7: slot (1 - nλ) + λ (θ₁ + ... + θₙ), a convex blend only while nλ ≤ 1."""
    if len(adapted) * share > 1:
        raise InputError(f"meta.pool_blend={share} times {len(adapted)} tasks exceeds 1")
    kept = 1 - len(adapted) * share
    return {
        name: slot[name] * kept + share * sum(one[name].to(slot[name]) for one in adapted) for name in slot
    }


@dataclass
class Pool:
    """The slots' weights, with the mean features and the number of the tasks that each has served."""

    settings: MetaSettings
    slots: list[Weights]
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    centres: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    first: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def match(self, problem: Problem, task: Task, seed: int) -> int:
        """The trained slot that suits a task. The pool stays as it is."""
        used = np.flatnonzero(self.counts)
        if len(used) < 2:
            return int(used[0]) if len(used) else 0
        features = problem.task_features(task, seed)
        if self.settings.pool_rule == "paper":
            return int(used[np.abs(used - self._bin(features)).argmin()])
        return int(used[np.linalg.norm(self.centres[used] - features, axis=1).argmin()])

    def assign(self, problem: Problem, task: Task, seed: int) -> int:
        """The slot that a training task goes to, which may be a free one; its mean features follow."""
        if len(self.slots) == 1:
            return 0
        features = np.asarray(problem.task_features(task, seed), np.float64)
        if not self.counts.any():
            self.counts = np.zeros(len(self.slots), np.int64)
            self.centres, self.first = np.zeros((len(self.slots), len(features))), features
        slot = self._bin(features) if self.settings.pool_rule == "paper" else self._nearest_or_free(features)
        self.counts[slot] += 1
        self.centres[slot] += (features - self.centres[slot]) / self.counts[slot]
        return slot

    def index(self) -> Arrays:
        """A copy of everything but the weights, as keyword arguments for `Pool`."""
        return {"counts": self.counts.copy(), "centres": self.centres.copy(), "first": self.first.copy()}

    def _bin(self, features: np.ndarray) -> int:
        return distance_bin(features, self.first, self.settings.pool_spacing, len(self.slots))

    def _nearest_or_free(self, features: np.ndarray) -> int:
        distances = np.where(self.counts > 0, np.linalg.norm(self.centres - features, axis=1), np.inf)
        if not self.counts.all() and distances.min() > self.settings.pool_spacing:
            return int(self.counts.argmin())
        return int(distances.argmin())
