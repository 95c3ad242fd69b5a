"""The anti-jamming problem for Q-networks: the paper's, the shared one, or a user's."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from rayjam.config import import_object, override
from rayjam.jamming.agents.network import Network, boltzmann_logits
from rayjam.jamming.agents.per_pair import PerPairNetwork
from rayjam.jamming.agents.rollout import Explorer, JammingBatch, Slots, boltzmann_actions
from rayjam.jamming.agents.shared import SharedNetwork
from rayjam.jamming.metrics import score_episode
from rayjam.jamming.parts import named_class
from rayjam.jamming.problem.base import JammingProblem, place_of
from rayjam.jamming.tasks import pair_names
from rayjam.jamming.world.readings import Readings
from rayjam.jamming.world.simulator import Decide, Simulator
from rayjam.meta import Batch, OutsidePolicy, Role, Scores, Task, Weights, derive_seed
from rayjam.meta.rollout import start_rollout

if TYPE_CHECKING:
    from pettingzoo import ParallelEnv

NETWORKS = {"per-pair": PerPairNetwork, "shared": SharedNetwork}


class QLearningProblem(JammingProblem):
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
        super().check()
        if ":" in self.config.agent.reward:
            import_object(self.config.agent.reward)

    def initial_weights(self, seed: int) -> Weights:
        self.network.check()
        return self.network.initial_weights(torch.Generator().manual_seed(seed))

    def stream(self, task: Task, seed: int, role: Role) -> Slots:
        agent = self.config.agent
        envs, slots = (1, 1) if role == "online" else (agent.environments, agent.rollout_slots)
        scenario = self.network.learning_scenario(self._scenario(task))

        def new_world(seed: int) -> Simulator:
            # Rollouts are short, and would else never meet a jammer that starts late.
            return Simulator(scenario.begun_at(seed / 2**63), seed, place_of(task), envs, **self._senses)

        network, rng = self._learning_network, np.random.default_rng(derive_seed(seed, role))
        return Slots(
            start_rollout(self, JammingBatch(network, new_world, rng), Explorer(network, rng)), slots
        )

    def action_values(self, weights: Weights, observations: Any) -> Tensor:
        return self._learning_network.q_values(weights, observations)

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        return self.network.loss(weights, target, batch)

    def score_outside(self, policy: OutsidePolicy, task: Task, seed: int) -> Scores:
        world = self._world(task, seed, **self._senses)
        observe, names = self._viewer(world.readings), pair_names(world.scenario)
        return score_episode(world, lambda: world.spec.split(policy(names, observe())[None]))

    def episode(self, weights: Weights, task: Task, seed: int) -> tuple[Simulator, Decide]:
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

    def environment(self, weights: Weights, task: Task, seed: int) -> ParallelEnv:
        from rayjam.jamming.env import JammingEnv

        agent = self.config.agent.model_copy(update={"reward": "own", "transmit_cost": 0.0})
        return JammingEnv(self._scenario(task), agent, place_of(task), self._viewer, seed=seed)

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

    @property
    def _senses(self) -> dict[str, Any]:
        senses_energy = self.config.agent.observation == "sensing"
        return {"senses_energy": senses_energy, "locates_jammers": self.network.locates_jammers}
