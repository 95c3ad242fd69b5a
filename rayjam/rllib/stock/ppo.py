"""The `ppo` baseline: RLlib's own PPO, on the training tasks and the inputs that our policy has."""

from collections.abc import Generator, Iterator
from contextlib import closing
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np
import ray
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.util.debug import log_once

from rayjam.config import RunConfig, override
from rayjam.errors import InputError
from rayjam.meta import Trainer, derive_seed, one_thread
from rayjam.meta.rollout import Rollout, hosted_by
from rayjam.policy import make_problem
from rayjam.ray_private import WithoutLogFolder
from rayjam.rllib.adapters import ALL, Results, as_multi_agent
from rayjam.rllib.any_env.creators import global_seeds
from rayjam.rllib.module import suppress_module_warning
from rayjam.rllib.problems import problem_from
from rayjam.rllib.spaces import iteration_tasks
from rayjam.rllib.stock.policy import StockPolicy
from rayjam.rllib.vector_env import Sampled, VectorEnv

MODULE = "shared"
TRAINING = {
    "train_batch_size_per_learner": 4000,
    "minibatch_size": 256,
    "num_epochs": 6,
    "lr": 3e-4,
    "lambda_": 0.9,
    "vf_clip_param": 1e9,
    "entropy_coeff": 0.01,
}
"""The best of six settings, RLlib's defaults among them, on the validation tasks of examples/spread.yaml."""
MOST_TASKS, COPIES, SCALING_STEPS = 100, 8, 20


class _PPO(WithoutLogFolder, PPO):
    pass


class TrainingTasks(MultiAgentEnv):
    """Another training task in each episode, with inputs divided by `scale`.

    Agents are numbered, since RLlib keeps them in sets, where names come in another order in each process.
    """

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.problem, self.scale = problem_from(settings["run"]), settings.get("scale", np.float32(1))
        self.tasks, self.weights = self.problem.tasks("train")[:MOST_TASKS], self.problem.initial_weights(0)
        self.rng = np.random.default_rng(derive_seed(self.problem.config.seed, "ppo"))
        self.env: Any = None
        self.names = settings.get("names") or sorted(
            {name for task in self.tasks for name in self._switch_to(task).possible_agents}, key=str
        )
        self.numbers = {name: number for number, name in enumerate(self.names)} | {ALL: ALL}
        self.agents = self.possible_agents = list(range(len(self.names)))
        observation_space, action_space = self.problem.spaces()
        self.observation_spaces = dict.fromkeys(self.agents, observation_space)
        self.action_spaces = dict.fromkeys(self.agents, action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is not None:  # RLlib gives each copy its own, once
            self.rng = np.random.default_rng(seed)
        task = self.tasks[self.rng.integers(len(self.tasks))]
        return self._scaled(self._switch_to(task).reset()[0]), {}

    def step(self, action_dict: Any) -> Results:
        observations, *others, _ = self.env.step(
            {self.names[one]: action for one, action in action_dict.items()}
        )
        rewards, terminated, truncated = (
            {self.numbers[name]: value for name, value in one.items()} for one in others
        )
        return self._scaled(observations), rewards, terminated, truncated, {}

    def close(self) -> None:
        if self.env is not None:
            self.env.close()

    def _switch_to(self, task: Any) -> MultiAgentEnv:
        self.close()
        self.env = as_multi_agent(self.problem.environment(self.weights, task, int(self.rng.integers(2**63))))
        return self.env

    def _scaled(self, observations: dict[Any, np.ndarray]) -> dict[Any, np.ndarray]:
        return {self.numbers[name]: one / self.scale for name, one in observations.items()}


def train_ppo(config: RunConfig) -> StockPolicy:
    wanted = config.ppo.agent_steps or own_agent_steps(config)
    with closing(ppo_iterations(config)) as iterations:
        return next(policy for agent_steps, policy in iterations if agent_steps >= wanted)


def ppo_iterations(config: RunConfig) -> Generator[tuple[int, StockPolicy], None, None]:
    """After each of PPO's iterations, without end: the agent-steps so far, and a copy of the policy."""
    if not ray.is_initialized():
        raise InputError("the ppo baseline needs Ray: use rayjam.evaluate, which starts it")
    run = config.model_dump_json()
    problem_from(run).prepare(["train"])
    for kind in (PPO, _PPO):
        log_once(f"{kind.__name__}_on_new_api_stack")  # suppresses RLlib's notice about its old one
    suppress_module_warning()
    with one_thread(), global_seeds(derive_seed(config.seed, "ppo")):
        unscaled = TrainingTasks({"run": run})
        scale = _input_scale(unscaled)
        unscaled.close()
        algorithm = _ppo_config(config, {"run": run, "scale": scale, "names": unscaled.names}).build_algo()
        try:
            while True:
                sampled = algorithm.train()["env_runners"]["num_agent_steps_sampled_lifetime"]
                yield (
                    int(sum(sampled.values())),
                    StockPolicy({MODULE: deepcopy(algorithm.get_module(MODULE))}, scale),
                )
        finally:
            algorithm.stop()


def own_agent_steps(config: RunConfig) -> int:
    """What training this config would sample, if every iteration were like the first."""
    problem, sampled = make_problem(override(config, {"iterations": 1})), Sampled()
    problem.prepare(["train"])
    with hosted_by(
        lambda problem, env, actor: Rollout(VectorEnv(env, sampled), actor, problem.action_values)
    ):
        Trainer(problem).step(iteration_tasks(problem, 0))
    if not sampled.agent_steps * config.iterations:
        raise InputError("ppo.agent_steps: give it, since this config's own training samples no environment")
    return sampled.agent_steps * config.iterations


def _ppo_config(config: RunConfig, env_config: dict[str, Any]) -> PPOConfig:
    stock = (
        PPOConfig(_PPO)
        .environment(TrainingTasks, env_config=env_config, disable_env_checking=True)
        .env_runners(num_env_runners=0, num_envs_per_env_runner=COPIES)
        .multi_agent(
            policies={MODULE}, policy_mapping_fn=lambda *_, **__: MODULE, count_steps_by="agent_steps"
        )
        .debugging(seed=config.seed % 2**31, log_sys_usage=False)
    )
    try:
        return stock.training(**TRAINING | config.ppo.training)
    except (TypeError, ValueError) as error:
        raise InputError(f"ppo.training: {error}") from None


def _input_scale(env: TrainingTasks) -> np.ndarray:
    """Each input's largest size under random actions, or 1 if that is more: stock PPO does not scale them."""
    observation_space, action_space = env.problem.spaces()
    seen, actions = [np.ones(observation_space.shape or (), np.float32)], int(action_space.n)  # type: ignore[attr-defined]
    for observations in islice(_at_random(env, actions), SCALING_STEPS):
        seen += observations.values()
    return np.abs(seen).max(0)


def _at_random(env: TrainingTasks, actions: int) -> Iterator[dict[Any, np.ndarray]]:
    while True:
        observations, _ = env.reset()
        gone: dict[Any, bool] = {}
        while not gone.get(ALL):
            yield observations
            chosen = {agent: int(env.rng.integers(actions)) for agent in observations if not gone.get(agent)}
            observations, _, terminated, truncated, _ = env.step(chosen)
            gone = {agent: terminated.get(agent) or truncated.get(agent) for agent in terminated | truncated}
