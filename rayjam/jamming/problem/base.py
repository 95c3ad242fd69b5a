"""The tasks, scores and baselines that every anti-jamming learner shares."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from rayjam.config import Domain, Space
from rayjam.config.jamming import JammingConfig, vary
from rayjam.config.run import STOCK_PPO
from rayjam.config.scenario import Scenario
from rayjam.jamming.baselines import rule_class
from rayjam.jamming.baselines.tuning import tuned_settings
from rayjam.jamming.metrics import energy_nj_per_bit, score_episode
from rayjam.jamming.survey import survey
from rayjam.jamming.world.behaviours import behaviour_class
from rayjam.jamming.world.simulator import Decide, Simulator
from rayjam.meta import Problem, Scores, Split, Task, Weights, derive_seed

if TYPE_CHECKING:
    from gymnasium import spaces


class JammingProblem(Problem[JammingConfig]):
    """A task is a `split` and an `index`, which fix its jammers, and in training values from `mix`."""

    config_type = JammingConfig
    objective = "success_rate"
    headline = ("success_rate", "fair_success", "fifth_percentile", "starved_share")
    also_shown = ("energy_nj_per_bit", "p95_outage_slots")
    grouped_by = "behaviour"

    def check(self) -> None:
        check_scenario(self.config.scenario)
        self.baselines()

    def prepare(self, splits: Sequence[Split]) -> None:
        if "train" in splits:
            self.config.check_mix()

    def summarise(self, scores: Sequence[Scores]) -> Mapping[str, float]:
        """Energy for a bit is all the energy over all the bits, or one bad episode would swamp the mean."""
        means = super().summarise(scores)
        return {**means, "energy_nj_per_bit": energy_nj_per_bit(means, self.config.scenario)}

    def task_space(self) -> Space:
        return {"index": Domain(randint=(0, self.config.tasks.train))} | self.config.mix

    def tasks(self, split: Split) -> list[Task]:
        count = getattr(self.config.tasks, split)
        return [{"name": f"{split}-{index}", "split": split, "index": index} for index in range(count)]

    def task_features(self, task: Task, seed: int) -> np.ndarray:
        return survey(self._world(task, derive_seed(seed, "survey")))

    def score(self, weights: Weights, task: Task, seed: int) -> Scores:
        with torch.inference_mode():
            return score_episode(*self.episode(weights, task, seed))

    def baselines(self) -> Sequence[str]:
        scenario = self.config.scenario
        return [
            name for name in self.config.baselines if name == STOCK_PPO or rule_class(name).fits(scenario)
        ]

    def score_baseline(self, name: str, task: Task, seed: int) -> Scores:
        scenario = self._scenario(task)
        settings = tuned_settings(name, scenario, self.config.tasks.validation)
        rng = np.random.default_rng(derive_seed(seed, "actions"))
        scores = score_episode(*rule_class(name).episode(scenario, settings, seed, place_of(task), rng))
        scores.settings = settings
        return scores

    @abstractmethod
    def episode(self, weights: Weights, task: Task, seed: int) -> tuple[Simulator, Decide]:
        """The world that `score` runs, and the function that gives each slot's decisions."""

    def draw(self, weights: Weights, task: Task, seed: int, folder: Path) -> list[Path]:
        from rayjam.jamming.plots import draw_episode

        with torch.inference_mode():
            return draw_episode(*self.episode(weights, task, seed), folder)

    def spaces(self) -> tuple[spaces.Space, spaces.Space]:
        env = self.environment({}, self.tasks("train")[0], 0)
        return env.observation_space("pair_0"), env.action_space("pair_0")

    def _scenario(self, task: Task) -> Scenario:
        drawn = {key: task[key] for key in self.config.mix if key in task}
        return vary(self.config.scenario, drawn) if drawn else self.config.scenario

    def _world(self, task: Task, seed: int, **senses: Any) -> Simulator:
        return Simulator(self._scenario(task), seed, place_of(task), **senses)


def check_scenario(scenario: Scenario) -> None:
    """Raise InputError for a behaviour that cannot be imported, or a recording that cannot be replayed."""
    for group, _ in scenario.groups:
        for name in group.behaviour:
            behaviour_class(name)
    if scenario.spectrum.file or scenario.flights.files:
        Simulator(scenario, 0)


def place_of(task: Task) -> tuple[str, int]:
    return task.get("split", "train"), int(task["index"])
