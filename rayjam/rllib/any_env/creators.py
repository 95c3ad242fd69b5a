"""From the `env` of a config to environments, with whatever they raise told in one message."""

import importlib
import inspect
import random
import re
import site
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium
import numpy as np
import torch
from pettingzoo import AECEnv, ParallelEnv
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env

import rayjam
from rayjam.config import suggestion
from rayjam.config.env_config import merge_env_config
from rayjam.errors import InputError, RunError
from rayjam.ray_private import declared_agent_ids, registered_env
from rayjam.rllib.adapters import is_keyed_by_agent
from rayjam.rllib.environment import own_environments

Creator = Callable[[dict[str, Any]], Any]
CONTRACT = (
    ". reset() must return (observations, infos), and step() (observations, rewards, terminated, truncated, "
    "infos); among several agents, each is a dict by agent"
)
MAPPING_NAMES = ("config", "cfg", "context", "ctx")
ENV_FUNCTION = re.compile(r"env|[a-z]\w*_env|env_\w+")
_registered: dict[str, Callable[[EnvContext], Any]] = {}
"""Tune forgets its registry when Ray stops, which each `rayjam.train` makes it do."""


def find_creator(name: str) -> Creator:
    """Tune's registry comes first, then ours, Gymnasium's, and import paths."""
    if found := registered_env(name):
        _registered[name] = found
    elif name in _registered:
        register_env(name, _registered[name])
    if found := _registered.get(name) or own_environments().get(name):
        return lambda settings: found(EnvContext(settings, worker_index=0))
    module, _, gymnasium_id = name.rpartition(":")
    with explained(f"env: cannot use '{name}'", InputError):
        if module:
            importlib.import_module(module)
        if gymnasium_id in gymnasium.registry:
            return partial(_from_gymnasium, gymnasium_id)
        is_path = all(part.isidentifier() for part in gymnasium_id.split("."))
        if is_path and (module or "." in name or find_spec(name)):
            return _from_object(resolve_name(name), gymnasium_id.rpartition(".")[2])
    hint = suggestion(gymnasium_id, [*gymnasium.registry, *own_environments()])
    raise InputError(
        f"env: '{name}' is not registered with Tune or Gymnasium{hint}. "
        "A name from tune.register_env holds only in the process that gave it. Write an import path as "
        "env=package.module:name, and an ID that a package registers as package:ID"
    )


def _from_gymnasium(name: str, settings: dict[str, Any]) -> gymnasium.Env:
    """The settings merge with those that the ID was registered with."""
    merged = merge_env_config(deepcopy(gymnasium.spec(name).kwargs), "", settings)
    return gymnasium.make(name, **{"disable_env_checker": True} | merged)


def _from_object(found: Any, name: str) -> Creator:
    """RLlib's convention is to pass one mapping, and PettingZoo's and Gymnasium's to pass keywords."""
    if inspect.ismodule(found):
        name = "parallel_env" if hasattr(found, "parallel_env") else "env"
        found = getattr(found, name, None)
    _check_makes_environments(found, name)
    parameters = list(inspect.signature(found).parameters.values())
    first = (
        parameters[0]
        if parameters and parameters[0].kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD
        else None
    )
    takes_mapping = first and (
        first.name.lower().endswith(MAPPING_NAMES) or (len(parameters) == 1 and first.default is first.empty)
    )

    def create(settings: dict[str, Any]) -> Any:
        if first and takes_mapping and first.name not in settings:
            return found(EnvContext(settings, worker_index=0))
        return found(**settings)

    return create


def _check_makes_environments(found: Any, name: str) -> None:
    """A saved policy names its `env` and the arguments, so that must not be just any installed function."""
    maker = found.func if isinstance(found, partial) else found
    if inspect.isclass(maker):
        if not issubclass(maker, gymnasium.Env | ParallelEnv | AECEnv):
            raise InputError("it is no RLlib MultiAgentEnv, PettingZoo or Gymnasium environment")
    elif not inspect.isfunction(maker):
        raise InputError("it is no class or Python function, nor a module with `parallel_env`")
    elif not ENV_FUNCTION.fullmatch(name) and not _is_users_own(Path(inspect.getfile(maker))):
        raise InputError(
            "an installed function must be called env, NAME_env or env_NAME; wrap it in your own"
        )


def _is_users_own(file: Path) -> bool:
    libraries = [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *rayjam.__path__,
    ]
    return file.is_file() and not any(file.is_relative_to(folder) for folder in libraries)


@contextmanager
def explained(doing: str, kind: type[Exception] = RunError, contract: str = "") -> Iterator[None]:
    """An environment's exception, as one line that says where it came from.

    One that our own code raised comes from a result of the wrong form, and gets the `contract`.
    """
    try:
        yield
    except (InputError, RunError) as error:
        raise type(error)(f"{doing}: {error}") from None
    except (Exception, SystemExit) as error:  # some environments call sys.exit on a bad setting
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if _is_users_own(Path(frame.filename))]
        installed = [
            frame for frame in frames if "site-packages" in frame.filename and not _is_ours(frame.filename)
        ]
        where = [f" ({frame.filename}, line {frame.lineno})" for frame in own or installed]
        raise kind(f"{doing}: {type(error).__name__}: {error}{where[-1] if where else contract}") from error


def _is_ours(file: str) -> bool:
    return Path(file).is_relative_to(rayjam.__path__[0])


@contextmanager
def global_seeds(seed: int) -> Iterator[None]:
    """Many environments draw from the global generators. The caller gets its own states back."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
        torch.set_rng_state(states[2])


def agents_of(env: MultiAgentEnv) -> list[Any]:
    """Every agent that can appear. Older environments name them only by what a reset returns.

    They are sorted, with numbers by value: many come from a set, whose order differs between processes.
    """
    agents = env.possible_agents or env.agents or env.observation_spaces or declared_agent_ids(env)
    if not agents:
        agents = env.action_space.keys() if is_keyed_by_agent(env) else env.reset(seed=0)[0]
    return sorted(agents, key=lambda agent: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(agent)))
