"""The parameter pool: several initialisations, each serving the tasks whose features are near its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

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


def check_pool_change(trained: MetaSettings, scored: MetaSettings) -> None:
    """`nearest` can match tasks to any trained pool. The paper's bins mean something only as trained."""
    if scored.pool_size != trained.pool_size:
        raise InputError(f"meta.pool_size: this policy was trained with {trained.pool_size}; train it anew")
    if trained.pool_size == 1:
        return
    if scored.pool_rule == "paper" and trained.pool_rule != "paper":
        raise InputError(
            "meta.pool_rule: this pool was filled by `nearest`, so its entries are not the paper's bins; "
            "train it anew with meta.pool_rule=paper"
        )
    if scored.pool_spacing != trained.pool_spacing:
        raise InputError(
            f"meta.pool_spacing: this pool was filled at {trained.pool_spacing:g}; train it anew"
        )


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
        features = self._features(problem, task, seed)
        if self.settings.pool_rule == "paper":
            return int(used[np.abs(used - self._bin(features)).argmin()])
        return int(used[np.linalg.norm(self.centres[used] - features, axis=1).argmin()])

    def assign(self, problem: Problem, task: Task, seed: int) -> int:
        """The slot that a training task goes to, which may be a free one; its mean features follow."""
        if len(self.slots) == 1:
            return 0
        features = self._features(problem, task, seed)
        if not self.counts.any():
            self.counts = np.zeros(len(self.slots), np.int64)
            self.centres, self.first = np.zeros((len(self.slots), len(features))), features
        slot = self._bin(features) if self.settings.pool_rule == "paper" else self._nearest_or_free(features)
        self.counts[slot] += 1
        self.centres[slot] += (features - self.centres[slot]) / self.counts[slot]
        return slot

    def parent(self, slot: int) -> int | None:
        """For a slot that has just had its first task: the nearest other one in use, if there is one."""
        others = [int(other) for other in np.flatnonzero(self.counts) if other != slot]
        if not others or self.counts[slot] != 1:
            return None
        return min(others, key=lambda other: np.linalg.norm(self.centres[other] - self.centres[slot]).item())

    def under(self, settings: MetaSettings) -> "Pool":
        """The same weights under other settings. A change that could not take effect is refused."""
        check_pool_change(self.settings, settings)
        return replace(self, settings=settings)

    def index(self) -> Arrays:
        """A copy of everything but the weights, as keyword arguments for `Pool`."""
        return {"counts": self.counts.copy(), "centres": self.centres.copy(), "first": self.first.copy()}

    def _features(self, problem: Problem, task: Task, seed: int) -> np.ndarray:
        features = np.asarray(problem.task_features(task, seed), np.float64)
        # Anti-jamming pools of release 0.1.0 hold one more feature, which no radio could sense.
        self.centres, self.first = self.centres[:, : len(features)], self.first[: len(features)]
        return features

    def _bin(self, features: np.ndarray) -> int:
        return distance_bin(features, self.first, self.settings.pool_spacing, len(self.slots))

    def _nearest_or_free(self, features: np.ndarray) -> int:
        distances = np.where(self.counts > 0, np.linalg.norm(self.centres - features, axis=1), np.inf)
        if not self.counts.all() and distances.min() > self.settings.pool_spacing:
            return int(self.counts.argmin())
        return int(distances.argmin())
