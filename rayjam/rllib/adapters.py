"""PettingZoo and Gymnasium environments as RLlib MultiAgentEnvs, with the agents in their own order."""

from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import aec_to_parallel
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv

from rayjam.errors import InputError

ALL, ONLY_AGENT = "__all__", "agent"
Results = tuple[Any, Any, Any, Any, Any]


class ProblemEnv(MultiAgentEnv):
    """A PettingZoo ParallelEnv. RLlib's own wrapper reorders the agents, on which a network may depend."""

    def __init__(self, view: ParallelEnv) -> None:
        super().__init__()
        self.view = view
        if not getattr(view, "possible_agents", None):
            raise InputError(
                f"{type(view).__name__} must list every agent that can appear in possible_agents"
            )
        self.possible_agents = list(view.possible_agents)
        self.agents = list(view.possible_agents)
        self.observation_spaces = {agent: view.observation_space(agent) for agent in self.possible_agents}
        self.action_spaces = {agent: view.action_space(agent) for agent in self.possible_agents}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observations, infos = self.view.reset(seed=seed, options=options)
        self.agents = self._staying = list(self.view.agents)
        return observations, infos

    def step(self, action_dict: Any) -> Results:
        observations, rewards, terminated, truncated, infos = self.view.step(action_dict)
        # Some environments flag an agent and go on listing it, and some drop it with no flag.
        listed = set(self.view.agents)
        dropped = {agent: True for agent in self._staying if agent not in listed and not truncated.get(agent)}
        terminated = {**terminated, **dropped}
        self._staying = [one for one in self.view.agents if not (terminated.get(one) or truncated.get(one))]
        self.agents = list(dict.fromkeys([*observations, *self._staying]))  # RLlib wants leaving ones listed
        over, cut = not self._staying, any(truncated.values())
        return (
            observations,
            rewards,
            terminated | {ALL: over and not cut},
            {**truncated, ALL: over and cut},
            infos,
        )

    def close(self) -> None:
        self.view.close()


class SingleAgentEnv(MultiAgentEnv):
    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__()
        self.env = env
        self.agents = self.possible_agents = [ONLY_AGENT]
        self.observation_spaces = {ONLY_AGENT: env.observation_space}
        self.action_spaces = {ONLY_AGENT: env.action_space}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observation, info = self.env.reset(seed=seed, options=options)
        return {ONLY_AGENT: observation}, {ONLY_AGENT: info}

    def step(self, action_dict: Any) -> Results:
        observation, reward, terminated, truncated, info = self.env.step(action_dict[ONLY_AGENT])
        return (
            {ONLY_AGENT: observation},
            {ONLY_AGENT: reward},
            {ALL: terminated},
            {ALL: truncated},
            {ONLY_AGENT: info},
        )

    def close(self) -> None:
        self.env.close()


class KeyedEnv(SingleAgentEnv):
    """A Gymnasium environment whose observations and actions are both keyed by agent, as mobile-env's are."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.observation_spaces = dict(env.observation_space)  # type: ignore[call-overload]
        self.action_spaces = dict(env.action_space)  # type: ignore[call-overload]
        self.agents = self.possible_agents = list(self.action_spaces)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observations, info = self.env.reset(seed=seed, options=options)
        return observations, {agent: info[agent] for agent in observations if agent in info}

    def step(self, action_dict: Any) -> Results:
        observations, rewards, terminated, truncated, info = self.env.step(action_dict)
        if not isinstance(rewards, Mapping):  # a team's reward, which its episode return counts once
            rewards = dict.fromkeys(action_dict, float(rewards) / max(len(action_dict), 1))  # type: ignore[assignment]
        infos = {agent: info[agent] for agent in observations if agent in info}
        return observations, rewards, {ALL: terminated}, {ALL: truncated}, infos


def as_multi_agent(env: Any) -> MultiAgentEnv:
    """The environment itself if it is one already."""
    if isinstance(env, gymnasium.Wrapper) and isinstance(env.unwrapped, MultiAgentEnv):
        return env.unwrapped
    if isinstance(env, MultiAgentEnv):
        return env
    if isinstance(env, AECEnv):
        return (
            ProblemEnv(aec_to_parallel(env)) if env.metadata.get("is_parallelizable") else PettingZooEnv(env)
        )
    if isinstance(env, ParallelEnv):
        return ProblemEnv(env)
    if not isinstance(env, gymnasium.Env):
        raise InputError(
            f"a {type(env).__name__} is no RLlib MultiAgentEnv, PettingZoo or Gymnasium environment"
        )
    return KeyedEnv(env) if is_keyed_by_agent(env) else SingleAgentEnv(env)


def is_keyed_by_agent(env: gymnasium.Env) -> bool:
    seen, chosen = env.observation_space, env.action_space
    return isinstance(seen, spaces.Dict) and isinstance(chosen, spaces.Dict) and set(seen) == set(chosen)
