"""Adam and the target network's blend, in one pass over memory.

A hundred per-pair networks hold 5 MB of weights, so an update is bound by memory traffic, and torch's
fused Adam followed by a separate blend takes longer.
"""

from typing import Any

import numba
import numpy as np

from rayjam.compiling import compiler


def adam_update(weight: Any, target: Any, mean: Any, square: Any, grad: Any, rates: Any) -> tuple[Any, ...]:
    """One Adam step, then target += blend (weight - target); on numbers, or on whole GPU tensors."""
    step, epsilon, blend, mean_rate, square_rate, negligible, half = rates
    mean = mean + mean_rate * (grad - mean)
    square = square + square_rate * (grad * grad - square)
    weight = weight - step * mean / (square**half + epsilon)
    target = target + blend * (weight - target)
    return weight, target, mean * (abs(mean) > negligible), square * (square > negligible)


_update_one = numba.njit(inline="always")(adam_update)


@compiler(fastmath={"nsz", "afn", "ninf", "contract"}, error_model="numpy")
def update_arrays(
    weight: np.ndarray, target: np.ndarray, mean: np.ndarray, square: np.ndarray, grad: np.ndarray, rates: Any
) -> None:
    constant = (*rates[:6], np.float32(0.5))  # a literal exponent compiles to a square root
    for i in range(weight.size):
        weight[i], target[i], mean[i], square[i] = _update_one(
            weight[i], target[i], mean[i], square[i], grad[i], constant
        )
