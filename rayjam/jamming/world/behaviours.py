"""How jammers choose channels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32, kernel
from rayjam.jamming.parts import named_class
from rayjam.jamming.tasks import JammerPlan
from rayjam.jamming.world.channel import TX, from_db

if TYPE_CHECKING:
    from rayjam.jamming.world.simulator import Simulator


class Jammer:
    """One group of jammers in a batch of environments. Override `hop` for a behaviour of your own.

    `self.channels` (environments, jammers) holds each jammer's first channel. In `self.scenario`, `jammer`
    and `jammers` are this group's settings and size.
    """

    follows_slots = False
    """Hop once in every slot, `reaction_s` into the transmission, in place of once every `dwell_s`."""
    active: np.ndarray | None = None
    """(environments, jammers): which of them are sending. None is all."""

    def __init__(self, scenario: Scenario, plan: JammerPlan, envs: int, rng: np.random.Generator) -> None:
        self.scenario, self.plan, self.rng = scenario, plan, rng
        self.settings = scenario.groups[0][0]
        self.channels = rng.integers(scenario.channels, size=(envs, scenario.jammers))

    def hop(self, world: Simulator) -> np.ndarray:
        """The next first channels. `world.history[-1]` holds the pairs' actions in the current slot."""
        return self.channels

    def footprint(self) -> np.ndarray:
        """(channels,): the share of `power_dbm` on each channel, when the first channel is 0."""
        return np.arange(self.scenario.channels) < self.settings.width

    def heard(self, world: Simulator) -> np.ndarray:
        """(environments, jammers, channels): the pairs' mean power at each jammer now, over the noise."""
        gains = world.channel.emitter_gains[self.plan.first : self.plan.first + self.scenario.jammers]
        return _heard(gains, world.actions, world.sent_mw, self.scenario.channels)


@kernel
def _heard(gains: np.ndarray, actions: np.ndarray, sent_mw: np.ndarray, channels: int) -> np.ndarray:
    heard = np.zeros((len(actions), len(gains), channels), F32)
    for env in range(len(actions)):
        for j in range(len(gains)):
            for n in range(actions.shape[1]):  # an idle pair sends 0 mW
                heard[env, j, min(actions[env, n], channels - 1)] += sent_mw[env, n] * gains[j, TX, env, n]
    return heard


