"""The one loop that steps an environment with a policy, and the seam where RLlib's runner takes it over."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from torch import Tensor

from rayjam.meta.problem import Batch, Problem, Weights

Forward = Callable[[Any], Tensor]
"""The network under some weights: a batched environment's observations to each action's value or logit."""


class Step(NamedTuple):
    """What Gymnasium's vector environments return, with no automatic reset."""

    observations: Any
    rewards: np.ndarray
    """(environments, agents)."""
    terminated: np.ndarray
    """(environments,): whether the whole episode has come to its end..."""
    truncated: np.ndarray
    """...or was cut short."""
    infos: dict[str, Any]


class BatchedEnv(ABC):
    """Copies of one task, stepped together. Observations may have any form that the network reads."""

    num_envs: int
    agents: Sequence[Any]

    @abstractmethod
    def reset(self) -> tuple[Any, dict[str, Any]]:
        """Start an episode in each copy that has none running; returns the observations of all, and infos."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> Step:
        """`actions` is (environments, agents), with -1 for an agent that is not asked to act."""

    def agent_observations(self, index: int) -> dict[Any, Any]:
        """One copy's latest observations, by agent, for RLlib's episode callbacks; by default empty."""
        return dict.fromkeys(self.agents, np.zeros(0, np.float32))

    def agent_infos(self, index: int) -> dict[Any, Any]:
        return {}


class Actor(Protocol):
    """Explores, and writes down what happened."""

    def act(self, forward: Forward, observations: Any) -> np.ndarray: ...

    def experience(self, forward: Forward, step: Step) -> Batch:
        """The samples that the step after the latest `act` gives."""


@dataclass
class Rollout:
    env: BatchedEnv
    actor: Actor
    network: Callable[[Weights, Any], Tensor]

    def steps(self, weights: Weights) -> Iterator[Batch]:
        """Each step's samples, without end. A later call carries on where this one was left."""
        forward, observations = partial(self.network, weights), self.env.reset()[0]
        while True:
            step = self.env.step(self.actor.act(forward, observations))
            yield self.actor.experience(forward, step)
            has_ended = step.terminated.any() or step.truncated.any()
            observations = self.env.reset()[0] if has_ended else step.observations


Host = Callable[[Problem, BatchedEnv, Actor], Rollout]
_host: ContextVar[Host | None] = ContextVar("host", default=None)


def start_rollout(problem: Problem, env: BatchedEnv, actor: Actor) -> Rollout:
    """RLlib's runner, if there is one, makes `env` a vector environment and the network an RLModule."""
    host = _host.get()
    return host(problem, env, actor) if host else Rollout(env, actor, problem.action_values)


@contextmanager
def hosted_by(host: Host) -> Iterator[None]:
    token = _host.set(host)
    try:
        yield
    finally:
        _host.reset(token)
