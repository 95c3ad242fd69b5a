"""One policy network for all agents, and a critic that also sees the others, past rewards and the time."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config.any_env import AgentSettings
from rayjam.meta import Weights
from rayjam.meta.learners.ppo import ILLEGAL
from rayjam.rllib.any_env.batch import Observations
from rayjam.rllib.any_env.layout import Layout

RIDGE = "ridge.weight"
"""What the closed-form learner adds to the last layer, with the bias as its last column."""
MOST_DEVIATIONS = 10.0
WIDEST_INPUT = 16
"""A wider input is scaled down: Adam moves every weight at one pace, and noise would swamp the layer."""
AGENT_PACE = 3.0
"""Times √agents, how much faster an agent's own action biases move: alike agents part ways through them."""


def critic_states(layout: Layout, seen: Observations) -> np.ndarray:
    """(environments, agents, state): the agent's input, the mean observation of all, rewards and the step."""
    parts = [seen.inputs]
    if layout.has_others:
        shares = seen.present / np.maximum(seen.present.sum(1, keepdims=True), 1)
        parts.append(shares[:, None].astype(np.float32) @ seen.inputs[..., layout.observation])
    parts += [seen.rewards, seen.elapsed[:, None, None]]
    states = np.empty((*seen.fresh.shape, sum(part.shape[-1] for part in parts)), np.float32)
    start = 0
    for part in parts:
        states[..., start : (start := start + part.shape[-1])] = part
    return states


@dataclass(frozen=True)
class Network:
    """Scores each action: as a logit for PPO, and as its advantage for Q-learning.

    Among several agents, score(a) = w_a · h + u(h) ā_a + v(h) [a was its last] + b_agent,a, where h is a
    perceptron's last layer. u and v hold for all actions, so a rule about crowded ones is learnt only once.
    The `scale` tensors are measured under random actions, and never trained.
    """

    layout: Layout
    settings: AgentSettings

    def initial_weights(self, generator: torch.Generator) -> Weights:
        layout, hidden = self.layout, self.settings.hidden
        inputs = layout.last_action.stop
        sizes = {
            "policy": (inputs, *hidden, layout.actions),
            "critic": (inputs + layout.observation_size * layout.has_others + 1, *hidden, 3),
        }
        weights: Weights = {}
        for name, widths in sizes.items():
            for index, (before, after) in enumerate(pairwise(widths)):
                is_last = index == len(hidden)
                layer = f"{name}.{'out' if is_last else index}"
                matrix = torch.randn(after, before, generator=generator) / before**0.5
                # With no hidden bias, an observation that never changes would leave every feature at 0.
                bias = torch.randn(after, generator=generator) / 2
                gain = 0.01 if is_last else 1
                weights |= {f"{layer}.weight": gain * matrix, f"{layer}.bias": gain * bias}
            if layout.identities:
                weights[f"{name}.agent.hidden"] = (
                    torch.randn(layout.identities, hidden[0], generator=generator) / 2
                )
        if layout.identities:
            weights["policy.agent.out"] = torch.randn(
                layout.identities, layout.actions, generator=generator
            ) / (2 * AGENT_PACE * layout.agents**0.5)
        if layout.has_mean_action:
            weights |= {
                "policy.field.weight": torch.zeros(2, hidden[-1]),
                "policy.field.bias": torch.zeros(2),
            }
        return weights

    def scores(self, weights: Weights, inputs: Tensor) -> Tensor:
        """(rows, input) to (rows, actions), and ILLEGAL for an action that the mask forbids."""
        layout, hidden = self.layout, self.features(weights, inputs)
        scores = F.linear(hidden, weights["policy.out.weight"], weights["policy.out.bias"])
        if RIDGE in weights:
            scores = scores + F.linear(hidden, weights[RIDGE][:, :-1], weights[RIDGE][:, -1])
        if layout.has_mean_action:
            field = F.linear(hidden, weights["policy.field.weight"], weights["policy.field.bias"])
            scores = (
                scores
                + field[:, :1] * inputs[:, layout.mean_action]
                + field[:, 1:] * inputs[:, layout.last_action]
            )
        if layout.identities:
            pace = AGENT_PACE * weights["scale.agents"].detach().sqrt()
            scores = scores + pace * F.embedding(self._identity(inputs), weights["policy.agent.out"])
        return scores.masked_fill(inputs[:, layout.mask] == 0, ILLEGAL) if layout.has_mask else scores

    def features(self, weights: Weights, inputs: Tensor) -> Tensor:
        """The policy's last hidden layer."""
        return self._hidden(weights, "policy", self._own(weights, inputs), inputs)

    def values(self, weights: Weights, states: Tensor) -> Tensor:
        """(rows, state) to (rows,), in units of `scale.return`: V = w(h) · (1, latest reward, mean reward).

        Rewards tend to persist, and they tell the task. Learning that from observations takes far longer.
        """
        inputs, rewards, elapsed = states[:, : self.layout.width], states[:, -3:-1], states[:, -1:]
        parts = [self._own(weights, inputs), 4 * elapsed / (elapsed + weights["scale.steps"].detach()) - 1]
        if self.layout.has_others:
            parts.append(_standardised(weights, states[:, self.layout.width : -3]))
        hidden = self._hidden(weights, "critic", torch.cat(parts, 1), inputs)
        deviations = _deviations(rewards, weights["scale.reward_mean"], weights["scale.reward"])
        terms = F.pad(deviations * (elapsed > 0), (1, 0), value=1.0)
        return (F.linear(hidden, weights["critic.out.weight"], weights["critic.out.bias"]) * terms).sum(1)

    def _own(self, weights: Weights, inputs: Tensor) -> Tensor:
        layout = self.layout
        observed = _standardised(weights, inputs[:, layout.observation])
        if not layout.has_mean_action:
            return observed
        return torch.cat([observed, inputs[:, layout.mean_action.start : layout.last_action.stop]], 1)

    def _hidden(self, weights: Weights, name: str, values: Tensor, inputs: Tensor) -> Tensor:
        values = values * min(1, (WIDEST_INPUT / values.shape[1]) ** 0.5)
        for index in range(len(self.settings.hidden)):
            values = F.linear(values, weights[f"{name}.{index}.weight"], weights[f"{name}.{index}.bias"])
            if index == 0 and self.layout.identities:
                values = values + F.embedding(self._identity(inputs), weights[f"{name}.agent.hidden"])
            values = values.tanh()
        return values

    def _identity(self, inputs: Tensor) -> Tensor:
        return (inputs[:, -1] * self.layout.identities).round().long().clamp(0, self.layout.identities - 1)


def _standardised(weights: Weights, observations: Tensor) -> Tensor:
    return _deviations(observations, weights["scale.mean"], weights["scale.spread"])


def _deviations(values: Tensor, mean: Tensor, spread: Tensor) -> Tensor:
    return ((values - mean.detach()) / spread.detach()).clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS)
