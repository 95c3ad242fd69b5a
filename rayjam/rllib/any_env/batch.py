"""Copies of an RLlib MultiAgentEnv as one batched environment. Agents may take turns, join and leave."""

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from rayjam.errors import InputError, RunError
from rayjam.meta.rollout import BatchedEnv, Step
from rayjam.rllib.adapters import ALL
from rayjam.rllib.any_env.creators import CONTRACT, agents_of, explained
from rayjam.rllib.any_env.layout import AgentSpaces, Layout, check_same_spaces, mask_of, spaces_by_agent

MEAN_ACTION = "mean_action"


@dataclass
class Observations:
    """Arrays over (environments, agents)."""

    inputs: np.ndarray
    """Each agent's latest vector, as `Layout` has it."""
    fresh: np.ndarray
    """Whether it came with this step."""
    present: np.ndarray
    """Whether the agent has appeared in this episode, and not yet left."""
    elapsed: np.ndarray
    """(environments,): the episode's steps so far."""
    rewards: np.ndarray
    """(environments, agents, 2): each agent's latest reward, and its mean in this episode. For critics."""

    @property
    def acting(self) -> np.ndarray:
        return self.fresh & self.present

    def copy(self) -> "Observations":
        return Observations(*(array.copy() for array in vars(self).values()))


