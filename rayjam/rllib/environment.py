"""Any problem's environment view, registered with RLlib."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import Field
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

from rayjam.config import Settings, load_config, presets, suggestion, validate
from rayjam.errors import InputError
from rayjam.meta import Split, Task, derive_seed
from rayjam.policy import load_policy, make_problem
from rayjam.rllib.adapters import as_multi_agent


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


def make_environment(env_config: Mapping[str, Any], preset: str | None = None) -> MultiAgentEnv:
    settings = validate(ViewSettings, {"config": preset, **env_config}, "env_config")
    policy = load_policy(settings.policy, settings.overrides) if settings.policy else None
    problem = policy.problem if policy else make_problem(load_config(settings.config, settings.overrides))
    problem.check()
    problem.prepare([settings.split])
    copy = sum(getattr(env_config, index, 0) or 0 for index in ("worker_index", "vector_index"))
    task = _task(problem.tasks(settings.split), settings.task, copy)
    seed = derive_seed(problem.config.seed, "view", copy) if settings.seed is None else settings.seed
    # A view that depends on weights must be the same in each copy, and when a checkpoint is scored.
    weights = policy.adapted_weights(task, seed)[0] if policy else problem.initial_weights(0)
    return as_multi_agent(problem.environment(weights, task, seed))


def _task(tasks: list[Task], name: str | None, copy: int) -> Task:
    by_name = {task["name"]: task for task in tasks}
    if name is not None and name not in by_name:
        raise InputError(f"env_config: the split has no task '{name}'{suggestion(name, by_name)}")
    return tasks[copy % len(tasks)] if name is None else by_name[name]


def own_environments() -> dict[str, Callable[[Mapping[str, Any]], MultiAgentEnv]]:
    """`rayjam` and, for each preset, `rayjam-PRESET`. Their `env_config` is `ViewSettings`."""
    return {"rayjam": make_environment} | {
        f"rayjam-{preset}": partial(make_environment, preset=preset) for preset in presets()
    }


def register_environments() -> None:
    for name, creator in own_environments().items():
        register_env(name, creator)
