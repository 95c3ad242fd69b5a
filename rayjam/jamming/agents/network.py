"""What a Q-network provides, and the Q-learning rules that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rayjam.config.jamming import JammingConfig
from rayjam.config.scenario import Scenario
from rayjam.jamming.world.readings import Readings
from rayjam.meta import Batch, Weights

GREEDY_TEMPERATURE = 1e-6


def boltzmann_logits(q_values: Tensor, temperature: float) -> Tensor:
    """Eq. 20, with the sign that favours high values: π(a) ∝ exp(Q(a) / temperature)."""
    return q_values / max(temperature, GREEDY_TEMPERATURE)


def sample_actions(logits: Tensor, uniforms: Tensor) -> Tensor:
    """Draw from softmax(logits) (..., actions), given (..., 1) numbers in [0, 1)."""
    cumulative = logits.softmax(dim=-1).cumsum(dim=-1)
    marks = uniforms * cumulative[..., -1:]
    if torch.compiler.is_compiling():  # ONNX has no binary search
        return (cumulative[..., :-1] <= marks).sum(dim=-1)
    return torch.searchsorted(cumulative, marks, right=True)[..., 0].clamp(max=logits.shape[-1] - 1)


def td_target(reward_t: Tensor, q_next: Tensor, discount: float) -> Tensor:
    """Eq. 21's target, from the next observation: r + γ max_a Q_target(o', a). Episodes never terminate."""
    return reward_t + discount * q_next.amax(dim=-1)


def uniform_weights(generator: torch.Generator, fan_in: int, *shape: int) -> Tensor:
    """torch's default for a linear layer: uniform within ±1 / sqrt(fan_in)."""
    return (2 * torch.rand(shape, generator=generator) - 1) / fan_in**0.5


@dataclass
class Decision:
    """One slot's inputs, Q-values (environments, pairs, actions) and actions (environments, pairs)."""

    inputs: Any
    q_values: Tensor
    actions: Tensor


class Port(NamedTuple):
    """An input of an exported policy."""

    example: Tensor
    meaning: str


class Exportable(NamedTuple):
    """One pair's Q-values as a function of tensors: (inputs..., memories...) to (Q-values, memories...)."""

    function: Callable[..., tuple[Tensor, ...]]
    inputs: dict[str, Port]
    memories: dict[str, Tensor]


class Network(ABC):
    """Subclass this, or one of the two built-in networks, for a network of your own."""

    rewards_every_action = False
    """Whether `experience` gets the reward of each action, or only of the one taken."""
    locates_jammers = False
    """Set it to have `readings.jammer_distances_m` filled in."""

    def __init__(self, config: JammingConfig) -> None:
        self.config, self.agent, self.device = config, config.agent, config.device

    def check(self) -> None:  # noqa: B027
        """Raise InputError if the scenario is too large for this network."""

    def learning_scenario(self, scenario: Scenario) -> Scenario:
        """The world in which to learn for a scenario."""
        return scenario

    @abstractmethod
    def initial_weights(self, generator: torch.Generator) -> Weights: ...

    @abstractmethod
    def encoder(self, readings: Readings) -> Callable[[], Any]:
        """A function that gives the network's inputs. It is called once in each slot, so it may remember."""

    @abstractmethod
    def q_values(self, weights: Weights, inputs: Any) -> Tensor:
        """(environments, pairs, actions)."""

    @abstractmethod
    def experience(self, now: Decision, rewards: Tensor, then: Decision) -> Batch:
        """One sample for each environment, from two decisions in a row."""

    @abstractmethod
    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor: ...

    @abstractmethod
    def rows(self, inputs: Any) -> Tensor:
        """The first environment's inputs as one vector for each pair."""

    @abstractmethod
    def q_values_of_rows(self, weights: Weights, rows: Tensor) -> Tensor:
        """(rows, actions), for vectors from `rows` in any order."""

    @abstractmethod
    def exportable(self, weights: Weights) -> Exportable: ...
