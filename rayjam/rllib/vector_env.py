"""A problem's batched environment as an RLlib vector environment, which counts what passes through it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from ray.rllib.env.vector.vector_multi_agent_env import VectorMultiAgentEnv

from rayjam.meta.rollout import BatchedEnv, Step
from rayjam.rllib.episodes import EpisodeCallbacks


@dataclass
class Sampled:
    """What a runner sampled for one item of work."""

    env_steps: int = 0
    agent_steps: int = 0
    episodes: list[tuple[float, int]] = field(default_factory=list)
    """The return, summed over the agents, and the length of each episode that ended."""
    logged: dict[str, Any] = field(default_factory=dict)
    """What the callbacks gave to their `metrics_logger`."""


class VectorEnv(VectorMultiAgentEnv, BatchedEnv):
    """It takes and returns arrays over (environments, agents), where RLlib's own has lists of dicts."""

    def __init__(self, batched: BatchedEnv, sampled: Sampled) -> None:
        self.batched, self.sampled = batched, sampled
        self.num_envs, self.agents, self.envs = (
            batched.num_envs,
            batched.agents,
            getattr(batched, "envs", None),
        )
        self.callbacks: EpisodeCallbacks | None = None
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, np.int64)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """A task's episodes have their seeds already."""
        return self.batched.reset()

    def step(self, actions: np.ndarray) -> Step:
        acted = actions >= 0
        running = np.asarray(acted.any(1))
        if self.callbacks:
            self.callbacks.before_step(running)
        step = self.batched.step(actions)
        self.sampled.env_steps += int(np.count_nonzero(running))
        self.sampled.agent_steps += int(np.count_nonzero(acted))
        self._returns += step.rewards.sum(1)
        self._lengths += running
        for index in (step.terminated | step.truncated).nonzero()[0]:
            self.sampled.episodes.append((float(self._returns[index]), int(self._lengths[index])))
            self._returns[index] = self._lengths[index] = 0
        if self.callbacks:
            self.callbacks.after_step(actions, step)
        return step