@kernel
def _peaks(heard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The argmax and the maximum over channels, which NumPy is slow at for many short rows."""
    loudest, power = np.zeros(heard.shape[:2], np.int64), np.zeros(heard.shape[:2], F32)
    for env in range(heard.shape[0]):
        for j in range(heard.shape[1]):
            best, most = 0, F32(0)
            for channel in range(heard.shape[2]):
                best, most = (
                    (channel if heard[env, j, channel] > most else best),
                    max(heard[env, j, channel], most),
                )
            loudest[env, j], power[env, j] = best, most
    return loudest, power


class Markov(Jammer):
    """Each jammer follows the task's transition matrix, independently of the others."""

    def __init__(self, scenario: Scenario, plan: JammerPlan, envs: int, rng: np.random.Generator) -> None:
        super().__init__(scenario, plan, envs, rng)
        self.matrix = transition_matrix(scenario, plan.pattern_seed)
        # Row r's cumulative sums lie in (r, r + 1], so one search serves every row.
        self._edges = (self.matrix.cumsum(axis=1).clip(max=1) + np.arange(scenario.channels)[:, None]).ravel()

    def hop(self, world: Simulator) -> np.ndarray:
        draws = self.channels + self.rng.random(self.channels.shape)
        return self._edges.searchsorted(draws, side="right")  # like any hop, taken modulo the band


def transition_matrix(scenario: Scenario, seed: int) -> np.ndarray:
    settings, channels = scenario.groups[0][0], scenario.channels
    matrix = np.random.default_rng(seed).random((channels, channels))
    if settings.matrix is not None:
        matrix = np.array(settings.matrix)
    elif settings.successors is not None:
        successors = matrix.argsort(axis=1)[:, : len(settings.successors)]
        matrix = np.zeros_like(matrix)
        np.put_along_axis(matrix, successors, settings.successors, axis=1)
    return matrix / matrix.sum(axis=1, keepdims=True)


class Sweep(Jammer):
    """Moves by the task's step at each hop, wrapping round."""

    def hop(self, world: Simulator) -> np.ndarray:
        return self.channels + self.plan.step


class Comb(Jammer):
    """Stays on `width` channels that are spread evenly over the band."""

    def footprint(self) -> np.ndarray:
        channels, width = self.scenario.channels, self.settings.width
        return np.isin(np.arange(channels), np.arange(width) * channels // width)


class Barrage(Jammer):
    """Spreads the power of `width` channels over the whole band."""

    def footprint(self) -> np.ndarray:
        return np.full(self.scenario.channels, self.settings.width / self.scenario.channels)


class Reactive(Jammer):
    """Silent until it detects a transmission. In that slot it strikes the channel that it hears loudest."""

    follows_slots = True
    active: np.ndarray

    def __init__(self, scenario: Scenario, plan: JammerPlan, envs: int, rng: np.random.Generator) -> None:
        super().__init__(scenario, plan, envs, rng)
        self.active, self._struck_in = np.zeros(self.channels.shape, bool), np.zeros_like(self.channels)

    def hop(self, world: Simulator) -> np.ndarray:
        loudest, power = _peaks(self.heard(world))
        detected = power >= from_db(self.settings.detection_db)
        self.active, self._struck_in[detected] = self.active | detected, world.slot
        return np.where(detected, loudest, self.channels)

    def end_strikes(self, slot: int) -> bool:
        """End those that began in `slot` or before, and say whether there were any."""
        ending = self.active & (self._struck_in <= slot)
        self.active = self.active ^ ending
        return bool(ending.any())


class Follower(Jammer):
    """Hops to the channel that a random pair used `delay_slots` ago, and stays put if that pair was idle."""

    def hop(self, world: Simulator) -> np.ndarray:
        followed = self.rng.integers(self.scenario.pairs, size=self.channels.shape)
        used = world.history[max(len(world.history) - 1 - self.settings.delay_slots, 0)]
        channels = np.take_along_axis(used, followed, axis=1)
        return np.where(channels < self.scenario.channels, channels, self.channels)


class Bandit(Jammer):
    """Learns which channel catches the most transmissions, from its own hops alone: ε-greedy, forgetful."""

    EXPLORATION, LEARNING_RATE = 0.1, 0.3

    def __init__(self, scenario: Scenario, plan: JammerPlan, envs: int, rng: np.random.Generator) -> None:
        super().__init__(scenario, plan, envs, rng)
        self.values = rng.random((envs, scenario.jammers, scenario.channels)) * 1e-3

    def hop(self, world: Simulator) -> np.ndarray:
        offsets = (world.history[-1][:, None] - self.channels[..., None]) % self.scenario.channels
        caught = (offsets < self.settings.width) & (world.history[-1][:, None] < self.scenario.channels)
        tried = (*np.indices(self.channels.shape), self.channels)
        self.values[tried] += self.LEARNING_RATE * (caught.sum(axis=2) - self.values[tried])
        anywhere = self.rng.integers(self.scenario.channels, size=self.channels.shape)
        return np.where(
            self.rng.random(self.channels.shape) < self.EXPLORATION, anywhere, self.values.argmax(axis=2)
        )


BUILT_IN = {
    kind.__name__.lower(): kind for kind in (Markov, Sweep, Comb, Barrage, Reactive, Follower, Bandit)
}


def behaviour_class(name: str) -> type[Jammer]:
    return named_class(name, BUILT_IN, Jammer, "scenario.jammer.behaviour")
