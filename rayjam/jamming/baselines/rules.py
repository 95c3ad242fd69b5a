"""The simple decentralised rules."""

import numpy as np

from rayjam.jamming.baselines.rule import Rule
from rayjam.jamming.world.readings import Readings


class Random(Rule):
    def act(self) -> np.ndarray:
        return self.anywhere()


class Fixed(Rule):
    """Pair n on channel n mod M."""

    def act(self) -> np.ndarray:
        return np.broadcast_to(self.world.index % self.channels, self.shape)


class Sacrifice(Rule):
    """Pair n on channel min(n, M - 1): a high mean, won by starving the pairs on the last channel."""

    def act(self) -> np.ndarray:
        return np.broadcast_to(self.world.index.clip(max=self.channels - 1), self.shape)


class Fhss(Rule):
    """Orthogonal hopping sequences, from a key that all share: in each slot, a new permutation of the band.

    With more pairs than channels the permutation is of the pairs, so that all share a channel equally often.
    """

    def __init__(self, world: Readings, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        self._sequences = np.random.default_rng(rng.integers(2**63))

    def act(self) -> np.ndarray:
        places = self._sequences.permutation(max(self.world.scenario.pairs, self.channels))
        return np.broadcast_to(places[self.world.index] % self.channels, self.shape)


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

    def __init__(self, world: Readings, rng: np.random.Generator) -> None:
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

    def __init__(self, world: Readings, rng: np.random.Generator) -> None:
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
