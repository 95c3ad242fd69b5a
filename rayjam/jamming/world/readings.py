"""All that a radio knows. A decentralised rule or policy is handed this, and never the simulator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from rayjam.config.rules import RuleSettings
from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32
from rayjam.jamming.world.channel import from_db, propagation, to_gains

NEVER_SENSED = -1_000_000


class _Private:
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a radio does not know '{name}'. A rule that needs the simulator sets `centralised = True`"
        )


@dataclass(frozen=True)
class RadioSpec(_Private):
    """The part of a scenario that a radio is built or set up with. It holds no error rate and no jammer."""

    pairs: int
    channels: int
    slots: int
    slot_s: float
    sinr_threshold_db: float
    levels_dbm: tuple[float, ...]
    switch_cost: float
    half_duplex: bool
    scan_share: float
    flag_threshold_db: float
    range_margin_db: float
    """The mean SNR over the threshold of a link at full range and power: what a neighbour can bear."""
    rules: RuleSettings

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        radio, sensing = scenario.radio, scenario.sensing
        gain = to_gains(np.array([scenario.pair_range_m**2], F32), np.array(propagation(scenario), F32))[0]
        return cls(
            pairs=scenario.pairs,
            channels=scenario.channels,
            slots=scenario.slots,
            slot_s=scenario.slot_s,
            sinr_threshold_db=scenario.sinr_threshold_db,
            levels_dbm=tuple(radio.levels_dbm),
            switch_cost=radio.switch_cost,
            half_duplex=sensing.half_duplex,
            scan_share=sensing.scan_share,
            flag_threshold_db=sensing.threshold_db,
            range_margin_db=radio.power_dbm + 10 * math.log10(max(gain, 1e-30)) - scenario.sinr_threshold_db,
            rules=scenario.rules,
        )

    @cached_property
    def levels_mw(self) -> np.ndarray:
        return from_db(np.array(self.levels_dbm)).astype(F32)

    @property
    def can_move_in_step(self) -> bool:
        """That needs a view of the whole band, and pays only while retuning is free."""
        return not (self.half_duplex or self.scan_share < 1 or self.switch_cost)

    @property
    def backoffs_db(self) -> list[float]:
        """How far each level is below full power."""
        return [max(self.levels_dbm) - level for level in self.levels_dbm]

    @property
    def idle_choice(self) -> int:
        """A choice is one number for a channel and a level: level × channels + channel. Idling comes last."""
        return self.channels * len(self.levels_dbm)

    @cached_property
    def choice_channels(self) -> np.ndarray:
        """Each choice's channel, and for idling a number far outside the band."""
        return np.append(np.arange(self.idle_choice) % self.channels, 1_000_000)

    @cached_property
    def choice_powers_mw(self) -> np.ndarray:
        return np.append(self.levels_mw.repeat(self.channels), F32(0))

    def choices(self, actions: np.ndarray, levels: np.ndarray) -> np.ndarray:
        if len(self.levels_dbm) == 1:
            return actions
        return np.where(actions < self.channels, levels * self.channels + actions, self.idle_choice)

    def split(self, choices: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """The actions and the levels, as `Simulator.step` takes them."""
        if len(self.levels_dbm) == 1:
            return choices, None
        levels, channels = np.divmod(choices, self.channels)
        is_idle = np.equal(choices, self.idle_choice)
        return np.where(is_idle, self.channels, channels), np.where(is_idle, 0, levels)


@dataclass
class Sensed(_Private):
    """Each channel's latest reading, (environments, pairs, channels), or with 1 for pairs while all agree.

    A channel that was not sensed in a slot keeps its reading from before, and that grows in age.
    """

    jammed: np.ndarray
    """Whether the energy in the quiet part of the slot was over the threshold."""
    energy_db: np.ndarray | None
    """The others' mean power during the transmission, with noise, over the noise floor."""
    sensed_in: np.ndarray | None
    """The slot at whose start each reading was taken; None if all are renewed in every slot."""
    slot: int = 0

    @property
    def age(self) -> np.ndarray:
        """In slots: 0 for a reading that is new, and over a million for a channel that was never sensed."""
        if self.sensed_in is None:
            return np.zeros((len(self.jammed), 1, self.jammed.shape[2]), np.int32)
        return self.slot - self.sensed_in


@dataclass
class Readings(_Private):
    """Arrays are (environments, pairs), and an entry is what that one pair knows of the last slot."""

    scenario: RadioSpec
    index: np.ndarray
    """(pairs,): the number that each pair was given before take-off."""
    sensor: Sensed
    actions: np.ndarray
    """Its channel, or `scenario.channels` if it was idle."""
    levels: np.ndarray
    """Its place in `scenario.levels_dbm`."""
    delivered: np.ndarray
    own_gain: np.ndarray
    """Its own link's mean SNR for each milliwatt sent."""
    announced: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]
    jammer_distances_m: np.ndarray | None = None
    """The paper grants its learner these: (jammers, 2, environments, pairs), from each end of a link."""
    slot: int = 0

    @property
    def ack(self) -> np.ndarray:
        """Whether more than half of the last slot got through."""
        return self.delivered > 0.5

    @property
    def link_margin_db(self) -> np.ndarray:
        """How far its own mean SNR at full power is above the threshold."""
        offset_db = max(self.scenario.levels_dbm) - self.scenario.sinr_threshold_db
        return 10 * np.log10(self.own_gain) + F32(offset_db)

    def mean_actions(self) -> tuple[np.ndarray, np.ndarray]:
        """The channels that its neighbours announced and each one's share, (environments, pairs, width)."""
        return self.announced(self.actions, self.slot)
