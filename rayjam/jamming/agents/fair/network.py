"""The policy and its critic: two small perceptrons."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from rayjam.config.jamming import LEAST_FAIR_HIDDEN
from rayjam.jamming.agents.fair.features import (
    BACKOFFS_DB,
    INPUTS,
    OPTION_INPUTS,
    OPTIONS,
    RADIO_INPUTS,
    column,
)
from rayjam.jamming.agents.network import uniform_weights
from rayjam.jamming.kernels.dense import rows_layer
from rayjam.jamming.kernels.fastmath import F32, exp2, inline, kernel, mix, uniform
from rayjam.meta import Weights

CHOICES, POWERS = len(OPTIONS) + 1, len(BACKOFFS_DB)
"""The policy's outputs: a logit for each option and for idling, then one for each power option."""
LOGIT_SCALE = 3.0
"""The outputs are multiplied by this, so that small steps can make a choice all but certain."""
SHARED_INPUTS, HIDDEN_INPUTS = len(RADIO_INPUTS) + len(OPTION_INPUTS), 9
"""The critic sees the radio and its own channel as the policy does, and a few facts that no radio has."""
LINEAR_FROM = 4.0


def _starting_rule() -> torch.Tensor:
    """(inputs + 1, CHOICES), the biases last: keep what works, else take a usable channel, and dodge a jammer
    on a proven one. If all began by hopping at random, nothing would foretell the next slot."""
    rule = torch.zeros(len(INPUTS) + 1, CHOICES)
    terms: dict[str, dict[tuple[str, str | None], float]] = {
        name: {("risk", name): -0.6, ("usable", name): 0.6} for name in OPTIONS
    }
    terms["stay"] |= {("delivered", None): 0.2, ("success_here", None): 0.5, ("usable", "stay"): 0.3}
    terms["stay"] |= {("recent_outcome", "stay"): 0.6}
    terms["proven"] |= {("risk", "stay"): 1, ("mean_outcome", "proven"): 0.6}
    for place, weights in enumerate(terms.values()):
        for (name, option), weight in weights.items():
            rule[column(name, option), place] = weight
    rule[-1] = torch.tensor([1.0, *[-0.9] * (CHOICES - 2), 0.1])
    return rule


def initial_weights(hidden: int, generator: torch.Generator) -> Weights:
    weights = {}
    sizes = {
        "policy": (len(INPUTS), hidden, max(hidden // 2, LEAST_FAIR_HIDDEN), CHOICES + POWERS),
        "critic": (SHARED_INPUTS + HIDDEN_INPUTS, 64, 32, 1),
    }
    for name, widths in sizes.items():
        for layer, (fan_in, fan_out) in enumerate(pairwise(widths)):
            weights[f"{name}.matrix{layer}"] = uniform_weights(generator, fan_in, fan_in, fan_out)
            weights[f"{name}.bias{layer}"] = uniform_weights(generator, fan_in, fan_out)
    # The first units of each layer pass the starting rule on, lifted so that ReLU leaves it alone.
    rule, passing = _starting_rule(), slice(CHOICES)
    first, second, last = ((weights[f"policy.matrix{n}"], weights[f"policy.bias{n}"]) for n in range(3))
    first[0][:, passing], first[1][passing] = rule[:-1], rule[-1] + LINEAR_FROM
    second[0][passing], second[0][:, passing], second[1][passing] = 0, 0, 0
    last[0].mul_(0.05)[passing] = 0
    second[0][passing, passing] = last[0][passing, passing] = torch.eye(CHOICES)
    last[1].zero_()[CHOICES] = 0.3
    return weights


def _perceptron(weights: Any, name: str, rows: Any) -> Any:
    for layer in range(3):
        rows = rows_layer(
            rows, weights[f"{name}.matrix{layer}"], weights[f"{name}.bias{layer}"], relu=layer < 2
        )
    return rows


def logits(weights: Any, inputs: Any) -> Any:
    """(radios, inputs) to (radios, CHOICES + POWERS); all tensors, or all arrays."""
    return LOGIT_SCALE * _perceptron(weights, "policy", inputs)


def values(weights: Any, states: Any, discount: float) -> Any:
    """The critic's discounted sums of rewards, (radios,)."""
    return _perceptron(weights, "critic", states)[:, 0] * (0.5 / (1 - discount))


@inline
def _draw(odds: np.ndarray, first: int, count: int, mark: Any) -> tuple[int, Any]:
    """A place among `count` odds from `first`, and their sum."""
    total, passed, place = F32(0), F32(0), 0
    for i in range(count):
        total += odds[first + i]
    for i in range(count - 1):
        passed += odds[first + i]
        place += passed <= mark * total
    return place, total


@kernel
def sample(scores: np.ndarray, options: np.ndarray, has_levels: bool, key: int) -> tuple[np.ndarray, ...]:
    """Each radio's channel, its power option, the chance of every option, and that of the power option."""
    radios, width = len(scores), CHOICES + POWERS
    odds, chances = np.empty(scores.size, F32), np.empty((radios, CHOICES), F32)
    power_chances = np.ones(radios, F32)
    channels, powers = np.empty(radios, np.int64), np.zeros(radios, np.int64)
    for r in range(radios):
        for first, count in ((0, CHOICES), (CHOICES, POWERS)):
            most = scores[r, first]
            for i in range(first, first + count):
                most = max(most, scores[r, i])
            for i in range(first, first + count):
                odds[r * width + i] = scores[r, i] - most
    for i in range(odds.size):
        odds[i] = exp2(F32(1 / math.log(2)) * odds[i])
    for r in range(radios):
        bits = mix(key, r)
        place, total = _draw(odds, r * width, CHOICES, uniform(bits))
        channels[r] = options[r, place]
        for i in range(CHOICES):
            chances[r, i] = odds[r * width + i] / total
        if has_levels:
            powers[r], total = _draw(odds, r * width + CHOICES, POWERS, uniform(bits << np.uint64(23)))
            power_chances[r] = odds[r * width + CHOICES + powers[r]] / total
    return channels, powers, chances, power_chances
