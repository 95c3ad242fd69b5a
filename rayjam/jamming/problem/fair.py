"""The anti-jamming problem for `uav-fair`, whose training tasks span whole ranges of worlds."""

from __future__ import annotations

from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from rayjam.config.jamming import SIMPLE_RULES
from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.agents.fair import network
from rayjam.jamming.agents.fair.learner import TeamPPO, Worlds
from rayjam.jamming.agents.fair.rollout import Chooser, Episode
from rayjam.jamming.agents.fair.swarm import Swarm
from rayjam.jamming.agents.forecast import check_size
from rayjam.jamming.baselines import rule_class
from rayjam.jamming.metrics import score_episode
from rayjam.jamming.problem.base import JammingProblem, place_of
from rayjam.jamming.tasks import pair_names
from rayjam.jamming.world.simulator import Decide, Simulator
from rayjam.jamming.worlds import World, training_world
from rayjam.meta import Learner, OutsidePolicy, Role, Scores, Split, Task, Weights, derive_seed
from rayjam.meta.weights import to_arrays

if TYPE_CHECKING:
    from pettingzoo import ParallelEnv

MAX_REMEMBERED, MAX_LEARNING_PAIRS = 4_000_000, 500
WIDEST_DRAWN = 128
EPISODE_SLOTS, FIRST_EPISODE_SLOTS = (300, 900), (60, 600)
"""In learning. A task's first episodes end at scattered times, so that a batch holds episodes of all ages."""
VALIDATION_SLOTS = 1000


class FairProblem(JammingProblem):
    """A training task is a draw of worlds and jammers. A held-out task is one set of jammers."""

    objective = "fair_success"

    @cached_property
    def learner(self) -> Learner:
        return TeamPPO(self)

    def tasks(self, split: Split) -> list[Task]:
        tasks = super().tasks(split)
        if split != "validation" or self.config.fair.scenario_share:
            return tasks
        return [task | {"world": derive_seed("validation world", task["index"])} for task in tasks]

    def initial_weights(self, seed: int) -> Weights:
        scenario = self.config.scenario
        if scenario.pairs * scenario.channels > MAX_REMEMBERED:
            raise InputError(
                f"scenario.pairs × scenario.channels is past uav-fair's limit of {MAX_REMEMBERED:,}"
            )
        if self.config.agent.forecast:
            check_size(1 if scenario.sensing.is_exact else scenario.pairs, scenario.channels)
        return network.initial_weights(self.config.agent.hidden, torch.Generator().manual_seed(seed))

    def stream(self, task: Task, seed: int, role: Role) -> Worlds:
        agent, settings, started = self.config.agent, self.config.fair, count()
        rng, own = np.random.default_rng(derive_seed(seed, role)), self._setting(task)
        is_drawn, worlds = "split" not in task, settings.worlds
        if settings.scenario_share or not is_drawn:  # fewer of a large world keep time and memory as they are
            size = min(own.scenario.pairs, MAX_LEARNING_PAIRS) / settings.radios
            worlds = max(round(worlds / max(size, 1) / max(own.scenario.channels / WIDEST_DRAWN, 1) ** 2), 1)

        def new_episode() -> Episode:
            is_own = not is_drawn or rng.random() < settings.scenario_share
            scenario, price = own if is_own else training_world(int(rng.integers(2**63)))
            slots = int(rng.integers(*(FIRST_EPISODE_SLOTS if next(started) < worlds else EPISODE_SLOTS)))
            scenario = scenario.cropped(MAX_LEARNING_PAIRS).shortened(slots)
            place = ("train", int(rng.integers(self.config.tasks.train))) if is_drawn else place_of(task)
            envs = (
                max(round(settings.radios / scenario.pairs), 1)
                if scenario.channels <= 4 * WIDEST_DRAWN
                else 1
            )
            world = Simulator(scenario, int(rng.integers(2**63)), place, envs, senses_energy=True)
            return Episode(world, agent, price, rng)

        # One gradient stands for the whole task under the other roles, so their batch is whole episodes.
        return Worlds(
            self, new_episode, worlds, agent.rollout_slots if role == "online" else EPISODE_SLOTS[1], rng
        )

    def action_values(self, weights: Weights, observations: Any) -> Tensor:
        return torch.from_numpy(
            network.logits({name: part.numpy() for name, part in weights.items()}, observations)
        )

    def episode(self, weights: Weights, task: Task, seed: int) -> tuple[Simulator, Decide]:
        scenario, price = self._setting(task)
        world = Simulator(scenario, seed, place_of(task), senses_energy=True)
        rng, arrays = np.random.default_rng(derive_seed(seed, "actions")), to_arrays(weights)
        swarm, choose = Swarm(world.readings, self.config.agent, price, rng), Chooser(world, rng)

        def decide() -> tuple[np.ndarray, np.ndarray | None]:
            inputs, options = swarm.observe()
            return choose(network.logits(arrays, inputs), options)

        return world, decide

    def best_rule(self, task: Task, seed: int) -> float | None:
        scenario = self._scenario(task)
        names = [
            name for name in SIMPLE_RULES if name in self.config.baselines and rule_class(name).fits(scenario)
        ]
        return max(
            (self.score_baseline(name, task, seed).metrics[self.objective] for name in names), default=None
        )

    def environment(self, weights: Weights, task: Task, seed: int) -> ParallelEnv:
        from rayjam.jamming.agents.fair.view import OptionsEnv

        return OptionsEnv(self._setting(task), self.config.agent, place_of(task), seed)

    def score_outside(self, policy: OutsidePolicy, task: Task, seed: int) -> Scores:
        from rayjam.jamming.agents.fair.view import OptionsView

        scenario, price = self._setting(task)
        world, names = Simulator(scenario, seed, place_of(task), senses_energy=True), pair_names(scenario)
        view = OptionsView(world.readings, self.config.agent, price, seed)
        return score_episode(world, lambda: world.spec.split(view.choices(policy(names, view())[None])))

    def action_logits(self, weights: Weights, observations: Tensor) -> Tensor:
        """An action is an option, plus the options × a power option if the radio has several levels."""
        by_option, by_power = network.logits(weights, observations).split(
            [network.CHOICES, network.POWERS], 1
        )
        if len(self.config.scenario.radio.levels_dbm) == 1:
            return by_option
        return (by_power[:, :, None] + by_option[:, None]).flatten(1)

    def export(self, weights: Weights, path: Path) -> list[Path]:
        from rayjam.jamming.agents.fair.export import export_radio

        return export_radio(weights, self._setting({}), self.config.agent, path)

    def _scenario(self, task: Task) -> Scenario:
        return self._setting(task).scenario

    def _setting(self, task: Task) -> World:
        if "world" in task:
            scenario, price = training_world(task["world"])
            return World(scenario.shortened(VALIDATION_SLOTS), price)
        scenario = super()._scenario(task)
        return World(scenario, self.config.agent.transmit_cost * (len(scenario.radio.levels_dbm) > 1))
