"""Acting with a network, and collecting experience from the simulator's batched environments."""

from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayjam.config.jamming import AgentSettings
from rayjam.jamming.agents.network import Decision, Network, boltzmann_logits, sample_actions
from rayjam.jamming.agents.rewards import Rewarder
from rayjam.jamming.tasks import pair_names
from rayjam.jamming.world.simulator import Simulator
from rayjam.meta import Batch, Weights
from rayjam.meta.learners.replay import joined
from rayjam.meta.rollout import BatchedEnv, Forward, Rollout, Step


def boltzmann_actions(q_values: Tensor, temperature: float, rng: np.random.Generator) -> Tensor:
    """(environments, pairs, actions) to (environments, pairs)."""
    uniforms = torch.from_numpy(rng.random((*q_values.shape[:2], 1), np.float32)).to(q_values.device)
    return sample_actions(boltzmann_logits(q_values, temperature), uniforms)


class JammingBatch(BatchedEnv):
    """Observations are the network's inputs. Rewards are delivered slots, so that curves compare whatever
    learning maximises; that is in the infos, as `earned`."""

    def __init__(
        self, network: Network, new_world: Callable[[int], Simulator], rng: np.random.Generator
    ) -> None:
        self.network, self.new_world, self.rng = network, new_world, rng
        self._start()
        self.num_envs = len(self.world.actions)
        self.agents = pair_names(self.world.scenario)

    def reset(self) -> tuple[Any, dict[str, Any]]:
        if self._is_over:
            self._start()
        return self._inputs, {}

    def step(self, actions: np.ndarray) -> Step:
        earned = self._rewarder.step(actions, self.network.rewards_every_action)
        self._inputs = self._encode()
        never, always = self._flags
        truncated = always if self._is_over else never
        return Step(self._inputs, self.world.delivered, never, truncated, {"earned": earned})

    def _start(self) -> None:
        self.world = self.new_world(int(self.rng.integers(2**63)))
        self._encode = self.network.encoder(self.world.readings)
        self._rewarder = Rewarder(self.network.agent, self.world)
        self._inputs = self._encode()

    @property
    def _is_over(self) -> bool:
        return self.world.slot >= self.world.scenario.slots

    @cached_property
    def _flags(self) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(self.num_envs, bool), np.ones(self.num_envs, bool)


class Explorer:
    """Decides one slot ahead, because a sample needs the next slot's decision."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        self.network, self.rng = network, rng
        self._decision: Decision | None = None

    def act(self, forward: Forward, observations: Any) -> np.ndarray:
        if self._decision is None:
            self._decision = _decide(forward, observations, self.network.agent, self.rng)
        return self._decision.actions.cpu().numpy()

    def experience(self, forward: Forward, step: Step) -> Batch:
        now, then = self._decision, _decide(forward, step.observations, self.network.agent, self.rng)
        assert now is not None
        self._decision = None if step.truncated[0] else then
        earned = torch.from_numpy(step.infos["earned"]).to(self.network.device)
        return self.network.experience(now, earned, then) | {"reward": torch.from_numpy(step.rewards)}


def _decide(forward: Forward, inputs: Any, agent: AgentSettings, rng: np.random.Generator) -> Decision:
    q_values = forward(inputs)
    actions = boltzmann_actions(q_values, agent.temperature, rng)
    if agent.epsilon:
        anywhere = rng.integers(q_values.shape[-1], size=actions.shape)
        explores = rng.random(actions.shape) < agent.epsilon
        actions = torch.from_numpy(np.where(explores, anywhere, actions.cpu().numpy())).to(actions.device)
    return Decision(inputs, q_values, actions)


class Slots:
    """A task's experience, `count` slots at a time. An episode's end only cuts the chain of slots."""

    def __init__(self, rollout: Rollout, count: int) -> None:
        self.rollout, self.count = rollout, count

    def collect(self, weights: Weights) -> Batch:
        return joined(list(islice(self.rollout.steps(weights), self.count)))
