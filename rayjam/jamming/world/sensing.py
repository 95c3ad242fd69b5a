"""What each radio senses of the band, with its errors."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from rayjam.jamming.kernels.fastmath import F32, kernel, log2, mix, normal_pair
from rayjam.jamming.world.channel import path_gain
from rayjam.jamming.world.sinr import squared_to_jammer, unpack

if TYPE_CHECKING:
    from rayjam.jamming.world.simulator import Simulator

DB_PER_OCTAVE = 10 * math.log10(2)


@kernel
def sensed_energy_db(
    tx: np.ndarray, actions: np.ndarray, jammers: np.ndarray, cover: np.ndarray, constants: np.ndarray
) -> np.ndarray:
    """(environments, pairs, channels): noise and others' mean power at each transmitter, over noise."""
    law = unpack(constants)
    (envs, pairs), channels = actions.shape, cover.shape[2]
    energy = np.empty((envs, pairs, channels), F32)
    totals, gains = np.empty((channels + 1, pairs), F32), np.empty(pairs, F32)
    for env in range(envs):
        totals[:] = 1
        xs, ys = tx[0, env], tx[1, env]
        for i in range(pairs):
            row, x, y = totals[actions[env, i]], xs[i], ys[i]
            own = row[i]
            for n in range(pairs):
                dx, dy = xs[n] - x, ys[n] - y
                row[n] += law.pair_power * path_gain(dx * dx + dy * dy, law.half_exponent)
            row[i] = own
        for j in range(cover.shape[1]):
            for n in range(pairs):
                gains[n] = law.jammer_power * path_gain(
                    squared_to_jammer(tx, env, n, jammers, j), law.half_exponent
                )
            for channel in range(channels):
                if cover[env, j, channel] > 0:
                    for n in range(pairs):
                        totals[channel, n] += cover[env, j, channel] * gains[n]
        for n in range(pairs):
            for channel in range(channels):
                energy[env, n, channel] = totals[channel, n]
    flat = energy.reshape(-1)
    for i in range(flat.size):
        flat[i] = F32(DB_PER_OCTAVE) * log2(flat[i])
    return energy


@kernel
def _add_error(readings_db: np.ndarray, error_db: float, key: int) -> None:
    for i in range(readings_db.size):
        readings_db[i] += F32(error_db) * normal_pair(mix(key, i))[0]


class Sensor:
    """The latest readings. A channel that was not sensed in a slot keeps its reading from before.

    `jammed` is (environments, pairs, channels), or (environments, 1, channels) when all radios agree.
    """

    def __init__(self, world: Simulator, senses_energy: bool, rng: np.random.Generator) -> None:
        self._settings, self._rng = world.scenario.sensing, rng
        self._shape = (*world.actions.shape, world.scenario.channels)
        self._scan_start = rng.integers(self._shape[2], size=(*self._shape[:2], 1), dtype=np.int16)
        self._energy_rng = rng.spawn(1)[0]
        self.jammed = np.zeros((self._shape[0], 1, self._shape[2]), bool)
        self.energy_db = np.zeros(self._shape, F32) if senses_energy else None

    def read(self, world: Simulator) -> None:
        """Sense the slot that has just ended: who is jamming at its end, and its mean energy."""
        settings, fresh = self._settings, self._fresh(world)
        jammed = np.any(world.jammers.cover, axis=1, keepdims=True)
        if settings.missed_detection or settings.false_alarm:
            draws = self._rng.random(self._shape, F32)
            jammed = draws < np.where(jammed, F32(1 - settings.missed_detection), F32(settings.false_alarm))
        self.jammed = jammed if fresh is None else (fresh & jammed) | (~fresh & self.jammed)
        if self.energy_db is not None:
            energy = sensed_energy_db(
                world.tx, world.actions, world.jammers.positions, world.mean_cover(), world.constants
            )
            if settings.energy_error_db:
                _add_error(
                    energy.reshape(-1), settings.energy_error_db, int(self._energy_rng.integers(2**63))
                )
            self.energy_db = energy if fresh is None else np.where(fresh, energy, self.energy_db)

    def _fresh(self, world: Simulator) -> np.ndarray | None:
        """Which readings this slot renews; None for all. Each radio's scan window goes round the band."""
        settings, channels = self._settings, self._shape[2]
        if settings.scan_share == 1 and not settings.half_duplex:
            return None
        window, band = math.ceil(settings.scan_share * channels), np.arange(channels, dtype=np.int16)
        self._scan_start = (self._scan_start + window) % channels
        offset = band - self._scan_start
        fresh = ((offset >= 0) & (offset < window)) | (offset < window - channels)
        return fresh & (band != world.actions[..., None]) if settings.half_duplex else fresh
