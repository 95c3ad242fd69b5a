"""The simulator: many environments of one task, stepped as arrays."""

from collections import deque
from typing import Any

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.kernels.fastmath import F32
from rayjam.jamming.tasks import jammer_plan
from rayjam.jamming.world.channel import path_gains, propagation
from rayjam.jamming.world.jammers import WHOLE_SLOT, Jammers
from rayjam.jamming.world.mobility import Movers
from rayjam.jamming.world.neighbours import Neighbourhood
from rayjam.jamming.world.sensing import Sensor
from rayjam.jamming.world.sinr import LOSS_CAUSES, transmit

MAX_READINGS = 200_000_000


class Simulator:
    """One episode of `envs` independent environments. Arrays are (environments, pairs) unless said.

    An action is a channel from 0, or `scenario.channels` to stay idle. Motion, fading and every jammer
    that does not listen to the pairs depend on the seed alone, never on the actions.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        task: tuple[str, int] = ("train", 0),
        envs: int = 1,
        senses_energy: bool = False,
    ) -> None:
        shape = (envs, scenario.pairs)
        if envs * scenario.pairs * scenario.channels > MAX_READINGS:
            raise InputError(
                f"environments × scenario.pairs × scenario.channels exceeds the limit of {MAX_READINGS:,}"
            )
        self.scenario, self.task, self.slot = scenario, task, 0
        rng, self._jammer_rng, sensor_rng = np.random.default_rng(seed).spawn(3)
        self.law = propagation(scenario)
        self.constants = np.array(self.law, F32)
        self.fading_seed = int(rng.integers(2**63))
        starts = rng.random((2, *shape)) * np.reshape(scenario.area_m, (2, 1, 1))
        self._movers = Movers(starts, scenario.mobility, scenario, rng)
        link_m, angle = scenario.pair_range_m * np.sqrt(rng.random(shape)), rng.uniform(0, 2 * np.pi, shape)
        self._offsets = np.array([link_m * np.cos(angle), link_m * np.sin(angle)], F32)
        self.tx = self._movers.xy
        """(2, environments, pairs), in metres; so is `rx`."""
        self.rx = self.tx + self._offsets
        self.wanted = self.law.pair_power * self.gains(link_m**2)
        """The mean power of each pair's own signal, over the noise floor."""
        self.actions = np.full(shape, scenario.channels, np.int64)
        self.tuned = np.full(shape, -1, np.int64)
        """The last channel that each pair transmitted on."""
        self.delivered = np.zeros(shape, F32)
        self.losses = np.zeros((envs, len(LOSS_CAUSES)))
        """Slots lost so far by cause, summed over pairs."""
        self.history = deque([self.actions], maxlen=scenario.jammer.delay_slots + 1)
        self.jammers = Jammers(scenario, jammer_plan(scenario, *task), envs, self._jammer_rng)
        self.covers, self.spans = self.jammers.cover[None], WHOLE_SLOT
        """The jammers' covers during the last transmission, and the share of it that each lasted."""
        self._neighbourhood = Neighbourhood(scenario)
        self.sensor = Sensor(self, senses_energy, sensor_rng)
        self.sensor.read(self)

    def step(self, actions: np.ndarray) -> np.ndarray:
        """Run one slot, and return the share of it that each pair delivered."""
        self.transmit(actions)
        self.advance()
        return self.delivered

    def transmit(self, actions: np.ndarray) -> None:
        """The first half of `step`: afterwards everyone is still where the slot took place."""
        self.actions = self._checked(actions)
        self.history.append(self.actions)
        if self.slot == self.scenario.jammer.change_slot:
            plan = jammer_plan(self.scenario, *self.task, changed=True)
            self.jammers = Jammers(self.scenario, plan, len(self.actions), self._jammer_rng)
        self.covers, self.spans = self.jammers.run_slot(self)
        self.delivered = transmit(
            *(self.tx, self.rx, self.wanted, self.actions, self.tuned),
            *(self.jammers.positions, self.covers, self.spans),
            *(self.losses, self.fading_seed, self.slot, self.constants),
        )
        self.sensor.read(self)

    def advance(self) -> None:
        """The second half of `step`: everyone moves."""
        self._movers.move(self.slot)
        np.add(self.tx, self._offsets, out=self.rx)
        self.jammers.move(self.slot)
        self.slot += 1

    @property
    def ack(self) -> np.ndarray:
        """Whether more than half of the last slot got through."""
        return self.delivered > 0.5

    def mean_actions(self) -> tuple[np.ndarray, np.ndarray]:
        """The neighbours' channels in the last slot and each one's share, (environments, pairs, width)."""
        return self._neighbourhood.mean_actions(self.tx, self.rx, self.actions)

    def mean_cover(self) -> np.ndarray:
        """(environments, jammers, channels): the cover averaged over the last transmission."""
        return self.covers[0] if len(self.spans) == 1 else np.einsum("s,sejc->ejc", self.spans, self.covers)

    def gains(self, squared_m: np.ndarray) -> np.ndarray:
        """Path gain, relative to that at 1 m."""
        return path_gains(squared_m.astype(F32, copy=False).ravel(), self.law.half_exponent).reshape(
            squared_m.shape
        )

    def jammer_gains(self, xy: np.ndarray) -> np.ndarray:
        """(environments, jammers, pairs): the path gain between each jammer and `tx` or `rx`."""
        x, y, height = self.jammers.positions[..., None]
        return self.gains((xy[0, :, None] - x) ** 2 + (xy[1, :, None] - y) ** 2 + height**2)

    def _checked(self, actions: Any) -> np.ndarray:
        actions = np.asarray(actions)
        if actions.shape != self.actions.shape or actions.dtype.kind not in "iu":
            raise InputError(
                f"actions must be whole numbers of shape {self.actions.shape}, not {actions!r:.80}"
            )
        actions = actions.astype(np.int64, order="C")
        if actions.view(np.uint64).max() > self.scenario.channels:  # a negative one wraps round
            raise InputError(f"an action must be a channel from 0, or {self.scenario.channels} for idle")
        return actions
