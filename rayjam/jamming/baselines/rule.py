"""What a rule provides, and what it is handed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.config.scenario_changes import named
from rayjam.jamming.metrics import fair_success
from rayjam.jamming.world.readings import RadioSpec
from rayjam.jamming.world.simulator import Decide, Simulator

POWER_PRICE = 0.01
"""With several power levels, a baseline gives up this much success to save all of full power."""


def merit(rates: np.ndarray, sent_mw: np.ndarray, spec: RadioSpec) -> float:
    """What a baseline is tuned for: `fair_success`, less the price of its mean power if it has a choice."""
    price = POWER_PRICE * (len(spec.levels_dbm) > 1)
    return fair_success(rates) - float(price * sent_mw.mean() / spec.levels_mw.max())


class Rule:
    """One episode's policy for all pairs. Subclass it, and override `act`, for a policy of your own.

    `self.world` holds the radios' `Readings`, which the simulator renews in each slot.
    """

    senses_energy = False
    """Set it to have `world.sensor.energy_db` filled in."""
    centralised = False
    """Set it to have the whole `Simulator` as `self.world`."""

    def __init__(self, world: Any, rng: np.random.Generator) -> None:
        self.world: Any = world.readings if isinstance(world, Simulator) and not self.centralised else world
        given = world.scenario.rules  # for what nobody has tuned, `paper`'s values stand in
        self.settings: Any = given.model_copy(
            update={key: named("paper")["rules"][key] for key, value in given if value is None}
        )
        self.rng, self.shape, self.channels = rng, world.actions.shape, world.scenario.channels
        self.failures = np.zeros(self.shape, np.int64)

    @classmethod
    def fits(cls, scenario: Scenario) -> bool:
        """Whether the scenario is within the rule's limits; if not, it is left out from beside a policy."""
        return True

    @classmethod
    def episode(
        cls,
        scenario: Scenario,
        settings: Mapping[str, Any],
        seed: int,
        task: tuple[str, int],
        rng: np.random.Generator,
        envs: int = 1,
    ) -> tuple[Simulator, Decide]:
        """A fresh world, and the decisions of this rule in it with `settings` in place of the scenario's."""
        scenario = scenario.model_copy(update={"rules": scenario.rules.model_copy(update=settings)})
        world = Simulator(scenario, seed, task, envs, senses_energy=cls.senses_energy)
        rule = cls(world if cls.centralised else world.readings, rng)
        return world, lambda: (rule.act(), rule.power_levels())

    def act(self) -> np.ndarray:
        """(environments, pairs): a channel each, or `self.channels` to stay idle."""
        raise NotImplementedError

    def power_levels(self) -> np.ndarray | None:
        """(environments, pairs): places in `radio.power_levels_dbm`, or None for full power.

        A pair takes the lowest level that leaves its link `rules.power_margin_db`.
        """
        if self.settings.power_margin_db is None:
            return None
        readings = self.world.readings if self.centralised else self.world
        backoffs_db = np.array(readings.scenario.backoffs_db)
        spare_db = np.maximum(readings.link_margin_db - self.settings.power_margin_db, 0)
        return np.where(backoffs_db <= spare_db[..., None], backoffs_db, -1).argmax(axis=2)

    def anywhere(self) -> np.ndarray:
        return self.rng.integers(self.channels, size=self.shape)

    def chance(self, probability: float) -> np.ndarray:
        return self.rng.random(self.shape) < probability

    def count_failures(self) -> np.ndarray:
        """The failures in a row so far."""
        self.failures = np.where(self.world.ack, 0, self.failures + 1)
        return self.failures
