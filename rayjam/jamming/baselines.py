"""Rules that need no training. All but `central` read only what a pair's own radio knows."""

import numpy as np

from rayjam.config.jamming import MAX_MODELLED_PAIRS
from rayjam.errors import InputError
from rayjam.jamming.agents.rewards import STARTING_SUCCESS, fair_weights
from rayjam.jamming.parts import named_class
from rayjam.jamming.world.expectation import Expectation
from rayjam.jamming.world.jammers import WHOLE_SLOT
from rayjam.jamming.world.simulator import Simulator


class Rule:
    """One episode's policy for all pairs. Subclass it, and override `act`, for a policy of your own."""

    senses_energy = False
    """Set it to have `world.sensor.energy_db` filled in."""

    def __init__(self, world: Simulator, rng: np.random.Generator) -> None:
        self.world, self.settings, self.rng = world, world.scenario.rules, rng
        self.shape, self.channels = world.actions.shape, world.scenario.channels
        self.failures = np.zeros(self.shape, np.int64)

    def act(self) -> np.ndarray:
        """(environments, pairs): a channel each, or `self.channels` to stay idle."""
        raise NotImplementedError

    def anywhere(self) -> np.ndarray:
        return self.rng.integers(self.channels, size=self.shape)

    def chance(self, probability: float) -> np.ndarray:
        return self.rng.random(self.shape) < probability

    def count_failures(self) -> np.ndarray:
        """The failures in a row so far."""
        self.failures = np.where(self.world.ack, 0, self.failures + 1)
        return self.failures


class Random(Rule):
    def act(self) -> np.ndarray:
        return self.anywhere()


class Fixed(Rule):
    """Pair n on channel n mod M."""

    def act(self) -> np.ndarray:
        return np.broadcast_to(np.arange(self.shape[1]) % self.channels, self.shape)


class Sacrifice(Rule):
    """Pair n on channel min(n, M - 1): a high mean, won by starving the pairs on the last channel."""

    def act(self) -> np.ndarray:
        return np.broadcast_to(np.arange(self.shape[1]).clip(max=self.channels - 1), self.shape)


class Stay(Rule):
    """After some failures in a row, hop at random until a slot gets through."""

    def act(self) -> np.ndarray:
        hop = (self.count_failures() >= self.settings.stay_failures) | (self.world.slot == 0)
        return np.where(hop, self.anywhere(), self.world.actions)


class Quietest(Rule):
    """After some failures in a row, with some chance, hop to the least sensed energy."""

    senses_energy = True
    TIE_DB, JAMMED_DB = 0.1, 100

    def act(self) -> np.ndarray:
        world, settings = self.world, self.settings
        if world.slot == 0:
            return self.anywhere()
        jammed = np.broadcast_to(world.sensor.jammed, (*self.shape, self.channels))
        hop = self.count_failures() >= settings.quietest_failures
        if settings.quietest_flees:
            hop |= np.take_along_axis(jammed, world.actions[..., None], axis=2)[..., 0]
        hop &= self.chance(settings.quietest_chance)
        energy = np.asarray(world.sensor.energy_db)[hop] + self.JAMMED_DB * jammed[hop]
        actions = world.actions.copy()
        actions[hop] = (energy + self.TIE_DB * self.rng.random(energy.shape)).argmin(axis=1)
        self.failures[hop] = 0
        return actions


class Listen(Rule):
    """Wait until a channel is free, take it with some chance, and release it after a while.

    A pair that fails before it has ever had the channel to itself backs off, with a chance of one half.
    """

    senses_energy = True

    def __init__(self, world: Simulator, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        # Staggered, or everyone would release at once.
        self._slots_left = rng.integers(1, self.settings.listen_hold + 1, size=self.shape)
        self._settled = np.zeros(self.shape, bool)

    def act(self) -> np.ndarray:
        world, settings = self.world, self.settings
        if world.slot == 0:
            return self.anywhere()
        free = (np.asarray(world.sensor.energy_db) < settings.listen_free_db) & ~world.sensor.jammed
        on = world.actions < self.channels
        alone = np.take_along_axis(free, world.actions.clip(max=self.channels - 1)[..., None], axis=2)[..., 0]
        self._settled = on & (self._settled | (alone & world.ack))
        self._slots_left -= on
        expired = self._slots_left <= 0
        self._slots_left[expired] = settings.listen_hold
        leave = expired | (~self._settled & ~world.ack & self.chance(0.5))
        # The more channels are free, the less likely two takers are to meet.
        take = ~on & (self.rng.random(self.shape) < settings.listen_chance * free.sum(axis=2))
        actions = np.where(leave, self.channels, world.actions)
        actions[take] = (free[take] * (1 + self.rng.random(free[take].shape))).argmax(axis=1)
        return actions


class Bandit(Rule):
    """Each pair keeps a discounted mean of its success on each channel, and takes the best unjammed one.

    Old results fade toward a prior. Pairs break ties by a fixed random preference.
    """

    def __init__(self, world: Simulator, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        self._prior = (self.settings.bandit_prior + 0.01 * rng.random((*self.shape, self.channels))).astype(
            np.float32
        )
        self._wins, self._tries = np.zeros_like(self._prior), np.zeros_like(self._prior)
        self._pairs = tuple(np.indices(self.shape))

    def act(self) -> np.ndarray:
        world = self.world
        if world.slot:
            self._wins *= self.settings.bandit_memory
            self._tries *= self.settings.bandit_memory
            tried = (*self._pairs, world.actions)
            self._wins[tried] += world.delivered
            self._tries[tried] += 1
            if world.slot % 64 == 0:  # before they decay into slow subnormal numbers
                self._wins[self._wins < 1e-6] = self._tries[self._tries < 1e-6] = 0
        weight = np.float32(self.settings.bandit_prior_slots)
        values = (self._wins + weight * self._prior) / (self._tries + weight)
        return (values - world.sensor.jammed if self.settings.bandit_flees else values).argmax(axis=2)


class Central(Rule):
    """A controller that knows every position and the jammers' last channels: a reference, not a bound.

    In each slot it makes one sweep of coordinate ascent, from the last assignment, on the expected
    successes weighted by (running success + 0.05)^-4.
    """

    FAIRNESS, MEMORY = 4, 0.99

    def __init__(self, world: Simulator, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        if self.shape[1] > MAX_MODELLED_PAIRS:
            raise InputError(f"scenario.pairs: `central` has a limit of {MAX_MODELLED_PAIRS:,} pairs")
        self._running_success = np.full(self.shape, STARTING_SUCCESS, np.float32)

    def act(self) -> np.ndarray:
        world = self.world
        self._running_success += (1 - self.MEMORY) * (world.delivered - self._running_success)
        expectation = Expectation(world, world.jammers.cover[None], WHOLE_SLOT, world.tuned)
        return expectation.improved(world.actions, fair_weights(self._running_success, self.FAIRNESS))


BUILT_IN = {
    kind.__name__.lower(): kind
    for kind in (Random, Fixed, Sacrifice, Stay, Quietest, Listen, Bandit, Central)
}


def rule_class(name: str) -> type[Rule]:
    return named_class(name, BUILT_IN, Rule)
