"""The action and regression networks, as functions of named weights."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.localization.boxes import ACTIONS
from rayjam.meta import Weights

REGRESSION_LAYERS = (128, 128, 4)
OFFSET_UNIT = 0.2
"""Offsets are learned in this unit, about one step, so that their loss is on the scale of the rewards."""


def layer_weights(name: str, shape: Sequence[int], generator: torch.Generator, gain: float = 1.0) -> Weights:
    """A dense or convolutional layer of (outputs, inputs, ...) with He's initialisation times `gain`."""
    weight = torch.nn.init.kaiming_uniform_(torch.empty(*shape), nonlinearity="relu", generator=generator)
    return {f"{name}.weight": gain * weight, f"{name}.bias": torch.zeros(shape[0])}


def layer(weights: Weights, name: str) -> tuple[Tensor, Tensor]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def policy_weights(inputs: int, hidden: Sequence[int], generator: torch.Generator) -> Weights:
    """θ = (θ_a, θ_g), the action and the regression network."""
    weights: Weights = {}
    for name, sizes in (("action", (*hidden, len(ACTIONS))), ("regression", REGRESSION_LAYERS)):
        for index, (before, after) in enumerate(pairwise((inputs, *sizes))):
            gain = 0.1 if index == len(sizes) - 1 else 1.0
            weights |= layer_weights(f"{name}.{index}", (after, before), generator, gain)
    return weights


def _perceptron(weights: Weights, name: str, values: Tensor) -> Tensor:
    index = 0
    while f"{name}.{index + 1}.weight" in weights:
        values = F.linear(values, *layer(weights, f"{name}.{index}")).relu()
        index += 1
    return F.linear(values, *layer(weights, f"{name}.{index}"))


def action_values(weights: Weights, states: Tensor) -> Tensor:
    """Q(s, a): (searches, state) to (searches, actions)."""
    return _perceptron(weights, "action", states)


def box_offsets(weights: Weights, states: Tensor) -> Tensor:
    """(searches, state) to the (searches, 4) offsets from the box to the object."""
    return _perceptron(weights, "regression", states) * OFFSET_UNIT
