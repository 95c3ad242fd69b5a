"""Small-scale fading. A link's gain depends on (seed, environment, link, slot), with no stored state."""

import math
from typing import Any, NamedTuple

import numpy as np

from rayjam.jamming.kernels.fastmath import F32, add_normal_pairs, exponential, inline, kernel, mix

FORGOTTEN = 1e-4
"""Fading this weakly correlated counts as independent."""
MOST_NODES = 24


class Fading(NamedTuple):
    """The fading of one slot."""

    steady: np.float32
    """The amplitude of the line-of-sight part; 0 is Rayleigh fading and 1 is no fading."""
    correlation: np.float32
    seed: int
    slot: int


@inline
def link_id(source: Any, receiver: Any, channel: Any) -> Any:
    """Names a link for its fading. Jammer j is source `pairs + j`."""
    return (np.int64(source) << 32) | (np.int64(receiver) << 12) | np.int64(channel)


@inline
def _is_plain_rayleigh(fading: Fading) -> bool:
    return bool(fading.steady == 0 and fading.correlation == 0)


@inline
def stream_of(env: int, fading: Fading) -> Any:
    """The key of an environment's draws."""
    key = mix(fading.seed, env)
    return mix(key, fading.slot) if _is_plain_rayleigh(fading) else key


@kernel
def _bridge(slot: int, correlation: float) -> tuple[np.ndarray, np.ndarray]:
    """x(t) = ρ x(t - 1) + sqrt(1 - ρ²) z at one slot, as weights on the independent draws of a few slots.

    Anchors far enough apart are independent. The interval around the slot is halved until it ends there,
    each midpoint drawn given both ends.
    """
    span = 1
    while correlation**span > FORGOTTEN:
        span *= 2
    nodes, low, high = np.empty(MOST_NODES, np.int64), np.zeros(MOST_NODES), np.zeros(MOST_NODES)
    left, count = slot - slot % span, 2
    nodes[0], nodes[1], low[0], high[1] = left, left + span, 1, 1
    while left != slot:
        span //= 2
        near, is_later = correlation**span, slot >= left + span
        middle = low if is_later else high  # it becomes that end
        for k in range(count):
            middle[k] = (low[k] + high[k]) * near / (1 + near * near)
        nodes[count], middle[count] = left + span, math.sqrt((1 - near * near) / (1 + near * near))
        count, left = count + 1, left + span * is_later
    return nodes[:count], low[:count]


@kernel
def fade(powers: np.ndarray, streams: np.ndarray, links: np.ndarray, fading: Fading) -> None:
    """Multiply each link's power by h = |steady + scatter|², which has mean 1. All arrays are flat."""
    if _is_plain_rayleigh(fading):
        for i in range(powers.size):
            powers[i] *= exponential(mix(streams[i], links[i]))
    elif fading.steady < 1 and powers.size:
        keys = np.empty(powers.size, np.uint64)
        real, imaginary = np.full(powers.size, fading.steady), np.zeros(powers.size, F32)
        for i in range(powers.size):
            keys[i] = mix(streams[i], links[i])
        nodes, weights = _bridge(fading.slot, float(fading.correlation))
        for k in range(nodes.size):
            if weights[k] ** 2 > FORGOTTEN:
                spread = F32(weights[k] * math.sqrt((1 - fading.steady**2) / 2))
                add_normal_pairs(real, imaginary, keys, nodes[k], spread)
        for i in range(powers.size):
            powers[i] *= real[i] * real[i] + imaginary[i] * imaginary[i]
