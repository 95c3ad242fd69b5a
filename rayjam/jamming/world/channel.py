"""The channel model: every link's mean gain, from path loss and shadowing.

A gain is the power that arrives for each milliwatt sent, in multiples of the receiver's noise floor.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rayjam.config.scenario import Radio, Scenario
from rayjam.jamming.kernels.fastmath import F32, exp2, from_decibels, inline, kernel, log2, mix, normal_pair
from rayjam.jamming.world.ground_loss import coefficients, to_ground_gains

LIGHT_M_S = 299_792_458
TX, RX = 0, 1


class Propagation(NamedTuple):
    """A scenario's radio constants, as the kernels read them."""

    gain_at_1m: np.float32
    half_exponent: np.float32
    ground_gain_db: np.float32
    """Of a link from the ground, before the loss of its model."""
    shadowing_db: np.float32
    threshold: np.float32
    steady: np.float32
    correlation: np.float32
    wanted_fading: np.float32
    switch_cost: np.float32


@inline
def unpack(constants: np.ndarray) -> Propagation:
    """Numba takes far longer to accept a named tuple from Python than an array."""
    c = constants
    return Propagation(c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8])


def from_db(decibels: Any) -> Any:
    return 10 ** (decibels / 10)


def loss_law(radio: Radio) -> tuple[float, float]:
    """(loss at 1 m in dB, exponent n), where loss(d) = loss(1 m) + 10 n log10(d / 1 m)."""
    if radio.path_loss == "free-space":
        return 20 * math.log10(4 * math.pi * radio.carrier_hz / LIGHT_M_S), 2.0
    return radio.loss_at_1km_db - 30 * radio.loss_exponent, radio.loss_exponent


def propagation(scenario: Scenario) -> Propagation:
    radio = scenario.radio
    loss_db, exponent = loss_law(radio)
    gain_db, rician_k = 2 * radio.antenna_gain_dbi - radio.noise_floor_dbm, from_db(radio.rician_k_db)
    values = (
        from_db(gain_db - loss_db),
        exponent / 2,
        gain_db - 20 * math.log10(radio.carrier_hz / 1e9),
        radio.shadowing_db,
        from_db(scenario.sinr_threshold_db),
        {"rayleigh": 0, "rician": math.sqrt(rician_k / (rician_k + 1)), "none": 1}[radio.fading],
        radio.fading_correlation,
        radio.wanted_fading,
        radio.switch_cost,
    )
    return Propagation(*map(F32, values))


def full_rate_mbit_s(scenario: Scenario) -> float:
    """Eq. 5 per second: B τ log2(1 + χ) bits in every slot, for a pair that never fails."""
    bits = (
        scenario.radio.bandwidth_hz * scenario.transmit_s * math.log2(1 + from_db(scenario.sinr_threshold_db))
    )
    return bits / scenario.slot_s / 1e6


def leakage_shares(leakage_db: list[float]) -> np.ndarray:
    """The share of a transmission's power that is 0, 1, 2, ... channels away."""
    return from_db(-np.array([0, *leakage_db], F32))


@inline
def path_gain(squared_m: Any, law: Propagation) -> Any:
    """d^-λ times the gain at 1 m, with distances under 1 m counted as 1 m."""
    return law.gain_at_1m * exp2(-law.half_exponent * log2(max(squared_m, F32(1))))


@kernel
def to_gains(squared_m: np.ndarray, constants: np.ndarray) -> np.ndarray:
    """Turn a flat array of squared distances into path gains, in place."""
    law = unpack(constants)
    for i in range(squared_m.size):
        squared_m[i] = path_gain(squared_m[i], law)
    return squared_m


@inline
def squared_distance(first: np.ndarray, env: int, i: int, second: np.ndarray, j: int) -> Any:
    """Between two points of arrays (3, environments, points)."""
    dx, dy = first[0, env, i] - second[0, env, j], first[1, env, i] - second[1, env, j]
    dz = first[2, env, i] - second[2, env, j]
    return dx * dx + dy * dy + dz * dz


