"""Path loss and fading. Powers are multiples of the receiver's noise floor."""

import math
from typing import Any, NamedTuple

import numpy as np

from rayjam.config.scenario import Radio, Scenario
from rayjam.jamming.kernels.fastmath import F32, exp2, exponential, inline, kernel, log2, mix, normal_pair

LIGHT_M_S = 299_792_458
FORGOTTEN = 1e-4
"""Fading this weakly correlated counts as independent."""


class Propagation(NamedTuple):
    """A scenario's radio constants, as the kernels read them."""

    pair_power: np.float32
    """Received from a transmitter 1 m away."""
    jammer_power: np.float32
    half_exponent: np.float32
    threshold: np.float32
    steady: np.float32
    """The amplitude of fading's line-of-sight part; 0 is Rayleigh fading and 1 is no fading."""
    correlation: np.float32
    wanted_fading: np.float32
    switch_cost: np.float32


def loss_law(radio: Radio) -> tuple[float, float]:
    """(loss at 1 m in dB, exponent n), where loss(d) = loss(1 m) + 10 n log10(d / 1 m)."""
    if radio.path_loss == "free-space":
        return 20 * math.log10(4 * math.pi * radio.carrier_hz / LIGHT_M_S), 2.0
    return radio.loss_at_1km_db - 30 * radio.loss_exponent, radio.loss_exponent


def propagation(scenario: Scenario) -> Propagation:
    radio = scenario.radio
    loss_db, exponent = loss_law(radio)
    gain_db = 2 * radio.antenna_gain_dbi - loss_db - radio.noise_dbm - radio.noise_figure_db
    rician_k = from_db(radio.rician_k_db)
    values = (
        from_db(radio.power_dbm + gain_db),
        from_db(scenario.jammer.power_dbm + gain_db),
        exponent / 2,
        from_db(scenario.sinr_threshold_db),
        {"rayleigh": 0, "rician": math.sqrt(rician_k / (rician_k + 1)), "none": 1}[radio.fading],
        radio.fading_correlation,
        radio.wanted_fading,
        radio.switch_cost,
    )
    return Propagation(*map(F32, values))


def from_db(decibels: float) -> float:
    return 10 ** (decibels / 10)


def full_rate_mbit_s(scenario: Scenario) -> float:
    """Eq. 5 per second: B τ log2(1 + χ) bits in every slot, for a pair that never fails."""
    bits = (
        scenario.radio.bandwidth_hz * scenario.transmit_s * math.log2(1 + from_db(scenario.sinr_threshold_db))
    )
    return bits / scenario.slot_s / 1e6


@inline
def path_gain(squared_m: Any, half_exponent: Any) -> Any:
    """d^-λ, with distances under 1 m counted as 1 m."""
    return exp2(-half_exponent * log2(max(squared_m, F32(1))))


@kernel
def path_gains(squared_m: np.ndarray, half_exponent: Any) -> np.ndarray:
    """`path_gain` of a flat array."""
    gains = np.empty_like(squared_m)
    for i in range(gains.size):
        gains[i] = path_gain(squared_m[i], half_exponent)
    return gains


@inline
def link_id(source: Any, receiver: Any, channel: Any) -> Any:
    """Names a link for its fading. Jammer j is source `pairs + j`."""
    return (np.int64(source) << 32) | (np.int64(receiver) << 12) | np.int64(channel)


@kernel
def _scatter(key: Any, slot: int, correlation: float) -> tuple[float, float]:
    """Two unit normal processes x(t) = ρ x(t - 1) + sqrt(1 - ρ²) z, at one slot, with no stored state.

    Anchors far enough apart are independent. The interval around the slot is halved until it ends there,
    each midpoint drawn given both ends, so any link's fading costs a few draws whenever it is asked for.
    """
    span = 1
    while correlation**span > FORGOTTEN:
        span *= 2
    left = slot - slot % span
    first, last = normal_pair(mix(key, left)), normal_pair(mix(key, left + span))
    low, high = complex(first[0], first[1]), complex(last[0], last[1])
    while left != slot:
        span //= 2
        near, draw = correlation**span, normal_pair(mix(key, left + span))
        middle = (low + high) * (near / (1 + near**2))
        middle += complex(draw[0], draw[1]) * math.sqrt((1 - near**2) / (1 + near**2))
        if slot >= left + span:
            left, low = left + span, middle
        else:
            high = middle
    return low.real, low.imag


@inline
def _is_plain_rayleigh(law: Propagation) -> bool:
    return bool(law.steady == 0 and law.correlation == 0)


@inline
def _rayleigh(key: Any, link: Any, slot: int) -> Any:
    return exponential(mix(mix(key, slot), link))


@kernel
def fading_gain(key: Any, link: int, slot: int, law: Propagation) -> Any:
    """h = |steady + scatter|², with mean 1."""
    if _is_plain_rayleigh(law):
        return _rayleigh(key, link, slot)
    if law.steady == 1:
        return F32(1)
    real, imaginary = _scatter(mix(key, link), slot, float(law.correlation))
    spread = math.sqrt((1 - law.steady**2) / 2)
    return F32((law.steady + spread * real) ** 2 + (spread * imaginary) ** 2)


@kernel
def fade(powers: np.ndarray, links: np.ndarray, key: Any, slot: int, law: Propagation) -> None:
    """Multiply each link's power by its fading in this slot."""
    if _is_plain_rayleigh(law):  # the same draws, in a loop that vectorises
        for i in range(powers.size):
            powers[i] *= _rayleigh(key, links[i], slot)
    else:
        for i in range(powers.size):
            powers[i] *= fading_gain(key, links[i], slot, law)
