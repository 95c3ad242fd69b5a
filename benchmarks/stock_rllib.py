"""Stock RLlib on an environment that costs nothing, with the `paper` scenario's shapes."""

import logging
import time
from typing import Any

import numpy as np
from gymnasium import spaces
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

PAIRS, CHANNELS, OBSERVATION, SLOTS = 100, 80, 165, 2000


class FreeEnv(MultiAgentEnv):
    def __init__(self, config: Any = None) -> None:
        super().__init__()
        inputs, actions = (config or {}).get("sizes", (OBSERVATION, CHANNELS))
        self.agents = self.possible_agents = [f"pair_{n}" for n in range(PAIRS)]
        self.observation_spaces = dict.fromkeys(self.agents, spaces.Box(0, 1, (inputs,), np.float32))
        self.action_spaces = dict.fromkeys(self.agents, spaces.Discrete(actions))
        self.observations = dict.fromkeys(self.agents, np.zeros(inputs, np.float32))
        self.rewards = dict.fromkeys(self.agents, 0.5)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[dict, dict]:
        self.slot = 0
        return dict(self.observations), {}

    def step(self, actions: dict) -> tuple[dict, dict, dict, dict, dict]:
        self.slot += 1
        return (
            dict(self.observations),
            dict(self.rewards),
            {"__all__": False},
            {"__all__": self.slot >= SLOTS},
            {},
        )


def _shared_policy(config: Any) -> Any:
    logging.getLogger("ray").setLevel(logging.ERROR)
    return (
        config.environment(FreeEnv)
        .env_runners(num_env_runners=0)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64]))
    )


def sampling_rate() -> float:
    """Agent-steps per CPU-second of the stock runner."""
    runner = MultiAgentEnvRunner(_shared_policy(PPOConfig()))
    runner.sample(num_timesteps=20)
    start = time.process_time()
    runner.sample(num_timesteps=400)
    return 400 * PAIRS / (time.process_time() - start)


def ppo_rate(inputs: int, actions: int, widths: list[int], minibatch: int, slots: int = 256) -> float:
    """Agent-steps per CPU-second of stock multi-agent PPO, with one pass over each batch."""
    config = (
        _shared_policy(PPOConfig())
        .environment(env_config={"sizes": (inputs, actions)})
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=widths, fcnet_activation="relu"))
        .training(train_batch_size_per_learner=slots * PAIRS, minibatch_size=minibatch, num_epochs=1)
        .multi_agent(count_steps_by="agent_steps")
        .env_runners(rollout_fragment_length=slots)
    )
    algorithm, key = config.build_algo(), "num_env_steps_sampled_lifetime"
    try:
        before, start = algorithm.train(), time.process_time()
        for _ in range(3):
            after = algorithm.train()
        seconds = time.process_time() - start
    finally:
        algorithm.stop()
    return (after["env_runners"][key] - before["env_runners"][key]) * PAIRS / seconds


def dqn_rate(slots: int = 30) -> float:
    """Agent-steps per CPU-second of stock multi-agent DQN, with 32 samples a pair in each slot."""
    config = _shared_policy(DQNConfig()).training(
        train_batch_size_per_learner=32 * PAIRS,
        num_steps_sampled_before_learning_starts=32,
        replay_buffer_config={"type": "MultiAgentEpisodeReplayBuffer", "capacity": 50_000},
    )
    algorithm = config.reporting(
        min_sample_timesteps_per_iteration=0, min_time_s_per_iteration=0
    ).build_algo()
    try:
        for _ in range(36):
            before = algorithm.train()
        start = time.process_time()
        for _ in range(slots):
            after = algorithm.train()
        seconds = time.process_time() - start
    finally:
        algorithm.stop()
    stepped, trained = (
        after[part][key] - before[part][key]
        if part == "env_runners"
        else after[part]["shared"][key] - before[part]["shared"][key]
        for part, key in (
            ("env_runners", "num_env_steps_sampled_lifetime"),
            ("learners", "num_module_steps_trained_lifetime"),
        )
    )
    if stepped != slots or trained != slots * 32 * PAIRS:
        raise RuntimeError(f"stock DQN did other work than ours: {stepped} slots and {trained} samples")
    return slots * PAIRS / seconds
