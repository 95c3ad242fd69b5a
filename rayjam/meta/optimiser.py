"""A set of weights in training."""

from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from rayjam.meta.problem import Weights
from rayjam.meta.weights import Arrays, copied, to_arrays, to_tensors, under

MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8
NEGLIGIBLE = 1e-30
"""Moments below this become 0: those of unused inputs would decay into slow subnormal numbers."""


NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
ADAM_STEP_RMS = 0.2


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values near 1, by Newton-Schulz steps X ← aX + (bA + cA²)X, A = XXᵀ."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    (a, b, c), matrix = NEWTON_SCHULZ, matrix / (matrix.norm() + EPSILON**2)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Optimiser:
    """Weights with their target network and Adam's state.

    The matrices named in `muon` take Muon's step instead: their momentum, orthogonalised, so that weak
    directions of the gradient move as far as strong ones. It is scaled to the size of Adam's.
    """

    PARTS = ("weights", "target", "mean", "square")

    def __init__(self, weights: Weights, muon: Collection[str] = ()) -> None:
        self.muon = muon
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
        from rayjam.meta.adam import adam_update, update_arrays  # Numba loads only where something learns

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
            if name in self.muon:
                direction = orthogonalised(self.mean[name].lerp_(grad, 1 - MEAN_DECAY))
                self.weights[name].sub_(direction, alpha=lr * ADAM_STEP_RMS * max(grad.shape) ** 0.5)
                self.target[name].lerp_(self.weights[name], target_blend)
            elif grad.is_cpu:
                update_arrays(*self._flat[name], grad.numpy().reshape(-1), single)
            else:
                torch._foreach_copy_(self._state[name], list(adam_update(*self._state[name], grad, rates)))  # type: ignore[call-arg]

    def copy_from(self, other: "Optimiser") -> None:
        self.load_state(other.state())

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