class EnvBatch(BatchedEnv):
    """`next_seed` gives each episode's seed. `title` names the environment and its task in messages."""

    def __init__(
        self,
        envs: list[MultiAgentEnv],
        layout: Layout,
        next_seed: Callable[[], int],
        max_steps: int,
        title: str,
    ) -> None:
        self.envs, self.layout, self.next_seed = envs, layout, next_seed
        self.max_steps, self.title = max_steps, title
        self.close = weakref.finalize(self, _close, envs)  # a stream has no end at which to call it
        with explained(title, InputError):
            self.agents = agents_of(envs[0])
            self.spaces = spaces_by_agent(envs[0], self.agents)
            self._check_sizes()
        self.num_envs, self._places = len(envs), {agent: place for place, agent in enumerate(self.agents)}
        self._is_plain = all(
            isinstance(one.observation, spaces.Box) and one.size == layout.observation_size
            for one in self.spaces
        )
        shape = (self.num_envs, len(self.agents))
        self._blank = self._blank_inputs()
        self.now = Observations(
            np.tile(self._blank, (self.num_envs, 1, 1)),
            np.zeros(shape, bool),
            np.zeros(shape, bool),
            np.zeros(self.num_envs, np.int64),
            np.zeros((*shape, 2), np.float32),
        )
        self._last_actions, self._is_over = np.full(shape, -1), np.ones(self.num_envs, bool)
        self._latest: list[tuple[Any, Any]] = [({}, {})] * self.num_envs
        self.episodes_left = np.full(self.num_envs, np.inf)
        """A copy with none left rests."""

    def reset(self) -> tuple[Observations, dict[str, Any]]:
        if len(starting := np.flatnonzero(self._is_over & (self.episodes_left > 0))):
            self.now = now = self.now.copy()
            now.inputs[starting], now.elapsed[starting], now.rewards[starting] = self._blank, 0, 0
            self._last_actions[starting], self._is_over[starting] = -1, False
            self.episodes_left[starting] -= 1
            with explained(f"{self.title} failed in reset()", contract=CONTRACT):
                for index in starting.tolist():
                    now.fresh[index] = False
                    self._read(index, *self.envs[index].reset(seed=self.next_seed()))
                self._check_finite(now.inputs, "an observation")
        return self.now, {}

    def step(self, actions: np.ndarray) -> Step:
        self.now = now = self.now.copy()
        now.fresh[:] = False
        rewards = np.zeros(actions.shape, np.float64)
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        np.copyto(self._last_actions, actions, where=actions >= 0)
        if self.layout.has_mean_action:
            self._write_actions(now)
        with explained(f"{self.title} failed in step()", contract=CONTRACT):
            for index in np.flatnonzero(~self._is_over).tolist():
                terminated[index], truncated[index] = self._step_one(index, actions[index], rewards[index])
            self._check_finite(now.inputs, "an observation")
            self._check_finite(rewards, "a reward")
        now.rewards[..., 0] = rewards
        now.rewards[..., 1] += (rewards - now.rewards[..., 1]) / np.maximum(now.elapsed, 1)[:, None]
        self._is_over |= terminated | truncated
        now.present[self._is_over] = False
        return Step(now, rewards, terminated, truncated, {})

    def agent_observations(self, index: int) -> dict[Any, Any]:
        return self._latest[index][0]

    def agent_infos(self, index: int) -> dict[Any, Any]:
        return self._latest[index][1]

    def _step_one(self, index: int, actions: np.ndarray, rewards: np.ndarray) -> tuple[bool, bool]:
        chosen = {
            agent: own.action_at(number)
            for agent, own, number in zip(self.agents, self.spaces, actions.tolist(), strict=True)
            if number >= 0
        }
        observations, earned, terminated, truncated, infos = self.envs[index].step(chosen)
        self._read(index, observations, infos)
        rewards[self._places_of(earned)] = [_number(one) for one in earned.values()]
        leaving = [
            agent for flags in (terminated, truncated) for agent in flags if flags[agent] and agent != ALL
        ]
        present = self.now.present[index]
        present[self._places_of(leaving)] = False
        self.now.elapsed[index] += 1
        # An environment that never sets `__all__` ends when its last agent leaves.
        has_ended = terminated.get(ALL, not present.any() and not any(truncated.values()))
        is_cut = truncated.get(ALL, ALL not in terminated and not present.any())
        return bool(has_ended), not has_ended and bool(is_cut or self.now.elapsed[index] >= self.max_steps)

    def _read(self, index: int, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        self._latest[index] = observations, infos
        if not observations:
            return
        layout, inputs, places = self.layout, self.now.inputs[index], self._places_of(observations)
        self.now.fresh[index, places] = self.now.present[index, places] = True
        rows = [np.ravel(one) for one in observations.values()] if self._is_plain else []
        if rows and all(len(row) == layout.observation_size for row in rows):
            inputs[places, layout.observation] = rows
        else:
            for place, observation in zip(places, observations.values(), strict=True):
                inputs[place, : self.spaces[place].size] = self.spaces[place].flatten(observation)
        if layout.has_mask or (layout.has_mean_action and any(infos.values())):
            for place, (agent, observation) in zip(places, observations.items(), strict=True):
                self._read_extras(inputs[place], self.spaces[place], observation, infos.get(agent))

    def _read_extras(self, inputs: np.ndarray, own: AgentSpaces, observation: Any, info: Any) -> None:
        layout, actions = self.layout, own.actions
        if layout.has_mask and (mask := mask_of(observation, info)) is not None:
            inputs[layout.mask][:actions] = _one_for_each_action(own.combined(mask), actions, "action_mask")
        if layout.has_mean_action and isinstance(info, Mapping) and MEAN_ACTION in info:
            inputs[layout.mean_action] = 0
            inputs[layout.mean_action][:actions] = _one_for_each_action(
                info[MEAN_ACTION], actions, MEAN_ACTION
            )

    def _write_actions(self, now: Observations) -> None:
        """ā: the mean of the other present agents' last actions, one-hot. The infos may replace it."""
        own = (self._last_actions[..., None] == np.arange(self.layout.actions)).astype(np.float32)
        counted = own * now.present[..., None]
        others = counted.sum(1, keepdims=True) - counted
        now.inputs[..., self.layout.mean_action] = others / np.maximum(others.sum(2, keepdims=True), 1)
        now.inputs[..., self.layout.last_action] = own

    def _blank_inputs(self) -> np.ndarray:
        layout = self.layout
        inputs = np.zeros((len(self.agents), layout.width), np.float32)
        if layout.has_mask:
            inputs[:, layout.mask] = np.arange(layout.actions) < [[one.actions] for one in self.spaces]
        if layout.identities:
            inputs[:, -1] = np.arange(len(self.agents)) % layout.identities / layout.identities
        return inputs

    def _places_of(self, agents: Any) -> list[int]:
        try:
            return [self._places[agent] for agent in agents]
        except KeyError as error:
            raise InputError(
                f"agent {error} appeared, and is not among its possible_agents; list all there"
            ) from None

    def _check_sizes(self) -> None:
        sizes = max(one.size for one in self.spaces), max(one.actions for one in self.spaces)
        check_same_spaces("it", sizes, (self.layout.observation_size, self.layout.actions))
        if not self.layout.has_mask:
            check_same_spaces("an agent", (sizes[0], min(one.actions for one in self.spaces)), sizes)

    @staticmethod
    def _check_finite(values: np.ndarray, what: str) -> None:
        if not np.isfinite(values).all():
            raise RunError(f"{what} is NaN or infinite")


def _close(envs: list[MultiAgentEnv]) -> None:
    for env in envs:
        with suppress(Exception):  # its results are in, and nobody is left to tell
            env.close()


def _number(reward: Any) -> float:
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise InputError(f"a reward must be one number, not {reward!r:.60}") from None


def _one_for_each_action(values: Any, actions: int, name: str) -> np.ndarray:
    flat = np.ravel(values)
    if len(flat) != actions:
        raise InputError(f"its {name} has {len(flat)} numbers, and needs one for each of {actions} actions")
    return flat
