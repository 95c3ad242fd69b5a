"""The simulator: many environments of one task, stepped as arrays."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.kernels.fastmath import F32, kernel
from rayjam.jamming.world.channel import ChannelModel
from rayjam.jamming.world.emitters import Emitters
from rayjam.jamming.world.neighbours import Neighbourhood
from rayjam.jamming.world.placement import follow, place_pairs
from rayjam.jamming.world.readings import RadioSpec, Readings
from rayjam.jamming.world.sensing import Sensor
from rayjam.jamming.world.sinr import JAMMER, LOSS_CAUSES, transmit

MAX_READINGS = 200_000_000

Decide = Callable[[], tuple[np.ndarray, np.ndarray | None]]
"""Gives each slot's actions and power levels."""


@kernel
def _sent_mw(
    actions: np.ndarray, levels: np.ndarray, levels_mw: np.ndarray, channels: int
) -> tuple[np.ndarray, bool]:
    """Each pair's transmit power, and whether all actions and levels exist."""
    sent, exist, chosen, places = np.empty(actions.size, F32), True, actions.ravel(), levels.ravel()
    for i in range(sent.size):
        exist &= (chosen[i] >= 0) & (chosen[i] <= channels) & (places[i] >= 0) & (places[i] < levels_mw.size)
        sent[i] = 0
    for level in range(levels_mw.size):
        power = levels_mw[level]
        for i in range(sent.size):
            sent[i] += power * F32((places[i] == level) & (chosen[i] < channels))
    return sent.reshape(actions.shape), exist


class Simulator:
    """One episode of `envs` independent environments. Arrays are (environments, pairs) unless said.

    An action is a channel from 0, or `scenario.channels` to stay idle. Motion, fading and every emitter
    that does not listen to the pairs depend on the seed alone, never on the actions.
    `readings` is what the radios know; `senses_energy` and `locates_jammers` fill in its optional parts.
    """

    def __init__(
        self,
        scenario: Scenario,
        seed: int,
        task: tuple[str, int] = ("train", 0),
        envs: int = 1,
        senses_energy: bool = False,
        locates_jammers: bool = False,
    ) -> None:
        shape = (envs, scenario.pairs)
        if envs * scenario.pairs * scenario.channels > MAX_READINGS:
            raise InputError(
                f"environments × scenario.pairs × scenario.channels exceeds the limit of {MAX_READINGS:,}"
            )
        self.scenario, self.seed, self.task, self.slot = scenario, seed, task, 0
        self.spec = RadioSpec.of(scenario)
        rng, emitter_rng, sensor_rng, space_rng, news_rng = np.random.default_rng(seed).spawn(5)
        self.fading_seed = int(rng.integers(2**63))
        self._motion, self._offsets = place_pairs(scenario, envs, rng, space_rng)
        self.ends = np.empty((2, 3, *shape), F32)
        self.tx, self.rx = self.ends
        """(3, environments, pairs): x, y and the height, in metres."""
        follow(self.ends, self._motion.positions, self._offsets)
        self.channel = ChannelModel(scenario, self.ends, np.linalg.norm(self._offsets, axis=0), space_rng)
        self.emitters = Emitters(scenario, task, envs, emitter_rng)

        self.actions = np.full(shape, scenario.channels, np.int64)
        self.levels = self._full_power = np.full(shape, np.argmax(self.spec.levels_dbm), np.int64)
        self._full_power.flags.writeable = False
        self.sent_mw, self.delivered = np.zeros(shape, F32), np.zeros(shape, F32)
        self.tuned = np.full(shape, -1, np.int64)
        """The last channel that each pair transmitted on."""
        self.history = deque([self.actions], 1 + max(group.delay_slots for group, _ in scenario.groups))
        self._losses = np.zeros((envs, len(LOSS_CAUSES)))
        self.blame = np.zeros((envs, len(self.channel.emitter_gains)))
        """Slots lost so far to each of the emitters' sources, summed over pairs."""

        self._sensor = Sensor(scenario, envs, senses_energy, sensor_rng)
        self.sensor = self._sensor.sensed
        self.readings = Readings(
            self.spec,
            np.arange(scenario.pairs),
            self.sensor,
            self.actions.copy(),
            self.levels,
            self.delivered,
            np.broadcast_to(self.channel.own_gain, shape),  # a read-only view
            Neighbourhood(scenario, self.tx, self.rx, int(news_rng.integers(2**63))).mean_actions,
            self.channel.jammer_distances_m if locates_jammers else None,
        )
        self._place_jammers()
        self._sensor.read(self)

    def step(self, actions: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        """Run one slot, and return the share of it that each pair delivered.

        `levels` are places in `radio.power_levels_dbm`; None is full power.
        """
        self.transmit(actions, levels)
        self.advance()
        return self.delivered

    def transmit(self, actions: np.ndarray, levels: np.ndarray | None = None) -> None:
        """The first half of `step`: afterwards everyone is still where the slot took place."""
        self._take(actions, levels)
        emitters, channel = self.emitters, self.channel
        if self.slot in emitters.change_slots:
            emitters.change(self.slot)
            self._place_jammers()
        emitters.run_slot(self)
        self.delivered = self.readings.delivered = transmit(
            self.ends,
            channel.own_gain,
            channel.shadowing,
            channel.emitter_gains,
            channel.leakage,
            channel.constants,
            self.actions,
            self.sent_mw,
            self.tuned,
            emitters.powers,
            emitters.spans,
            self._losses,
            self.blame,
            self.scenario.jammers,
            self.fading_seed,
            self.slot,
        )
        self._sensor.read(self)

    def advance(self) -> None:
        """The second half of `step`: everyone moves."""
        self._motion.move(self.slot)
        follow(self.ends, self._motion.positions, self._offsets)
        self.emitters.move(self.slot)
        self.slot = self.readings.slot = self.slot + 1
        self.channel.shade(self.slot)
        self._place_jammers()

    @property
    def ack(self) -> np.ndarray:
        return self.readings.ack

    @property
    def choices(self) -> np.ndarray:
        """The last slot's actions and levels, as one number for each pair."""
        return self.spec.choices(self.actions, self.levels)

    @property
    def losses(self) -> np.ndarray:
        """(environments, causes): slots lost so far, summed over pairs."""
        losses = self._losses.copy()
        losses[:, JAMMER] = self.blame.sum(axis=1)
        return losses

    def mean_actions(self) -> tuple[np.ndarray, np.ndarray]:
        return self.readings.mean_actions()

    def _place_jammers(self) -> None:
        self.channel.place_jammers(self.emitters.positions, self.emitters.grounded)

    def _take(self, actions: Any, levels: Any) -> None:
        actions = self._whole_numbers(actions, "actions")
        levels = self._full_power if levels is None else self._whole_numbers(levels, "power levels")
        sent_mw, exist = _sent_mw(actions, levels, self.spec.levels_mw, self.spec.channels)
        if not exist:
            raise InputError(
                f"an action must be a channel from 0, or {self.spec.channels} for idle, "
                f"at a power level from 0 to {len(self.spec.levels_dbm) - 1}"
            )
        self.actions, self.readings.actions = actions, actions.copy()  # a rule may write into its own
        self.levels = self.readings.levels = levels
        self.sent_mw = sent_mw
        self.history.append(actions)

    def _whole_numbers(self, given: Any, name: str) -> np.ndarray:
        array = np.asarray(given)
        if array.shape != self.tuned.shape or array.dtype.kind not in "iu":
            raise InputError(f"{name} must be whole numbers of shape {self.tuned.shape}, not {array!r:.80}")
        return array.astype(np.int64, order="C")
