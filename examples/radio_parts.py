"""Rules and jammers of your own.

PYTHONPATH=. rayjam evaluate examples.radio_parts:Dodge scenario=field
PYTHONPATH=. rayjam evaluate fhss scenario=field scenario.jammer.0.behaviour=examples.radio_parts:Chirp
"""

import numpy as np

from rayjam.jamming import Jammer, Rule


class Dodge(Rule):
    """After two failures, hop to the quietest unflagged channel, trusting an old reading less."""

    senses_energy = True

    def act(self):
        world, sensor = self.world, self.world.sensor
        if world.slot == 0:
            return self.anywhere()
        cost_db = sensor.energy_db + 100 * sensor.jammed + np.minimum(sensor.age, 10)
        best = (cost_db + self.rng.random(cost_db.shape)).argmin(axis=2)
        return np.where((self.count_failures() >= 2) & self.chance(0.5), best, world.actions)

    def power_levels(self):
        """The lowest level for a strong link, and full power for the rest."""
        levels_dbm = self.world.scenario.levels_dbm
        return np.where(self.world.link_margin_db > 40, np.argmin(levels_dbm), np.argmax(levels_dbm))


class WestToEast(Rule):
    """A controller that deals the channels out by position, so that pairs who share one are far apart."""

    centralised = True

    def act(self):
        return self.world.tx[0].argsort(axis=1).argsort(axis=1) % self.channels


class Chirp(Jammer):
    """Sweeps by the task's step, with its power falling off over `width` channels."""

    def hop(self, world):
        return self.channels + self.plan.step

    def footprint(self):
        return np.maximum(1 - np.arange(self.scenario.channels) / self.settings.width, 0)


class Ambush(Jammer):
    """Strikes the faintest channel that it detects in a slot, and is silent if there is none."""

    follows_slots = True

    def hop(self, world):
        heard = self.heard(world)
        detected = heard > 10 ** (self.settings.detection_db / 10)
        self.active = detected.any(axis=2)
        return np.where(detected, heard, np.inf).argmin(axis=2)
