"""Small environments, sound and faulty, in each of the interfaces."""

import os
import random

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv
from ray.rllib.env.multi_agent_env import MultiAgentEnv

UNIT = spaces.Box(0, 1, (1,), np.float32)
HALF = np.array([0.5], np.float32)


class Arms(gymnasium.Env):
    """One arm pays. `fault` spoils it in one way, after `after` steps of an episode."""

    def __init__(self, goal=0, arms=5, steps=4, fault="", after=2):
        self.goal, self.steps, self.fault, self.after = goal, steps, fault, after
        self.observation_space, self.action_space = UNIT, spaces.Discrete(arms, start=10)
        if fault == "continuous":
            self.action_space = UNIT
        if fault == "text":
            self.observation_space = spaces.Text(5)

    def reset(self, *, seed=None, options=None):
        self.taken = 0
        return HALF, {}

    def step(self, action):
        self.taken += 1
        fault = self.fault if self.taken > self.after else ""
        if fault == "raise" or (fault == "raise-in-runner" and os.getpid() != int(self.goal)):
            raise KeyError("a fault of the environment")
        if fault == "exit":
            raise SystemExit(0)
        observation = {"nan": HALF * np.nan, "long": np.zeros(3, np.float32)}.get(fault, HALF)
        reward = {"inf": np.inf, "vector": np.ones(2)}.get(fault, float(action - 10 == self.goal))
        if fault == "four-results":
            return observation, reward, False, {}
        return observation, reward, self.taken == self.steps, False, {}


class Noisy(Arms):
    """Draws from every global generator."""

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + random.random() + np.random.random(), *rest  # noqa: NPY002


class OwnSeed(Arms):
    """Ignores the seed of reset, as mobile-env does. Its observation is its episode's own number."""

    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes, self.taken = self.episodes + 1, 0
        return np.array([self.episodes], np.float32), {}


class Switches(gymnasium.Env):
    """Copy a nested observation with two choices at once. One combination is masked."""

    def __init__(self, config):
        self.observation_space = spaces.Dict(
            first=spaces.Discrete(2), second=spaces.Tuple([spaces.Discrete(3)])
        )
        self.action_space = spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted = (1, 2)
        while self.wanted == (1, 2):
            self.wanted = int(self.np_random.integers(2)), int(self.np_random.integers(3))
        self.seen = {"first": self.wanted[0], "second": (self.wanted[1],)}
        return self.seen, {"action_mask": [1, 1, 1, 1, 1, 0]}

    def step(self, action):
        assert self.action_space.contains(action) and tuple(action) != (1, 2)
        return self.seen, float(tuple(action) == self.wanted), True, False, {}


class Crowd(ParallelEnv):
    """An agent earns 1 if it is alone on its channel. With `tells`, the infos give a mean action."""

    def __init__(self, count=3, channels=3, tells=False):
        self.possible_agents, self.channels, self.tells = (
            [f"radio_{n}" for n in range(count)],
            channels,
            tells,
        )

    def observation_space(self, agent):
        return UNIT

    def action_space(self, agent):
        return spaces.Discrete(self.channels)

    def reset(self, seed=None, options=None):
        self.agents, self.taken = list(self.possible_agents), 0
        return dict.fromkeys(self.agents, HALF), self._infos()

    def step(self, actions):
        self.taken += 1
        names, is_over, chosen = self.agents, self.taken == 5, list(actions.values())
        self.agents = [] if is_over else names
        rewards = {name: float(chosen.count(actions[name]) == 1) for name in names}
        return (
            dict.fromkeys(names, HALF),
            rewards,
            dict.fromkeys(names, False),
            dict.fromkeys(names, is_over),
            self._infos(),
        )

    def _infos(self):
        info = {"mean_action": np.arange(self.channels) / 10} if self.tells else {}
        return dict.fromkeys(self.possible_agents, info)


class Relay(MultiAgentEnv):
    """`a` and `b` take turns. `a` leaves after two actions and `late` joins, with other spaces.

    Action 1 pays its agent 1, a step later, when that agent has no observation.
    """

    TURNS = ("a", "b", "a", "b", "late", "b")

    def __init__(self, config=None):
        super().__init__()
        self.agents = self.possible_agents = ["a", "b"] + ([] if (config or {}).get("stranger") else ["late"])
        self.observation_spaces = {"a": UNIT, "b": UNIT, "late": spaces.Discrete(2)}
        self.action_spaces = {"a": spaces.Discrete(2), "b": spaces.Discrete(2), "late": spaces.Discrete(3)}

    def reset(self, *, seed=None, options=None):
        self.turn = 0
        return {"a": HALF}, {}

    def step(self, action_dict):
        ((agent, action),) = action_dict.items()
        assert agent == self.TURNS[self.turn] and self.action_spaces[agent].contains(action)
        self.turn += 1
        is_over = self.turn == len(self.TURNS)
        following = (
            {} if is_over else {name: 1 if name == "late" else HALF for name in self.TURNS[self.turn :][:1]}
        )
        return (
            following,
            {agent: float(action == 1)},
            {"__all__": is_over, "a": self.turn == 3},
            {"__all__": False},
            {},
        )


def make_arms(env_config):
    return Arms(**env_config)
