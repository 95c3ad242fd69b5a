"""References that know every position. Neither is a bound, and no radio could run them."""

import numpy as np

from rayjam.config.jamming import MAX_MODELLED_PAIRS
from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.agents.rewards import STARTING_SUCCESS, fair_weights
from rayjam.jamming.baselines.rule import POWER_PRICE, Rule, merit
from rayjam.jamming.metrics import FAIRNESS_FLOOR
from rayjam.jamming.world.expectation import Expectation
from rayjam.jamming.world.simulator import Simulator


class Controller(Rule):
    """Assigns each pair a choice of channel and power level."""

    centralised = True
    choices: np.ndarray

    def __init__(self, world: Simulator, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        if not self.fits(world.scenario):
            raise InputError(
                f"scenario.pairs: `central` and `best-fixed` have a limit of {MAX_MODELLED_PAIRS:,} pairs"
            )

    @classmethod
    def fits(cls, scenario: Scenario) -> bool:
        return scenario.pairs <= MAX_MODELLED_PAIRS

    def act(self) -> np.ndarray:
        return self.world.spec.split(self.choices)[0]

    def power_levels(self) -> np.ndarray | None:
        return self.world.spec.split(self.choices)[1]

    def priced(self, expectation: Expectation) -> Expectation:
        """So that of two levels that do as well, the lower one wins."""
        spec = self.world.spec
        if len(spec.levels_dbm) == 1:
            return expectation
        kept = 1 - np.float32(POWER_PRICE) * spec.choice_powers_mw / spec.levels_mw.max()
        return expectation._replace(alone=expectation.alone * kept)


class Central(Controller):
    """One sweep of coordinate ascent a slot, from the last assignment and the emitters' last power.

    It climbs the expected successes, weighted by (running success + 0.05)^-4.
    """

    FAIRNESS, MEMORY = 4, 0.99

    def __init__(self, world: Simulator, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        self._running_success = np.full(self.shape, STARTING_SUCCESS, np.float32)
        # A capture may have no memory, and its last sweep then says less than its average.
        self._trend = _Trend() if world.scenario.spectrum.file else None

    def act(self) -> np.ndarray:
        world = self.world
        self._running_success += (1 - self.MEMORY) * (world.delivered - self._running_success)
        weights = fair_weights(self._running_success, self.FAIRNESS)
        expectation = Expectation.of(world, world.tuned, ahead=True)
        if self._trend:
            expectation = expectation._replace(alone=self._trend.forecast(expectation.alone))
        self.choices = self.priced(expectation).improved(world.choices, weights)
        return super().act()


class _Trend:
    """A forecast that keeps as much of the latest departure from the mean as has lasted so far: AR(1)."""

    LEAST_RATE = 0.005

    def __init__(self) -> None:
        self._slots, self._covariance, self._variance = 0, 0.0, 1e-9
        self._mean = self._departure = np.zeros(1, np.float32)

    def forecast(self, latest: np.ndarray) -> np.ndarray:
        self._slots += 1
        rate = max(1 / self._slots, self.LEAST_RATE)
        self._mean = self._mean + rate * (latest - self._mean)
        before, self._departure = self._departure, latest - self._mean
        self._covariance += rate * (float((before * self._departure).mean()) - self._covariance)
        self._variance += rate * (float(np.square(self._departure).mean()) + 1e-9 - self._variance)
        return self._mean + min(max(self._covariance / self._variance, 0), 1) * self._departure


class BestFixed(Controller):
    """The best assignment to keep for the whole episode that a search finds in hindsight, by `fair_success`.

    It watches the episode once under `fixed`, and climbs the closed form averaged over that time. A second
    replay confirms the result, since a jammer that listens answers each assignment in its own way.
    """

    SNAPSHOTS, SWEEPS = 250, 12

    def __init__(self, world: Simulator, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        in_turn = world.spec.choices(
            np.broadcast_to(world.readings.index % self.channels, self.shape), world.levels
        )
        self.choices = np.array(in_turn)
        average, before = self._watch()
        found = self._climb(self.priced(average))
        replay, slots = self._replay(), world.scenario.slots
        after = sum(replay.step(*world.spec.split(found)) / slots for _ in range(slots))
        is_better = self._merits(np.asarray(after), found) > self._merits(before, self.choices)
        self.choices[is_better] = found[is_better]

    def _merits(self, success: np.ndarray, choices: np.ndarray) -> np.ndarray:
        spec = self.world.spec
        return np.array(
            [
                merit(rates, spec.choice_powers_mw[own], spec)
                for rates, own in zip(success, choices, strict=True)
            ]
        )

    def _replay(self) -> Simulator:
        return Simulator(self.world.scenario, self.world.seed, self.world.task, self.shape[0])

    def _watch(self) -> tuple[Expectation, np.ndarray]:
        """The time average of the closed form's factors, and each pair's success."""
        replay, slots = self._replay(), self.world.scenario.slots
        # Drawn, because evenly spaced moments could keep time with a jammer.
        moments = set(self.rng.permutation(slots)[: self.SNAPSHOTS].tolist())
        survival, alone, success = (np.zeros(1, np.float32) for _ in range(3))
        for slot in range(slots):
            replay.transmit(*replay.spec.split(self.choices))
            success = success + replay.delivered / slots
            if slot in moments:
                now = Expectation.of(replay, None)
                survival, alone = survival + 1 / (1 + now.harm), alone + now.alone
            replay.advance()
        harm = np.maximum(len(moments) / survival - 1, 0)
        return now._replace(harm=harm, alone=alone / len(moments)), success

    def _climb(self, average: Expectation) -> np.ndarray:
        """The slope of Σ log(success + floor) gives each pair's weight."""
        choices, best = self.choices, self.choices.copy()
        best_merit = np.full(len(best), -np.inf)
        for _ in range(self.SWEEPS):
            success = np.take_along_axis(average.own(choices), choices[..., None], axis=2)[..., 0]
            merits = self._merits(success, choices)
            best[merits > best_merit], best_merit = (
                choices[merits > best_merit],
                np.maximum(merits, best_merit),
            )
            choices = average.improved(choices, 1 / (success + np.float32(FAIRNESS_FLOOR)))
        return best
