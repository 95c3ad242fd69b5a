"""One task as a MultiAgentEnv whose observations are the policy's inputs."""

from typing import Any

import numpy as np
from gymnasium import spaces
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from rayjam.meta import Task
from rayjam.rllib.adapters import ALL, Results
from rayjam.rllib.any_env.batch import Observations
from rayjam.rllib.any_env.layout import Layout
from rayjam.rllib.any_env.maker import Maker


def input_spaces(layout: Layout) -> tuple[spaces.Box, spaces.Discrete]:
    return spaces.Box(-np.inf, np.inf, (layout.width,), np.float32), spaces.Discrete(layout.actions)


class InputView(MultiAgentEnv):
    def __init__(self, maker: Maker, task: Task, seed: int) -> None:
        super().__init__()
        self.maker, self.task, self.rng = maker, task, np.random.default_rng(seed)
        self.batch = maker.batch(task, seed, 1)
        self.agents = self.possible_agents = list(self.batch.agents)
        observation_space, action_space = input_spaces(maker.layout)
        self.observation_spaces = dict.fromkeys(self.agents, observation_space)
        self.action_spaces = dict.fromkeys(self.agents, action_space)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        if seed is not None or self.batch.now.present.any():
            self.batch.close()
            self.batch = self.maker.batch(self.task, int(self.rng.integers(2**63)), 1)
        seen, _ = self.batch.reset()
        return self._by_agent(seen.inputs[0], seen.fresh[0]), {}

    def step(self, action_dict: Any) -> Results:
        before: Observations = self.batch.now
        acting, actions = before.acting, np.full(before.fresh.shape, -1)
        wanted = np.array([action_dict[self.possible_agents[place]] for place in np.flatnonzero(acting)], int)
        actions[acting] = self.maker.layout.made_legal(before.inputs[acting], wanted, self.rng)
        seen, rewards, terminated, truncated, _ = self.batch.step(actions)
        known, leaving = (before.present | seen.present)[0], (before.present & ~seen.present)[0]
        gone = self._by_agent(leaving, leaving)
        return (
            self._by_agent(seen.inputs[0], (seen.fresh[0] & known) | leaving),
            self._by_agent(rewards[0], known),
            {ALL: bool(terminated[0])} | ({} if truncated[0] else gone),
            {ALL: bool(truncated[0])} | (gone if truncated[0] else {}),
            {},
        )

    def close(self) -> None:
        self.batch.close()

    def _by_agent(self, values: np.ndarray, wanted: np.ndarray) -> dict[Any, Any]:
        return {self.possible_agents[place]: values[place] for place in np.flatnonzero(wanted)}
