"""An environment's spaces as one vector for each agent, and its actions as numbers from 0."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from rayjam.errors import InputError

MAX_ACTIONS, MAX_OBSERVATION = 4096, 100_000
MASK = "action_mask"


@dataclass(frozen=True)
class AgentSpaces:
    observation: spaces.Space
    action: spaces.Space

    @cached_property
    def size(self) -> int:
        """Of the flattened observation, with a Discrete part one-hot."""
        if not self.observation.is_np_flattenable or _holds_text(self.observation):
            raise InputError(f"the observation space {self.observation} is no fixed list of numbers")
        size = spaces.flatdim(self.observation)
        if size > MAX_OBSERVATION:
            raise InputError(f"an observation has {size:,} numbers, past the limit of {MAX_OBSERVATION:,}")
        return size

    @cached_property
    def actions(self) -> int:
        """Several discrete choices at once count as all their combinations."""
        count = _count(self.action)
        if count > MAX_ACTIONS:
            raise InputError(f"{self.action} has {count:,} actions, past the limit of {MAX_ACTIONS:,}")
        return count

    def flatten(self, observation: Any) -> np.ndarray:
        if (
            isinstance(self.observation, spaces.Discrete)
            and not 0 <= observation - self.observation.start < self.size
        ):
            raise InputError(f"the observation {observation!r} is outside its space, {self.observation}")
        flat = np.ravel(spaces.flatten(self.observation, observation))  # type: ignore[arg-type]
        if len(flat) != self.size:
            raise InputError(
                f"an observation has {len(flat)} numbers, but its space, {self.observation}, has {self.size}"
            )
        return flat

    def combined(self, mask: Any) -> Any:
        """A MultiDiscrete's mask for each choice, as a tuple or end to end, as one for each combination."""
        if not isinstance(self.action, spaces.MultiDiscrete):
            return mask
        flat, sizes = np.hstack(mask), self.action.nvec.ravel()
        return (
            reduce(np.multiply.outer, np.split(flat, sizes.cumsum()[:-1]))
            if len(flat) == sizes.sum()
            else flat
        )

    def action_at(self, number: int) -> Any:
        return _action_at(self.action, number)


def spaces_by_agent(env: MultiAgentEnv, agents: Sequence[Any]) -> list[AgentSpaces]:
    found = []
    for agent in agents:
        pair = env.get_observation_space(agent), env.get_action_space(agent)
        if not all(isinstance(one, spaces.Space) for one in pair):
            raise InputError(
                f"agent {agent!r} needs a Gymnasium observation space and action space, not {pair}"
            )
        found.append(AgentSpaces(*pair))
    return found


def check_same_spaces(title: str, sizes: tuple[int, int], others: tuple[int, int]) -> None:
    if sizes != others:
        raise InputError(
            f"{title} has observations of {sizes[0]} numbers and {sizes[1]} actions, and another task has "
            f"{others[0]} and {others[1]}. One network serves all tasks, so no domain may change a space"
        )


def mask_of(observation: Any, info: Any) -> Any:
    """The legal actions, where PettingZoo, RLlib or Gymnasium put them; None if they are not given."""
    if isinstance(observation, Mapping) and MASK in observation:
        return observation[MASK]
    return info.get(MASK) if isinstance(info, Mapping) else None


@dataclass(frozen=True)
class Layout:
    """The policy's input: observation, mean action, own last action, legal actions, identity.

    A part that does not apply has no columns. Agents with smaller spaces get zeros.
    """

    observation_size: int
    actions: int
    has_mean_action: bool
    has_mask: bool
    identities: int
    """The identity is one number, the agent's place over this, wrapped into [0, 1)."""
    agents: int
    """The most that a task has."""

    @property
    def has_others(self) -> bool:
        return self.agents > 1

    @property
    def observation(self) -> slice:
        return slice(0, self.observation_size)

    @property
    def mean_action(self) -> slice:
        return _after(self.observation, self.actions * self.has_mean_action)

    @property
    def last_action(self) -> slice:
        return _after(self.mean_action, self.actions * self.has_mean_action)

    @property
    def mask(self) -> slice:
        return _after(self.last_action, self.actions * self.has_mask)

    @property
    def width(self) -> int:
        return self.mask.stop + bool(self.identities)

    def describe(self) -> str:
        parts = {
            "the flattened observation": self.observation,
            "the mean action": self.mean_action,
            "its own last action, one-hot": self.last_action,
            "1 for each legal action": self.mask,
            f"its place among the sorted agents, modulo {self.identities}, over {self.identities}": slice(
                self.mask.stop, self.width
            ),
        }
        return "; ".join(
            f"{name} ({one.stop - one.start})" for name, one in parts.items() if one.stop > one.start
        )

    def made_legal(self, inputs: np.ndarray, actions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A stock policy knows no mask, so an illegal action of its own becomes a random legal one."""
        if not self.has_mask:
            return actions
        legal = inputs[:, self.mask] > 0
        anything = (legal + rng.random(legal.shape)).argmax(1)
        return np.where(legal[np.arange(len(actions)), actions], actions, anything)


def _after(columns: slice, count: int) -> slice:
    return slice(columns.stop, columns.stop + count)


def _parts(space: spaces.Space) -> list[spaces.Space]:
    if isinstance(space, spaces.Dict):
        return list(space.values())
    return list(space.spaces) if isinstance(space, spaces.Tuple) else []


def _holds_text(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Text) or any(map(_holds_text, _parts(space)))


def _count(space: spaces.Space) -> int:
    if isinstance(space, spaces.Discrete):
        return int(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return math.prod(space.nvec.ravel().tolist())
    if isinstance(space, spaces.MultiBinary):
        return 2 ** math.prod(space.shape)
    if parts := _parts(space):
        return math.prod(map(_count, parts))
    raise InputError(f"actions must be discrete, and the action space is {space}")


def _action_at(space: spaces.Space, number: int) -> Any:
    if isinstance(space, spaces.Discrete):
        return number + int(space.start)
    if isinstance(space, spaces.MultiDiscrete):
        return np.reshape(np.unravel_index(number, space.nvec.ravel()), space.shape) + space.start
    if isinstance(space, spaces.MultiBinary):
        return np.reshape(np.unravel_index(number, [2] * math.prod(space.shape)), space.shape).astype(np.int8)
    parts = _parts(space)
    numbers = np.unravel_index(number, list(map(_count, parts)))
    chosen = [_action_at(part, int(one)) for part, one in zip(parts, numbers, strict=True)]
    return dict(zip(space, chosen, strict=True)) if isinstance(space, spaces.Dict) else tuple(chosen)
