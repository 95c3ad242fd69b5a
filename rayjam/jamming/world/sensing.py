"""What each radio senses of the band, from the power that reaches its transmitter, with errors on top."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import (
    F32,
    add_normal_pairs,
    kernel,
    mix,
    normal_pair,
    to_decibels,
    uniform,
)
from rayjam.jamming.kernels.rows import add_rows, clear, padded, squared_distances
from rayjam.jamming.world.channel import TX, from_db, path_gain, unpack
from rayjam.jamming.world.readings import NEVER_SENSED, Sensed

if TYPE_CHECKING:
    from rayjam.jamming.world.simulator import Simulator

GAINS_PER_PASS = 2048


@kernel
def add_emitters(received: np.ndarray, gains: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Add the emitters' mean power at each transmitter to `received` (environments, pairs, channels)."""
    envs, pairs, channels = received.shape
    for env in range(envs):
        for j in range(len(gains)):
            for n in range(pairs):
                gain = gains[j, TX, env, n]
                for channel in range(channels):
                    received[env, n, channel] += gain * powers[env, j, channel]
    return received


@kernel
def power_of_pairs(
    tx: np.ndarray,
    actions: np.ndarray,
    sent_mw: np.ndarray,
    shadowing: np.ndarray,
    leakage: np.ndarray,
    channels: int,
    constants: np.ndarray,
) -> np.ndarray:
    """(environments, pairs, channels): the other pairs' mean power at each transmitter, over the noise."""
    (envs, pairs), reach = actions.shape, leakage.size - 1
    received, width = np.empty((envs, pairs, channels), F32), padded(pairs)
    sources, points = max(GAINS_PER_PASS // width, 1), np.zeros((3, width), F32)
    # The band is padded on both sides, so that leakage needs no bounds.
    totals, leaked = np.empty((channels + 2 * reach + 1, width), F32), np.empty((channels, width), F32)
    gains = np.empty((sources, width), F32)
    law, flat_gains = unpack(constants), gains.ravel()
    for env in range(envs):
        clear(totals)
        for axis in range(3):
            for n in range(pairs):
                points[axis, n] = tx[axis, env, n]
        for first in range(0, pairs, sources):
            count = min(sources, pairs - first)
            for k in range(count):
                squared_distances(gains, k, points, first + k)
            for k in range(count * width):
                flat_gains[k] = path_gain(flat_gains[k], law)
            for k in range(count):
                gains[k, first + k] = 0
            for k in range(count):
                i = first + k
                add_rows(totals, reach + actions[env, i], sent_mw[env, i] * shadowing[env, i], gains, k, 1)
        clear(leaked)
        for offset in range(-reach, reach + 1):
            add_rows(leaked, 0, leakage[abs(offset)], totals, reach + offset, channels)
        for n in range(pairs):
            own = shadowing[env, n]
            for channel in range(channels):
                received[env, n, channel] = own * leaked[channel, n]
    return received


@kernel
def _agreed_flags(gains: np.ndarray, powers: np.ndarray, least: float) -> tuple[np.ndarray, bool]:
    """The flags (environments, 1, channels), and whether the nearest and the farthest radio agree on them."""
    envs, sources, channels = powers.shape
    flags, agreed = np.empty((envs, 1, channels), np.bool_), True
    faintest, loudest = np.empty(channels, F32), np.empty(channels, F32)
    for env in range(envs):
        faintest[:], loudest[:] = 0, 0
        for j in range(sources):
            # Positive floats are ordered as their bits are, and only integer minima vectorise.
            bits, low, high = gains[j, TX, env].view(np.int32), np.int32(2**31 - 1), np.int32(0)
            for n in range(bits.size):
                low, high = min(low, bits[n]), max(high, bits[n])
            weakest, strongest = np.int32(low).view(F32), np.int32(high).view(F32)
            for channel in range(channels):
                faintest[channel] += weakest * powers[env, j, channel]
                loudest[channel] += strongest * powers[env, j, channel]
        for channel in range(channels):
            flags[env, 0, channel] = faintest[channel] > least
            agreed &= (faintest[channel] > least) == (loudest[channel] > least)
    return flags, agreed


@kernel
def _flags(received: np.ndarray, least: float, missed: float, false_alarm: float, key: int) -> np.ndarray:
    """An energy detector, which misses a share of what is over its threshold and imagines a share more."""
    flat, flags = received.ravel(), np.empty(received.size, np.bool_)
    for i in range(flat.size):
        flags[i] = uniform(mix(key, i)) < (F32(1) - missed if flat[i] > least else false_alarm)
    return flags.reshape(received.shape)


@kernel
def _to_readings_db(received: np.ndarray, error_db: float, key: int) -> np.ndarray:
    flat = received.ravel()
    for i in range(flat.size):
        flat[i] = to_decibels(F32(1) + flat[i])
    half = flat.size // 2
    if error_db:
        add_normal_pairs(flat[:half], flat[half:], np.arange(key, key + half).view(np.uint64), key, error_db)
        flat[-1] += error_db * normal_pair(mix(key, 0))[0] * F32(flat.size % 2)
    return received


@kernel
def _scan(
    sensed_in: np.ndarray, starts: np.ndarray, window: int, deaf_on: np.ndarray, half_duplex: bool, slot: int
) -> None:
    """Move each radio's scan window on round the band, and stamp the channels in it."""
    envs, pairs, channels = sensed_in.shape
    for env in range(envs):
        for n in range(pairs):
            start, own = starts[env, n] + window, min(deaf_on[env, n], channels - 1)
            starts[env, n] = start = start - channels * (start >= channels)
            stamp = sensed_in[env, n, own]
            for step in range(window):
                sensed_in[env, n, np.uint32(start + step - channels * (start + step >= channels))] = slot
            if half_duplex and deaf_on[env, n] < channels:
                sensed_in[env, n, own] = stamp


@kernel
def _keep_stale(readings: np.ndarray, before: np.ndarray, sensed_in: np.ndarray, slot: int) -> None:
    new, old, stamps = readings.ravel(), before.ravel(), sensed_in.ravel()
    for i in range(new.size):
        fresh, stale = new[i], old[i]
        new[i] = fresh if stamps[i] == slot else stale


class Sensor:
    """Fills in `sensed` after each slot. Flags and energies are new arrays, which a rule may keep."""

    def __init__(self, scenario: Scenario, envs: int, senses_energy: bool, rng: np.random.Generator) -> None:
        self._settings = settings = scenario.sensing
        self._shape = (envs, scenario.pairs, scenario.channels)
        self._is_exact, self._least = settings.is_exact, F32(from_db(settings.threshold_db) - 1)
        self._window = max(math.ceil(round(settings.scan_share * scenario.channels, 9)), 1)
        self._scan_starts = rng.integers(scenario.channels, size=self._shape[:2], dtype=np.int16)
        self._flag_rng, self._energy_rng = rng, rng.spawn(1)[0]
        is_partial = settings.half_duplex or self._window < scenario.channels
        self.sensed = Sensed(
            np.zeros(self._shape if is_partial else (envs, 1, scenario.channels), bool),
            np.zeros(self._shape, F32) if senses_energy else None,
            np.full(self._shape, NEVER_SENSED - 1, np.int32) if is_partial else None,
            slot=-1,
        )

    def read(self, world: Simulator) -> None:
        """Sense the transmission that has just ended, and the quiet part that follows it."""
        sensed = self.sensed
        sensed.slot += 1
        jammed, energy_db = self._jammed(world), None if sensed.energy_db is None else self._energy_db(world)
        if sensed.sensed_in is not None:
            scan = (self._scan_starts, self._window, world.actions, self._settings.half_duplex)
            _scan(sensed.sensed_in, *scan, sensed.slot)
            _keep_stale(jammed, sensed.jammed, sensed.sensed_in, sensed.slot)
            if energy_db is not None:
                _keep_stale(energy_db, sensed.energy_db, sensed.sensed_in, sensed.slot)
        sensed.jammed, sensed.energy_db = jammed, energy_db

    def _jammed(self, world: Simulator) -> np.ndarray:
        gains, powers, settings = world.channel.emitter_gains, world.emitters.quiet_power, self._settings
        if self._is_exact:
            flags, agreed = _agreed_flags(gains, powers, self._least)
            if agreed:
                return flags
        received = add_emitters(np.zeros(self._shape, F32), gains, powers)
        errors = F32(settings.missed_detection), F32(settings.false_alarm)
        return _flags(received, self._least, *errors, int(self._flag_rng.integers(2**63)))

    def _energy_db(self, world: Simulator) -> np.ndarray:
        channel, error_db = world.channel, F32(self._settings.energy_error_db)
        received = power_of_pairs(
            *(world.tx, world.actions, world.sent_mw, channel.shadowing[TX]),
            *(channel.leakage, self._shape[2], channel.constants),
        )
        add_emitters(received, channel.emitter_gains, world.emitters.mean_power())
        return _to_readings_db(received, error_db, int(self._energy_rng.integers(2**62)) if error_db else 0)
