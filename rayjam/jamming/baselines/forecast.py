"""The shared policy's memory and hop forecast, with a plain formula in place of its network."""

import numpy as np
import torch

from rayjam.config.scenario import Scenario
from rayjam.jamming.agents.features import NEPERS_PER_DB
from rayjam.jamming.agents.memory import Recaller, as_tensors
from rayjam.jamming.baselines.rule import Rule
from rayjam.jamming.world.readings import Readings


class Forecast(Rule):
    """A channel is worth its quietness, less `risk` × its forecast jamming, plus `stay` if it is the own one.

    Quietness is the chance that a link at full range survives the channel's average energy. A pair takes
    the best channel with some chance, and at once when its own is at risk.
    """

    senses_energy = True
    SUCCESS_MEMORY, TIE, AT_RISK = 0.99, 0.01, 0.3
    MOST_RATES = 15_000_000
    """Past this, radios that each keep a forecast would slow down every report."""

    def __init__(self, world: Readings, rng: np.random.Generator) -> None:
        super().__init__(world, rng)
        recaller = Recaller(self.world.scenario, self.SUCCESS_MEMORY, self.settings.forecast_in_step)
        self._recall = recaller.follow(self.shape)

    @classmethod
    def fits(cls, scenario: Scenario) -> bool:
        return 2 * scenario.pairs * scenario.channels**2 <= cls.MOST_RATES

    def act(self) -> np.ndarray:
        world, settings = self.world, self.settings
        with torch.inference_mode():
            known, _, _, outlook = self._recall(as_tensors(world, mean_action=False))
            quietness = (NEPERS_PER_DB * (world.scenario.range_margin_db - known[4])).sigmoid().numpy()
        if world.slot == 0:
            return self.anywhere()
        mine, risk = known[1].numpy(), outlook.risk[0].numpy()
        values = quietness - settings.forecast_risk * risk + settings.forecast_stay * mine
        moves = self.chance(settings.forecast_chance) | ((mine * risk).sum(axis=2) > self.AT_RISK)
        best = (values + self.TIE * self.rng.random(values.shape, np.float32)).argmax(axis=2)
        return np.where(moves, best, mine.argmax(axis=2))
