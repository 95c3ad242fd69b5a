"""Interquartile means with bootstrap intervals. Scores have the shape (seeds, tasks) throughout.

Whole seeds are resampled, because one seed's tasks share a trained policy and are not independent. The tasks
are the fixed benchmark. The interval is Student's t times the bootstrap's standard error: with five seeds,
the bootstrap's own 95% percentiles would hold the truth only about 85 times in 100.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import stdtrit

CONFIDENCE, RESAMPLES = 0.95, 2000

Verdict = Literal["higher", "lower", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """One seed gives no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def verdict(self) -> Verdict:
        """Of a difference: on which side of zero its whole interval lies."""
        if self.low is None or self.high is None or self.low <= 0 <= self.high:
            return "inconclusive"
        return "higher" if self.low > 0 else "lower"


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """(..., seeds, tasks) to (...): the mean without the lowest and highest quarter, rounded down."""
    ordered = np.sort(scores.reshape(*scores.shape[:-2], -1), axis=-1)
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1)


def estimate(scores: np.ndarray) -> Estimate:
    """Where all scores are shares, from 0 to 1, the interval is cut to that range too."""
    found = _bootstrap(lambda seeds: interquartile_mean(scores[seeds]), scores.shape)
    if found.low is None or found.high is None or scores.min() < 0 or scores.max() > 1:
        return found
    return Estimate(found.value, max(found.low, 0.0), min(found.high, 1.0))


def difference(scores: np.ndarray, other: np.ndarray) -> Estimate:
    """Of the interquartile means. Both are resampled with the same seeds, so shared luck cancels."""
    return _bootstrap(
        lambda seeds: interquartile_mean(scores[seeds]) - interquartile_mean(other[seeds]), scores.shape
    )


def _bootstrap(statistic: Callable[[np.ndarray], np.ndarray], shape: tuple[int, ...]) -> Estimate:
    count = shape[0]
    value = float(statistic(np.arange(count)))
    if count < 2:
        return Estimate(value)
    parts = np.array_split(_resampled_seeds(count), 1 + count * shape[1] // 2000)  # bounds the memory
    spread = np.concatenate([statistic(part) for part in parts]).std() * np.sqrt(count / (count - 1))
    half = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * spread)
    return Estimate(value, value - half, value + half)


@cache
def _resampled_seeds(count: int) -> np.ndarray:
    """Always the same, so that replotting changes no figure."""
    return np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
