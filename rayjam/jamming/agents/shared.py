"""One small network that scores a channel from its features, for every pair and every channel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.agents.features import (
    AIRTIME,
    FEATURES,
    MINE,
    RISK,
    SCARCITY,
    FeatureMaker,
    OwnMemory,
    Readings,
)
from rayjam.jamming.agents.forecast import HopMemory
from rayjam.jamming.agents.network import Decision, Exportable, Network, Port, uniform_weights
from rayjam.jamming.agents.observation import densify, link_margin_db
from rayjam.jamming.kernels.dense import dense_layer
from rayjam.jamming.world.channel import propagation
from rayjam.jamming.world.simulator import Simulator
from rayjam.meta import Batch, Weights

ALTERNATIVES, ALTERNATIVE_TEMPERATURE = 4, 0.25
MAX_ROWS, MAX_HOP_RATES = 4_000_000, 100_000_000
MAX_LEARNING_PAIRS = 500
UNSAFE_RISK = 0.03
MEANINGS = {
    "channel": "Its channel in the last slot, from 0; the number of channels if it was idle or is new",
    "delivered": "The share of the last slot that was acknowledged, 0 to 1",
    "link_margin_db": "Its link's mean SNR over the SINR threshold, in dB; about 5 to 70",
    "jammed": "1 for each channel where a jammer was sensed at the end of the last slot, else 0",
    "energy_db": "Each channel's mean power from others in the last slot, in dB over the noise; 0 to 90",
    "neighbours": "The share of its neighbours that announced each channel in the last slot, 0 to 1",
}


class SharedNetwork(Network):
    """Q(channel) = reward(features) + γ future(features): two heads of one perceptron.

    In training the simulator knows what every action would have earned, so the reward head also learns from
    actions that were not taken. The future head learns the next slot's value from the action that was.
    """

    rewards_every_action = True

    def check(self) -> None:
        scenario = self.config.scenario
        if scenario.pairs * scenario.channels > MAX_ROWS:
            raise InputError(
                f"scenario.pairs × scenario.channels is past the shared network's limit of {MAX_ROWS:,}"
            )
        if not scenario.sensing.shared_view and 2 * scenario.pairs * scenario.channels**2 > MAX_HOP_RATES:
            raise InputError(
                "with inexact sensing, scenario.pairs × scenario.channels² "
                f"has a limit of {MAX_HOP_RATES // 2:,}"
            )

    def learning_scenario(self, scenario: Scenario) -> Scenario:
        """A large world is cropped, at the same density, because rewards cost pairs² a slot."""
        if scenario.pairs <= MAX_LEARNING_PAIRS:
            return scenario
        scale = math.sqrt(MAX_LEARNING_PAIRS / scenario.pairs)
        return scenario.model_copy(
            update={"pairs": MAX_LEARNING_PAIRS, "area_m": tuple(scale * side for side in scenario.area_m)}
        )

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

    def encoder(self, world: Simulator) -> Callable[[], Tensor]:
        maker, (envs, pairs) = self.feature_maker(world.scenario), world.actions.shape
        memories: list[Any] = list(
            maker.fresh_memory((envs, pairs), (envs, 1 if world.scenario.sensing.shared_view else pairs))
        )

        def encode() -> Tensor:
            with torch.inference_mode():
                features, *memories[:] = maker(self.readings(world), *memories)
            return features.to(self.device)

        return encode

    def feature_maker(self, scenario: Scenario) -> FeatureMaker:
        law = propagation(scenario)
        at_range = float(law.pair_power) * scenario.pair_range_m ** (-2 * float(law.half_exponent))
        return FeatureMaker(
            channels=scenario.channels,
            range_margin_db=10 * math.log10(at_range) - scenario.sinr_threshold_db,
            switch_cost=scenario.radio.switch_cost,
            success_memory=self.agent.success_memory,
            # Moving in step needs a view that all share, and pays only while retuning is free.
            carry=self.agent.carry and scenario.sensing.shared_view and not scenario.radio.switch_cost,
            half_duplex=scenario.sensing.half_duplex,
            hop_learning_slots=self.agent.hop_learning_slots,
        )

    def readings(self, world: Simulator) -> Readings:
        channels = world.scenario.channels
        nothing = np.zeros((*world.actions.shape, channels), np.float32)
        arrays = (
            world.actions[..., None],
            world.delivered[..., None],
            link_margin_db(world)[..., None],
            world.sensor.jammed.astype(np.float32),
            nothing if world.sensor.energy_db is None else world.sensor.energy_db,
            densify(*world.mean_actions(), channels) if self.agent.mean_action else nothing,
        )
        return Readings(*(torch.from_numpy(array[None]) for array in arrays))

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
            "earned": rewards.gather(-1, picks),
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
        maker = self.feature_maker(self.config.scenario)
        own, hops = maker.fresh_memory((), ())

        def decide(*tensors: Tensor) -> tuple[Tensor, ...]:
            readings, memories = tensors[: len(MEANINGS)], tensors[len(MEANINGS) :]
            features, *after = maker(
                Readings(*readings), OwnMemory(*memories[: len(own)]), HopMemory(*memories[len(own) :])
            )
            return self.q_values(weights, features), *after[0], *after[1]

        examples = Readings(
            torch.zeros(1, 1, dtype=torch.int64),
            *(torch.zeros(1, size) for size in [1, 1, *[maker.channels] * 3]),
        )
        ports = {name: Port(example, MEANINGS[name]) for name, example in examples._asdict().items()}
        return Exportable(decide, ports, own._asdict() | hops._asdict())

    def _value(self, heads: tuple[Tensor, Tensor]) -> Tensor:
        return torch.add(heads[0], heads[1], alpha=self.agent.discount)


def _columns(features: Tensor, actions: Tensor) -> Tensor:
    """The features of some actions, as (environments, FEATURES, pairs, actions)."""
    return features.gather(-1, actions.expand(features.shape[0], *actions.shape)).transpose(0, 1)
