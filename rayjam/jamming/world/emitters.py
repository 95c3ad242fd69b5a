"""All that interferes from outside the swarm: the groups of jammers, and then a replayed capture."""

from __future__ import annotations

from operator import sub
from typing import TYPE_CHECKING, Protocol

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32
from rayjam.jamming.tasks import jammer_plan
from rayjam.jamming.world.jammers import JammerGroup, Timeline, at

if TYPE_CHECKING:
    from rayjam.jamming.world.simulator import Simulator

WHOLE_SLOT = np.ones(1, F32)


class Emitter(Protocol):
    """Its power is (environments, sources, channels), and 0 where it is silent."""

    name: str

    def quiet_power(self, slot: int) -> np.ndarray:
        """In the quiet part of this slot, which is the next one to run."""

    def run_slot(self, world: Simulator) -> Timeline:
        """Its power during the current slot's transmission."""


class Emitters:
    """The emitters of one task, side by side along the axis of sources.

    `powers` is (spans, environments, sources, channels): the last transmission, cut wherever an emitter
    changed. `spans` holds the share of it that each piece lasted.
    `positions` is (3, environments, jammers), in metres.
    """

    def __init__(
        self, scenario: Scenario, task: tuple[str, int], envs: int, rng: np.random.Generator
    ) -> None:
        self._scenario, self._task, self._envs, self._rng = scenario, task, envs, rng
        self.groups = [self._group(place, changed=False) for place in range(len(scenario.groups))]
        self._captures: list[Emitter] = []
        if scenario.spectrum.file:
            from rayjam.jamming.world.replayed_capture import ReplayedCapture  # its readers load slowly

            self._captures.append(ReplayedCapture(scenario, task[0], envs, rng.spawn(1)[0]))
        self.change_slots = {group.settings.change_slot for group in self.groups}
        self._line_up()
        self.sense(0)
        self.powers, self.spans = self.quiet_power[None], WHOLE_SLOT

    @property
    def names(self) -> list[str]:
        """Each source's behaviour."""
        return [group.name for group in self.groups for _ in group.grounded] + [
            one.name for one in self._captures
        ]

    def change(self, slot: int) -> None:
        """Let the groups whose `change_slot` this is draw a new behaviour, pattern and placement."""
        for place, group in enumerate(self.groups):
            if group.settings.change_slot == slot:
                self.groups[place] = self._group(place, changed=True)
        self._line_up()

    def run_slot(self, world: Simulator) -> None:
        timeline = self._all[0].run_slot(world)
        if len(self._all) > 1:
            shares, self.powers = self._merged([timeline, *(one.run_slot(world) for one in self._all[1:])])
        elif len(timeline) > 1:
            shares, powers = zip(*timeline, strict=True)
            self.powers = np.array(powers)
        else:
            shares, self.powers = (0,), timeline[0][1][None]
        self.spans = np.array([*map(sub, (*shares[1:], 1), shares)], F32) if len(shares) > 1 else WHOLE_SLOT
        self.sense(world.slot + 1)

    def sense(self, slot: int) -> None:
        if len(self._all) == 1:
            self.quiet_power = self._all[0].quiet_power(slot)
        else:
            self.quiet_power = np.concatenate([emitter.quiet_power(slot) for emitter in self._all], axis=1)

    def mean_power(self) -> np.ndarray:
        """(environments, sources, channels), over the last transmission."""
        return self.powers[0] if len(self.spans) == 1 else np.einsum("s,sejc->ejc", self.spans, self.powers)

    def move(self, slot: int) -> None:
        for motion in self._motions:
            motion.move(slot)
        if self._motions:
            np.concatenate([group.positions for group in self.groups], axis=2, out=self.positions)

    def _merged(self, timelines: list[Timeline]) -> tuple[tuple[float, ...], np.ndarray]:
        shares = tuple(sorted({share for timeline in timelines for share, _ in timeline}))
        powers, first = np.empty((len(shares), *self.quiet_power.shape), F32), 0
        for timeline in timelines:
            sources = slice(first, first := first + timeline[0][1].shape[1])
            for span, share in enumerate(shares):
                powers[span, :, sources] = at(timeline, share)
        return shares, powers

    def _group(self, place: int, changed: bool) -> JammerGroup:
        plan = jammer_plan(self._scenario, *self._task, changed, place)
        return JammerGroup(self._scenario, self._scenario.groups[place][0], plan, self._envs, self._rng)

    def _line_up(self) -> None:
        self._all: list[Emitter] = [*self.groups, *self._captures]
        self._motions = [group.motion for group in self.groups if group.motion]
        self.positions = np.concatenate([group.positions for group in self.groups], axis=2)
        self.grounded = np.concatenate([group.grounded for group in self.groups])
