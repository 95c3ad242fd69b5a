"""Adam and the target network's blend, in one pass over memory.

A hundred per-pair networks hold 5 MB of weights, so an update is bound by memory traffic, and torch's
fused Adam followed by a separate blend takes longer.
"""

from typing import Any

import numba
import numpy as np
import torch

from rayjam.meta.problem import Weights
from rayjam.meta.weights import Arrays, copied, to_arrays, to_tensors, under

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8
NEGLIGIBLE = 1e-30
"""Moments below this become 0: those of unused inputs would decay into slow subnormal numbers."""


def adam_update(weight: Any, target: Any, mean: Any, square: Any, grad: Any, rates: Any) -> tuple[Any, ...]:
    """One Adam step, then target += blend (weight - target); on numbers, or on whole GPU tensors."""
    step, epsilon, blend, mean_rate, square_rate, negligible, half = rates
    mean = mean + mean_rate * (grad - mean)
    square = square + square_rate * (grad * grad - square)
    weight = weight - step * mean / (square**half + epsilon)
    target = target + blend * (weight - target)
    return weight, target, mean * (abs(mean) > negligible), square * (square > negligible)


_update_one = numba.njit(inline="always")(adam_update)


@numba.njit(cache=True, fastmath={"nsz", "afn", "ninf", "contract"}, error_model="numpy")
def _update_all(
    weight: np.ndarray, target: np.ndarray, mean: np.ndarray, square: np.ndarray, grad: np.ndarray, rates: Any
) -> None:
    constant = (*rates[:6], np.float32(0.5))  # a literal exponent compiles to a square root
    for i in range(weight.size):
        weight[i], target[i], mean[i], square[i] = _update_one(
            weight[i], target[i], mean[i], square[i], grad[i], constant
        )


class Learner:
    """Weights with their target network and Adam's state."""

    PARTS = ("weights", "target", "mean", "square")

    def __init__(self, weights: Weights) -> None:
        self.weights = {name: tensor.contiguous() for name, tensor in copied(weights).items()}
        self.target = copied(self.weights)
        self.mean = {name: torch.zeros_like(tensor) for name, tensor in self.weights.items()}
        self.square = copied(self.mean)
        self.updates = 0
        self._state = {name: [getattr(self, part)[name] for part in self.PARTS] for name in weights}
        self._flat = {
            name: [tensor.numpy().reshape(-1) for tensor in state]
            for name, state in self._state.items()
            if state[0].is_cpu
        }

    def step(self, gradient: Weights, lr: float, target_blend: float) -> None:
        """Update the weights and the target network in place."""
        self.updates += 1
        square_scale = (1 - SQUARE_DECAY**self.updates) ** 0.5
        step = lr * square_scale / (1 - MEAN_DECAY**self.updates)
        rates = (
            step,
            EPSILON * square_scale,
            target_blend,
            1 - MEAN_DECAY,
            1 - SQUARE_DECAY,
            NEGLIGIBLE,
            0.5,
        )
        single = tuple(map(np.float32, rates))
        for name, grad in gradient.items():
            if grad.is_cpu:
                _update_all(*self._flat[name], grad.numpy().reshape(-1), single)
            else:
                torch._foreach_copy_(self._state[name], list(adam_update(*self._state[name], grad, rates)))  # type: ignore[call-arg]

    def state(self) -> Arrays:
        """A copy of everything, by name."""
        tensors = {
            f"{part}/{name}": value for part in self.PARTS for name, value in getattr(self, part).items()
        }
        return to_arrays(copied(tensors)) | {"updates": np.array(self.updates)}

    def load_state(self, state: Arrays) -> None:
        for part in self.PARTS:
            for name, tensor in to_tensors(under(state, part)).items():
                getattr(self, part)[name].copy_(tensor)
        self.updates = int(state["updates"].item())
