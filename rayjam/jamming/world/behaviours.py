"""How jammers choose channels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.parts import named_class
from rayjam.jamming.tasks import JammerPlan

if TYPE_CHECKING:
    from rayjam.jamming.world.simulator import Simulator


class Jammer:
    """All jammers of a batch of environments. Subclass it, and override `hop`, for a behaviour of your own.

    `self.channels` (environments, jammers) holds each jammer's first channel.
    """

    follows_slots = False
    """Hop once in every slot, `reaction_s` into the transmission, in place of once every `dwell_s`."""

    def __init__(self, scenario: Scenario, plan: JammerPlan, envs: int, rng: np.random.Generator) -> None:
        self.scenario, self.plan, self.rng = scenario, plan, rng
        self.channels = rng.integers(scenario.channels, size=(envs, scenario.jammers))

    def hop(self, world: Simulator) -> np.ndarray:
        """The next first channels. `world.history[-1]` holds the pairs' actions in the current slot."""
        return self.channels

    def footprint(self) -> np.ndarray:
        """(channels,): the share of `power_dbm` on each channel, when the first channel is 0."""
        return np.arange(self.scenario.channels) < self.scenario.jammer.width


class Markov(Jammer):
    """Each jammer follows the task's transition matrix, independently of the others."""

    def __init__(self, scenario: Scenario, plan: JammerPlan, envs: int, rng: np.random.Generator) -> None:
        super().__init__(scenario, plan, envs, rng)
        self.matrix = transition_matrix(scenario, plan.pattern_seed)
        # Row r's cumulative sums lie in (r, r + 1], so one search serves every row.
        self._edges = (self.matrix.cumsum(axis=1).clip(max=1) + np.arange(scenario.channels)[:, None]).ravel()

    def hop(self, world: Simulator) -> np.ndarray:
        draws = self.channels + self.rng.random(self.channels.shape)
        return self._edges.searchsorted(draws, side="right") % self.scenario.channels


def transition_matrix(scenario: Scenario, seed: int) -> np.ndarray:
    settings, channels = scenario.jammer, scenario.channels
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
        channels, width = self.scenario.channels, self.scenario.jammer.width
        return np.isin(np.arange(channels), np.arange(width) * channels // width)


class Barrage(Jammer):
    """Spreads the power of `width` channels over the whole band."""

    def footprint(self) -> np.ndarray:
        return np.full(self.scenario.channels, self.scenario.jammer.width / self.scenario.channels)


class Reactive(Jammer):
    """Strikes, in every slot, the channel that it hears loudest in that slot."""

    follows_slots = True

    def hop(self, world: Simulator) -> np.ndarray:
        (envs, jammers), bins = self.channels.shape, self.scenario.channels + 1
        places = np.arange(envs * jammers).reshape(envs, jammers, 1) * bins + world.history[-1][:, None]
        heard = np.bincount(places.ravel(), world.jammer_gains(world.tx).ravel(), envs * jammers * bins)
        heard = heard.reshape(envs, jammers, bins)[..., :-1]
        return np.where(heard.any(axis=2), heard.argmax(axis=2), self.channels)


class Follower(Jammer):
    """Hops to the channel that a random pair used `delay_slots` ago, and stays put if that pair was idle."""

    def hop(self, world: Simulator) -> np.ndarray:
        followed = self.rng.integers(self.scenario.pairs, size=self.channels.shape)
        channels = np.take_along_axis(world.history[0], followed, axis=1)
        return np.where(channels < self.scenario.channels, channels, self.channels)


class Bandit(Jammer):
    """Learns which channel catches the most transmissions, from its own hops alone: ε-greedy, forgetful."""

    EXPLORATION, LEARNING_RATE = 0.1, 0.3

    def __init__(self, scenario: Scenario, plan: JammerPlan, envs: int, rng: np.random.Generator) -> None:
        super().__init__(scenario, plan, envs, rng)
        self.values = rng.random((envs, scenario.jammers, scenario.channels)) * 1e-3

    def hop(self, world: Simulator) -> np.ndarray:
        offsets = (world.history[-1][:, None] - self.channels[..., None]) % self.scenario.channels
        caught = (offsets < self.scenario.jammer.width) & (
            world.history[-1][:, None] < self.scenario.channels
        )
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
