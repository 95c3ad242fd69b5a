"""Motion models, and the Gauss-Markov one (Eqs. 1-2), which is reflected at the area's borders."""

import math
from typing import Any, Protocol

import numpy as np

from rayjam.config.scenario import Mobility, Scenario
from rayjam.jamming.kernels.fastmath import F32, cosine, inline, kernel, mix, normal_pair, reflect, sine


class Motion(Protocol):
    positions: np.ndarray
    """(3, environments, points): x, y and the height over the ground, in metres. It changes in place."""

    def move(self, slot: int) -> None:
        """Go from this slot to the next."""


@inline
def gauss_markov(value: Any, mean: Any, memory: Any, noise: Any) -> Any:
    """Eqs. 1 and 2: k value + (1 - k) mean + sqrt(1 - k²) noise."""
    return memory * value + (F32(1) - memory) * mean + np.sqrt(F32(1) - memory * memory) * noise


@kernel
def _move(
    x: np.ndarray, y: np.ndarray, motion: np.ndarray, key: int, slot: int, constants: np.ndarray
) -> None:
    speed_memory, heading_memory, mean_speed, speed_noise, heading_noise, slot_s, width, depth = constants
    speeds, headings, mean_headings = motion[0], motion[1], motion[2]
    slot_key = mix(key, slot)
    for i in range(x.size):
        speed_draw, heading_draw = normal_pair(mix(slot_key, i))
        speed = max(gauss_markov(speeds[i], mean_speed, speed_memory, speed_noise * speed_draw), F32(0))
        mean_heading = mean_headings[i]
        heading = gauss_markov(headings[i], mean_heading, heading_memory, heading_noise * heading_draw)
        x[i], flipped_x = reflect(x[i] + slot_s * speed * cosine(heading), width)
        y[i], flipped_y = reflect(y[i] + slot_s * speed * sine(heading), depth)
        # A side wall maps a heading h to half a turn - h, and a top or bottom wall to -h.
        offset, sign = F32(0.5) * F32(flipped_x), F32(1) - F32(2) * F32(flipped_x != flipped_y)
        speeds[i], headings[i], mean_headings[i] = (
            speed,
            offset + sign * heading,
            offset + sign * mean_heading,
        )


class GaussMarkov:
    """Points that fly level from their `starts`. Headings are in turns."""

    def __init__(
        self, starts: np.ndarray, mobility: Mobility, scenario: Scenario, rng: np.random.Generator
    ) -> None:
        self.positions = np.ascontiguousarray(starts, F32)
        count = self.positions[0].size
        headings = rng.random(count)
        speeds = rng.uniform(min(mobility.start_speed_m_s), max(mobility.start_speed_m_s), count)
        self.motion = np.array([speeds, headings, headings], F32)
        self._flat = self.positions[0].reshape(-1), self.positions[1].reshape(-1)
        self._key = int(rng.integers(2**63))
        self._constants = np.array(
            [
                mobility.speed_memory,
                mobility.heading_memory,
                mobility.mean_speed_m_s,
                mobility.speed_noise_m_s,
                mobility.heading_noise_rad / math.tau,
                scenario.slot_s,
                *scenario.area_m,
            ],
            F32,
        )

    def move(self, slot: int) -> None:
        _move(*self._flat, self.motion, self._key, slot, self._constants)