@kernel
def _jammer_gains(
    ends: np.ndarray,
    jammers: np.ndarray,
    grounded: np.ndarray,
    draws: np.ndarray,
    constants: np.ndarray,
    ground_model: np.ndarray,
    gains: np.ndarray,
    distances_m: np.ndarray,
) -> None:
    law, (_, _, envs, pairs) = unpack(constants), ends.shape
    for j in range(jammers.shape[2]):
        for end in range(2):
            points, row, apart_m = ends[end], gains[j, end], distances_m[j, end]
            upward = F32(not grounded[j])
            for env in range(envs):
                x, y, z = jammers[0, env, j], jammers[1, env, j], jammers[2, env, j]
                for n in range(pairs):
                    dx, dy, dz = points[0, env, n] - x, points[1, env, n] - y, points[2, env, n] - z
                    apart_m[env, n] = np.sqrt(dx * dx + dy * dy + dz * dz)
                    row[env, n] = dx * dx + dy * dy + upward * dz * dz
            flat = row.ravel()
            if grounded[j]:
                to_ground_gains(flat, points[2].ravel(), ground_model, draws[j, end], law.ground_gain_db)
            else:
                to_gains(flat, constants)
                for i in range(flat.size if law.shadowing_db else 0):
                    flat[i] *= from_decibels(law.shadowing_db * draws[j, end, 1, i])


@kernel
def _shadow(
    places: np.ndarray,
    before: np.ndarray,
    state: np.ndarray,
    gains: np.ndarray,
    key: int,
    slot: int,
    deviation_db: float,
    distance_m: float,
) -> None:
    """Gudmundson's model: z ← ρ z + sqrt(1 - ρ²) noise, with ρ = exp(-distance flown / `distance_m`)."""
    slot_key, rate, deviation = mix(key, slot), F32(-math.log2(math.e) / distance_m), F32(deviation_db)
    for i in range(places.shape[1]):
        dx, dy, dz = places[0, i] - before[0, i], places[1, i] - before[1, i], places[2, i] - before[2, i]
        kept = min(exp2(rate * np.sqrt(dx * dx + dy * dy + dz * dz)), F32(1))
        fresh, draws = np.sqrt(F32(1) - kept * kept), normal_pair(mix(slot_key, i))
        state[TX, i] = kept * state[TX, i] + fresh * draws[0]
        state[RX, i] = kept * state[RX, i] + fresh * draws[1]
    for end in range(2):
        for i in range(places.shape[1]):
            gains[end, i] = from_decibels(deviation * state[end, i])


class ChannelModel:
    """The gains at the drones' current places, `ends` (2, 3, environments, pairs).

    Shadowing between drones comes from their airframes, so each end of a link has half of its variance.
    `shadowing` (2, environments, pairs) is each end's factor, and `own_gain` that of each pair's own link.
    `emitter_gains` (emitters, 2, environments, pairs) is 1 for a capture, whose levels are already received.
    """

    def __init__(
        self, scenario: Scenario, ends: np.ndarray, link_m: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._radio, self._ends, shape = scenario.radio, ends, ends.shape[2:]
        self.law = propagation(scenario)
        self.constants = np.array(self.law, F32)
        self.leakage = leakage_shares(self._radio.leakage_db)
        self.emitter_gains = np.ones((scenario.jammers + bool(scenario.spectrum.file), 2, *shape), F32)
        self.jammer_distances_m = np.empty((scenario.jammers, 2, *shape), F32)
        self.shadowing = np.ones((2, *shape), F32)
        self._ground_model = coefficients(self._radio.ground_loss)
        self._draws = np.zeros((0, 2, 2, 0), F32)
        if self._radio.ground_loss or self._radio.shadowing_db:
            links = (scenario.jammers, 2, math.prod(shape))
            self._draws = np.stack([rng.random(links, F32), rng.standard_normal(links, F32)], axis=2)
        if self._radio.shadowing_db:
            self._key, self._state = int(rng.integers(2**63)), rng.standard_normal((2, math.prod(shape)), F32)
            self._before = ends[TX].reshape(3, -1).copy()
        self._link_gain = to_gains(np.square(link_m).astype(F32).ravel(), self.constants).reshape(shape)
        self.own_gain = self._link_gain.copy()
        self.shade(0)

    def place_jammers(self, positions: np.ndarray, grounded: np.ndarray) -> None:
        """`grounded` marks the jammers that the ground-to-air model applies to."""
        _jammer_gains(
            self._ends,
            positions,
            grounded,
            self._draws,
            self.constants,
            self._ground_model,
            self.emitter_gains,
            self.jammer_distances_m,
        )

    def shade(self, slot: int) -> None:
        """Move the shadowing on, by as far as each drone has flown."""
        if self._radio.shadowing_db:
            places = self._ends[TX].reshape(3, -1)
            _shadow(
                *(places, self._before, self._state, self.shadowing.reshape(2, -1), self._key, slot),
                *(self._radio.shadowing_db / math.sqrt(2), self._radio.shadowing_distance_m),
            )
            self._before[:] = places
            np.multiply(self._link_gain, self.shadowing[TX] * self.shadowing[RX], out=self.own_gain)
