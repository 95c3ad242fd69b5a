"""The jammers' positions and their own clock."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rayjam.config.scenario import Scenario
from rayjam.jamming.tasks import JammerPlan, cell_positions
from rayjam.jamming.world.behaviours import behaviour_class
from rayjam.jamming.world.mobility import Movers

if TYPE_CHECKING:
    from rayjam.jamming.world.simulator import Simulator

WHOLE_SLOT = np.ones(1, np.float32)


class Jammers:
    """They hop together, every `dwell_s` from a random phase, so a hop can fall in mid-slot.

    `positions` is (3, environments, jammers): x, y and the height above the pairs.
    `cover` is (environments, jammers, channels): the share of its power that each puts on each channel now.
    """

    def __init__(self, scenario: Scenario, plan: JammerPlan, envs: int, rng: np.random.Generator) -> None:
        self.scenario, settings = scenario, scenario.jammer
        self.behaviour = behaviour_class(plan.behaviour)(scenario, plan, envs, rng)
        places = cell_positions(scenario, plan.cells) - [[0], [0], [scenario.altitude_m]]
        self.positions = np.repeat(places[:, None], envs, axis=1).astype(np.float32)
        speed = settings.speed_m_s
        flight = {"mean_speed_m_s": speed, "start_speed_m_s": (speed, speed), "speed_noise_m_s": 0}
        mobility = scenario.mobility.model_copy(update=flight)
        self._movers = Movers(self.positions[:2], mobility, scenario, rng) if speed else None
        footprint = np.tile(np.asarray(self.behaviour.footprint(), np.float32), 2)
        self._covers = sliding_window_view(footprint, scenario.channels)[:0:-1].copy()
        self.cover = self._covers[self.behaviour.channels]
        self._until_hop_s = rng.random() * settings.dwell_s

    def run_slot(self, world: Simulator) -> tuple[np.ndarray, np.ndarray]:
        """The covers during this slot's transmission, and the share of it that each lasts."""
        scenario = self.scenario
        guard_s = scenario.slot_s - scenario.transmit_s
        period_s = scenario.jammer.dwell_s
        if self.behaviour.follows_slots:
            period_s = scenario.slot_s
            self._until_hop_s = guard_s + min(scenario.jammer.reaction_s, scenario.transmit_s * (1 - 1e-6))
        covers, spans, done = [], [], 0.0
        while self._until_hop_s < scenario.slot_s:
            share = (self._until_hop_s - guard_s) / scenario.transmit_s
            if share > 0:
                covers.append(self.cover)
                spans.append(share - done)
                done = share
            self.behaviour.channels = np.asarray(self.behaviour.hop(world)) % scenario.channels
            self.cover = self._covers[self.behaviour.channels]
            self._until_hop_s += period_s
        self._until_hop_s -= scenario.slot_s
        if not covers:
            return self.cover[None], WHOLE_SLOT
        return np.array([*covers, self.cover]), np.array([*spans, 1 - done], np.float32)

    def move(self, slot: int) -> None:
        if self._movers:
            self._movers.move(slot)
