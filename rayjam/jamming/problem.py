"""Anti-jamming channel selection as a task family."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from rayjam.config import Domain, Space, import_object, override
from rayjam.config.jamming import JammingConfig, vary
from rayjam.config.run import STOCK_PPO
from rayjam.config.scenario import Scenario
from rayjam.jamming.agents.network import Network, boltzmann_logits
from rayjam.jamming.agents.per_pair import PerPairNetwork
from rayjam.jamming.agents.rollout import Explorer, JammingBatch, Slots, boltzmann_actions
from rayjam.jamming.agents.shared import SharedNetwork
from rayjam.jamming.baselines import rule_class
from rayjam.jamming.baselines.tuning import tuned_settings
from rayjam.jamming.metrics import energy_nj_per_bit, score_episode
from rayjam.jamming.parts import named_class
from rayjam.jamming.survey import survey
from rayjam.jamming.tasks import pair_names
from rayjam.jamming.world.behaviours import behaviour_class
from rayjam.jamming.world.readings import Readings
from rayjam.jamming.world.simulator import Decide, Simulator
from rayjam.meta import Batch, OutsidePolicy, Problem, Role, Scores, Split, Task, Weights, derive_seed
from rayjam.meta.rollout import start_rollout

if TYPE_CHECKING:
    from gymnasium import spaces
    from pettingzoo import ParallelEnv

NETWORKS = {"per-pair": PerPairNetwork, "shared": SharedNetwork}


class JammingProblem(Problem[JammingConfig]):
    """A task is a `split` and an `index`, which fix its jammers, and in training values from `mix`."""

    config_type = JammingConfig
    objective = "success_rate"
    headline = ("success_rate", "fair_success", "fifth_percentile", "starved_share")
    also_shown = ("energy_nj_per_bit", "p95_outage_slots")
    grouped_by = "behaviour"

    @cached_property
    def network(self) -> Network:
        kind = named_class(self.config.agent.network, NETWORKS, Network, "agent.network")
        return kind(self.config)

    @cached_property
    def _learning_network(self) -> Network:
        agent = self.config.agent
        memory = (
            agent.success_memory if agent.learning_success_memory is None else agent.learning_success_memory
        )
        return type(self.network)(override(self.config, {"agent.success_memory": memory, "agent.inertia": 0}))

    def check(self) -> None:
        check_scenario(self.config.scenario)
        self.baselines()
        if ":" in self.config.agent.reward:
            import_object(self.config.agent.reward)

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

    def initial_weights(self, seed: int) -> Weights:
        self.network.check()
        return self.network.initial_weights(torch.Generator().manual_seed(seed))

    def stream(self, task: Task, seed: int, role: Role) -> Slots:
        agent = self.config.agent
        envs, slots = (1, 1) if role == "online" else (agent.environments, agent.rollout_slots)
        scenario = self.network.learning_scenario(self._scenario(task))

        def new_world(seed: int) -> Simulator:
            # Rollouts are short, and would else never meet a jammer that starts late.
            return Simulator(scenario.begun_at(seed / 2**63), seed, _place(task), envs, **self._senses)

        network, rng = self._learning_network, np.random.default_rng(derive_seed(seed, role))
        return Slots(
            start_rollout(self, JammingBatch(network, new_world, rng), Explorer(network, rng)), slots
        )

    def action_values(self, weights: Weights, observations: Any) -> Tensor:
        return self._learning_network.q_values(weights, observations)

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        return self.network.loss(weights, target, batch)

    def score(self, weights: Weights, task: Task, seed: int) -> Scores:
        with torch.inference_mode():
            return score_episode(*self.episode(weights, task, seed))

    def score_outside(self, policy: OutsidePolicy, task: Task, seed: int) -> Scores:
        world = self._world(task, seed, **self._senses)
        observe, names = self._viewer(world.readings), pair_names(world.scenario)
        return score_episode(world, lambda: world.spec.split(policy(names, observe())[None]))

    def baselines(self) -> Sequence[str]:
        scenario = self.config.scenario
        return [
            name for name in self.config.baselines if name == STOCK_PPO or rule_class(name).fits(scenario)
        ]

    def score_baseline(self, name: str, task: Task, seed: int) -> Scores:
        scenario = self._scenario(task)
        settings = tuned_settings(name, scenario, self.config.tasks.validation)
        rng = np.random.default_rng(derive_seed(seed, "actions"))
        scores = score_episode(*rule_class(name).episode(scenario, settings, seed, _place(task), rng))
        scores.settings = settings
        return scores

    def episode(self, weights: Weights, task: Task, seed: int) -> tuple[Simulator, Decide]:
        """The world that `score` runs, and the function that gives each slot's decisions."""
        world = self._world(task, seed, **self._senses)
        encode, rng = (
            self.network.encoder(world.readings),
            np.random.default_rng(derive_seed(seed, "actions")),
        )

        def decide() -> tuple[np.ndarray, np.ndarray | None]:
            q_values = self.network.q_values(weights, encode())
            actions = boltzmann_actions(q_values, self.config.agent.temperature, rng)
            return world.spec.split(actions.cpu().numpy())

        return world, decide

    def draw(self, weights: Weights, task: Task, seed: int, folder: Path) -> list[Path]:
        from rayjam.jamming.plots import draw_episode

        with torch.inference_mode():
            return draw_episode(*self.episode(weights, task, seed), folder)

    def spaces(self) -> tuple[spaces.Space, spaces.Space]:
        env = self.environment({}, self.tasks("train")[0], 0)
        return env.observation_space("pair_0"), env.action_space("pair_0")

    def environment(self, weights: Weights, task: Task, seed: int) -> ParallelEnv:
        from rayjam.jamming.env import JammingEnv

        agent = self.config.agent.model_copy(update={"reward": "own", "transmit_cost": 0.0})
        return JammingEnv(self._scenario(task), agent, _place(task), self._viewer, seed=seed)

    def action_logits(self, weights: Weights, observations: Tensor) -> Tensor:
        return boltzmann_logits(
            self.network.q_values_of_rows(weights, observations), self.config.agent.temperature
        )

    def export(self, weights: Weights, path: Path) -> list[Path]:
        from rayjam.jamming.agents.export import export_onnx

        return export_onnx(self.network, weights, path)

    def _viewer(self, readings: Readings) -> Callable[[], np.ndarray]:
        encode = self.network.encoder(readings)
        return lambda: self.network.rows(encode()).cpu().numpy()

    def _scenario(self, task: Task) -> Scenario:
        drawn = {key: task[key] for key in self.config.mix if key in task}
        return vary(self.config.scenario, drawn) if drawn else self.config.scenario

    def _world(self, task: Task, seed: int, **senses: Any) -> Simulator:
        return Simulator(self._scenario(task), seed, _place(task), **senses)

    @property
    def _senses(self) -> dict[str, Any]:
        senses_energy = self.config.agent.observation == "sensing"
        return {"senses_energy": senses_energy, "locates_jammers": self.network.locates_jammers}


def check_scenario(scenario: Scenario) -> None:
    """Raise InputError for a behaviour that cannot be imported, or a recording that cannot be replayed."""
    for group, _ in scenario.groups:
        for name in group.behaviour:
            behaviour_class(name)
    if scenario.spectrum.file or scenario.flights.files:
        Simulator(scenario, 0)


def _place(task: Task) -> tuple[str, int]:
    return task.get("split", "train"), int(task["index"])
