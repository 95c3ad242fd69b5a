"""Acting with a network, and collecting experience."""

from collections.abc import Callable

import numpy as np
import torch

from rayjam.jamming.agents.network import Decision, Network, boltzmann_logits, sample_actions
from rayjam.jamming.agents.rewards import Rewarder
from rayjam.jamming.world.readings import Readings
from rayjam.jamming.world.simulator import Simulator
from rayjam.meta import Batch, Weights
from rayjam.meta.replay import widened


class Actor:
    """Makes all pairs' decisions in one episode, once a slot."""

    def __init__(
        self, network: Network, readings: Readings, rng: np.random.Generator, epsilon: float = 0.0
    ) -> None:
        self.network, self.readings, self.rng, self.epsilon = network, readings, rng, epsilon
        self.encode = network.encoder(readings)

    def decide(self, weights: Weights) -> Decision:
        inputs, shape = self.encode(), self.readings.actions.shape
        q_values = self.network.q_values(weights, inputs)
        uniforms = torch.from_numpy(self.rng.random((*shape, 1), np.float32)).to(q_values.device)
        actions = sample_actions(boltzmann_logits(q_values, self.network.agent.temperature), uniforms)
        if self.epsilon:
            anywhere = self.rng.integers(q_values.shape[-1], size=shape)
            explores = self.rng.random(shape) < self.epsilon
            actions = torch.from_numpy(np.where(explores, anywhere, actions.cpu().numpy())).to(actions.device)
        return Decision(inputs, q_values, actions)


class Rollout:
    """A task's experience, `slots` slots at a time. An episode's end only cuts the chain of slots."""

    def __init__(
        self, network: Network, new_world: Callable[[int], Simulator], seed: int, slots: int
    ) -> None:
        self.network, self.new_world, self.slots = network, new_world, slots
        self.rng = np.random.default_rng(seed)
        self._decision: Decision | None = None

    def collect(self, weights: Weights) -> Batch:
        steps = [self._step(weights) for _ in range(self.slots)]
        return (
            steps[0]
            if len(steps) == 1
            else {name: _joined([one[name] for one in steps]) for name in steps[0]}
        )

    def _step(self, weights: Weights) -> Batch:
        network = self.network
        if self._decision is None:
            self._world = self.new_world(int(self.rng.integers(2**63)))
            self._actor = Actor(network, self._world.readings, self.rng, network.agent.epsilon)
            self._rewarder = Rewarder(network.agent, self._world)
            self._decision = self._actor.decide(weights)
        now = self._decision
        rewards = self._rewarder.step(now.actions.cpu().numpy(), network.rewards_every_action)
        then = self._actor.decide(weights)
        self._decision = then if self._world.slot < self._world.scenario.slots else None
        batch = network.experience(now, torch.from_numpy(rewards).to(network.device), then)
        # Training curves show delivered slots, so that they compare whatever the reward is.
        return batch | {"reward": torch.from_numpy(self._world.delivered)}


def _joined(tensors: list[torch.Tensor]) -> torch.Tensor:
    """Concatenate, with zeros where a list of inputs has grown longer."""
    width = max(tensor.shape[-1] for tensor in tensors)
    return torch.cat([widened(tensor, width) for tensor in tensors])
