"""A spectrum capture as an emitter. Every radio receives it alike, as it was measured in one place."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.recordings.spectrum import Band, load_interference

if TYPE_CHECKING:
    from rayjam.jamming.world.jammers import Timeline
    from rayjam.jamming.world.simulator import Simulator


def band_of(scenario: Scenario) -> Band:
    radio = scenario.radio
    return Band(
        channels=scenario.channels,
        bandwidth_hz=radio.bandwidth_hz,
        carrier_hz=radio.carrier_hz,
        noise_floor_dbm=radio.noise_floor_dbm,
        slot_s=scenario.slot_s,
    )


class ReplayedCapture:
    """Each environment starts at a random moment of its split's stretch, and goes round within it."""

    name = "capture"

    def __init__(self, scenario: Scenario, split: str, envs: int, rng: np.random.Generator) -> None:
        capture = load_interference(scenario.spectrum, band_of(scenario))
        stretch = capture.stretch(split)
        self._sweeps, self._pace = capture.inr[stretch.start : stretch.stop], 1 / capture.slots_per_sweep
        self._starts = rng.random((envs, 1)) * len(stretch)
        self._in_one_slot = np.arange(min(max(round(self._pace), 1), len(stretch)))

    def quiet_power(self, slot: int) -> np.ndarray:
        """That of the last slot: a table's next row is not known before its slot."""
        return self._power(slot - 1)

    def run_slot(self, world: Simulator) -> Timeline:
        return [(0.0, self._power(world.slot))]

    def _power(self, slot: int) -> np.ndarray:
        rows = (np.floor(self._starts + slot * self._pace).astype(int) + self._in_one_slot) % len(
            self._sweeps
        )
        sweeps = self._sweeps.take(rows, axis=0)
        return sweeps if len(self._in_one_slot) == 1 else sweeps.mean(axis=1, keepdims=True)
