"""One small network that scores a channel from its features, for every pair and every channel."""

from collections.abc import Callable

import torch
from torch import Tensor

from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.agents.features import AIRTIME, FEATURES, MINE, RISK, SCARCITY, choice_features
from rayjam.jamming.agents.forecast import HopMemory, check_size
from rayjam.jamming.agents.guard import Guard
from rayjam.jamming.agents.memory import OwnMemory, Recaller, as_tensors
from rayjam.jamming.agents.network import Decision, Exportable, Network, uniform_weights
from rayjam.jamming.kernels.dense import dense_layer
from rayjam.jamming.world.channel import from_db
from rayjam.jamming.world.readings import RadioSpec, Readings
from rayjam.meta import Batch, Weights

ALTERNATIVES, ALTERNATIVE_TEMPERATURE = 4, 0.25
MAX_ROWS = 4_000_000
MAX_LEARNING_PAIRS = 500
UNSAFE_RISK = 0.03


class SharedNetwork(Network):
    """Q(channel) = reward(features) + γ future(features): two heads of one perceptron.

    In training the simulator knows what every action would have earned, so the reward head also learns from
    actions that were not taken. The future head learns the next slot's value from the action that was.
    """

    rewards_every_action = True

    def check(self) -> None:
        scenario = self.config.scenario
        if scenario.pairs * scenario.channels * len(scenario.radio.levels_dbm) > MAX_ROWS:
            raise InputError(
                "scenario.pairs × scenario.channels × the power levels is past the shared network's limit of "
                f"{MAX_ROWS:,}"
            )
        if not scenario.sensing.is_exact:
            check_size(scenario.pairs, scenario.channels)

    def learning_scenario(self, scenario: Scenario) -> Scenario:
        """A large world is cropped, at the same density, because rewards cost pairs² a slot."""
        return scenario.cropped(MAX_LEARNING_PAIRS)

    def initial_weights(self, generator: torch.Generator) -> Weights:
        hidden = self.agent.hidden
        weights = {}
        for layer, (fan_in, fan_out) in enumerate([(FEATURES, hidden), (hidden, hidden), (hidden, 2)]):
            weights[f"matrix{layer}"] = (1.0 if fan_out == 2 else 2.0) * uniform_weights(
                generator, fan_in, fan_out, fan_in
            )
            weights[f"bias{layer}"] = uniform_weights(generator, fan_in, fan_out, 1)
        # If all hop at random, nothing predicts the next slot and learning never starts. So one unit of each
        # layer begins by favouring a channel that has just worked.
        for layer in range(3):
            weights[f"matrix{layer}"][0] = weights[f"bias{layer}"][0] = 0
        weights["matrix0"][0, 0] = weights["matrix1"][0, 0] = weights["matrix2"][0, 0] = 1.2
        return weights

    def encoder(self, readings: Readings) -> Callable[[], Tensor]:
        recall = self._recaller(readings.scenario).follow(readings.actions.shape)

        def encode() -> Tensor:
            with torch.inference_mode():
                tensors = as_tensors(readings, self.agent.mean_action)
                features = choice_features(readings.scenario, tensors, recall(tensors))
            return features.to(self.device)

        return encode

    def heads(self, weights: Weights, features: Tensor) -> tuple[Tensor, Tensor]:
        """(FEATURES, ...) to the slot's reward and the next slot's value, each (...)."""
        values = features.flatten(1)[None]
        for layer in range(3):
            values = dense_layer(
                weights[f"matrix{layer}"][None], weights[f"bias{layer}"][None], values, relu=layer < 2
            )
        reward, future = values.view(2, *features.shape[1:])
        return reward * features[AIRTIME], future  # idling earns exactly 0, and much hangs on that value

    def q_values(self, weights: Weights, inputs: Tensor) -> Tensor:
        q_values = self._value(self.heads(weights, inputs))
        if self.agent.inertia:
            safely_mine = (inputs[MINE] - inputs[RISK] / UNSAFE_RISK).relu()
            q_values = q_values - safely_mine * (self.agent.inertia * inputs[SCARCITY, ..., :1].log())
        q_values = self._plus_savings(q_values, 1)
        return q_values if self.agent.idle else q_values[..., :-1]

    def experience(self, now: Decision, rewards: Tensor, then: Decision) -> Batch:
        """The action taken and a few likely others, and the best action of the next slot."""
        # Evenly spaced quantiles of a broad Boltzmann distribution; the first pick is the action taken.
        cumulative = (now.q_values / ALTERNATIVE_TEMPERATURE).softmax(dim=-1).cumsum(dim=-1)
        quantiles = (
            torch.arange(ALTERNATIVES, device=rewards.device) + (rewards[..., :1].nan_to_num() * 997) % 1
        ) / ALTERNATIVES
        others = torch.searchsorted(cumulative, quantiles).clamp(max=cumulative.shape[-1] - 1)
        picks = torch.cat([now.actions[..., None], others], dim=-1)
        return {
            "features": _columns(now.inputs, picks),
            "earned": self._plus_savings(rewards, -1).gather(-1, picks),
            "next_features": _columns(then.inputs, then.q_values.argmax(dim=-1, keepdim=True)),
        }

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        with torch.no_grad():
            value_next = self._value(self.heads(target, batch["next_features"].transpose(0, 1)))
        reward, future = self.heads(weights, batch["features"].transpose(0, 1))
        error = torch.where(batch["earned"].isnan(), 0, reward - batch["earned"].nan_to_num())
        return error.square().mean() + (future[..., :1] - value_next).square().mean()

    def rows(self, inputs: Tensor) -> Tensor:
        return inputs[:, 0].transpose(0, 1).flatten(1)

    def q_values_of_rows(self, weights: Weights, rows: Tensor) -> Tensor:
        return self.q_values(weights, rows.unflatten(1, (FEATURES, -1)).transpose(0, 1))

    def exportable(self, weights: Weights) -> Exportable:
        spec = RadioSpec.of(self.config.scenario)
        recaller = self._recaller(spec)
        guard, (own, hops) = Guard(spec), recaller.fresh_memory((), ())

        def decide(*tensors: Tensor) -> tuple[Tensor, ...]:
            given, (last, *memories) = tensors[: len(guard.ports)], tensors[len(guard.ports) :]
            readings, _, last = guard(given, last)
            recall, *after = recaller(
                readings, OwnMemory(*memories[: len(own)]), HopMemory(*memories[len(own) :])
            )
            return self.q_values(weights, choice_features(spec, readings, recall)), last, *after[0], *after[1]

        return Exportable(decide, guard.ports, {"readings": guard.start} | own._asdict() | hops._asdict())

    def _recaller(self, spec: RadioSpec) -> Recaller:
        return Recaller(spec, self.agent.success_memory, self.agent.carry, self.agent.hop_learning_slots)

    def _plus_savings(self, values: Tensor, sign: int) -> Tensor:
        """What a lower power level saves of `transmit_cost` is known, so the network need not learn it."""
        levels = self.config.scenario.radio.levels_dbm
        if len(levels) == 1:
            return values
        saved = [self.agent.transmit_cost * (1 - from_db(level - max(levels))) for level in levels]
        by_choice = torch.tensor(saved, device=values.device).repeat_interleave(
            values.shape[-1] // len(levels)
        )
        return values + sign * torch.nn.functional.pad(by_choice, (0, 1))

    def _value(self, heads: tuple[Tensor, Tensor]) -> Tensor:
        return torch.add(heads[0], heads[1], alpha=self.agent.discount)


def _columns(features: Tensor, actions: Tensor) -> Tensor:
    """The features of some actions, as (environments, FEATURES, pairs, actions)."""
    return features.gather(-1, actions.expand(features.shape[0], *actions.shape)).transpose(0, 1)
