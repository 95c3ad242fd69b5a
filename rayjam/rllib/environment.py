"""Any problem's PettingZoo view as an RLlib MultiAgentEnv, with the agents in their own order."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pettingzoo import ParallelEnv
from pydantic import Field
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

from rayjam.config import Settings, load_config, presets, suggestion, validate
from rayjam.errors import InputError
from rayjam.meta import Split, Task, derive_seed
from rayjam.policy import load_policy, make_problem


class ViewSettings(Settings):
    """The `env_config` of a registered environment."""

    config: Any = None
    """A preset, a config file or a mapping."""
    policy: str | None = None
    """Instead of `config`: a saved policy, whose config and adapted weights the environment is built with."""
    overrides: dict[str, Any] = Field(default_factory=dict)
    split: Split = "train"
    task: str | None = None
    """A task of the split, by name. Null gives each runner's copies the split's tasks in turn."""
    seed: int | None = None


class ProblemEnv(MultiAgentEnv):
    """RLlib's own PettingZoo wrapper reorders the agents, and a network per pair depends on their order."""

    def __init__(self, view: ParallelEnv) -> None:
        super().__init__()
        self.view = view
        self.possible_agents = list(view.possible_agents)
        self.agents = list(view.possible_agents)
        self.observation_spaces = {agent: view.observation_space(agent) for agent in self.possible_agents}
        self.action_spaces = {agent: view.action_space(agent) for agent in self.possible_agents}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observations, infos = self.view.reset(seed=seed, options=options)
        self.agents = list(self.view.agents)
        return observations, infos

    def step(self, action_dict: Any) -> tuple[Any, Any, Any, Any, Any]:
        observations, rewards, terminated, truncated, infos = self.view.step(action_dict)
        over, cut = not self.view.agents, any(truncated.values())
        terminated, truncated = (
            terminated | {"__all__": over and not cut},
            truncated | {"__all__": over and cut},
        )
        return observations, rewards, terminated, truncated, infos

    def close(self) -> None:
        self.view.close()


def make_environment(env_config: Mapping[str, Any], preset: str | None = None) -> ProblemEnv:
    settings = validate(ViewSettings, {"config": preset, **env_config}, "env_config")
    policy = load_policy(settings.policy, settings.overrides) if settings.policy else None
    problem = policy.problem if policy else make_problem(load_config(settings.config, settings.overrides))
    problem.check()
    problem.prepare([settings.split])
    copy = sum(getattr(env_config, index, 0) or 0 for index in ("worker_index", "vector_index"))
    task = _task(problem.tasks(settings.split), settings.task, copy)
    seed = derive_seed(problem.config.seed, "view", copy) if settings.seed is None else settings.seed
    weights = policy.adapted_weights(task, seed)[0] if policy else problem.initial_weights(seed)
    return ProblemEnv(problem.environment(weights, task, seed))


def _task(tasks: list[Task], name: str | None, copy: int) -> Task:
    by_name = {task["name"]: task for task in tasks}
    if name is not None and name not in by_name:
        raise InputError(f"env_config: the split has no task '{name}'{suggestion(name, by_name)}")
    return tasks[copy % len(tasks)] if name is None else by_name[name]


def register_environments() -> None:
    """Register `rayjam` and, for each preset, `rayjam-PRESET`. Their `env_config` is `ViewSettings`."""
    register_env("rayjam", make_environment)
    for preset in presets():
        register_env(f"rayjam-{preset}", partial(make_environment, preset=preset))
