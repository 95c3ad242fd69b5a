"""Stock RLModules acting in a problem's environment view."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModule
from ray.rllib.core.rl_module.rl_module import RLModule

from rayjam.errors import InputError
from rayjam.meta import Problem, Scores, Task, derive_seed
from rayjam.rllib.any_env.creators import global_seeds
from rayjam.rllib.stock import checkpoints

SCALE = "input_scale.npy"


@dataclass
class StockPolicy:
    """One module for all agents, or one named after each agent. A PPO module samples its actions."""

    modules: dict[str, RLModule]
    input_scale: np.ndarray | None = None
    """What the observations were divided by in training."""
    trained_on: dict[str, Any] = field(default_factory=dict)
    """The config that it is scored under, unless another is given."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            scale = np.load(folder / SCALE) if (folder / SCALE).exists() else None
            return cls(checkpoints.read_modules(folder), scale, checkpoints.trained_on(folder))
        except InputError:
            raise
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{folder} is no RLlib checkpoint that can be scored: {error!r:.300}") from None

    def save(self, folder: Path) -> None:
        """As a MultiRLModule's checkpoint."""
        together = MultiRLModule()
        for name, module in self.modules.items():
            together.add_module(name, module)
        together.save_to_path(folder.absolute())
        if self.input_scale is not None:
            np.save(folder / SCALE, self.input_scale)

    def check(self, problem: Problem) -> None:
        """Raise InputError unless every module fits the problem's spaces."""
        seen, chosen = problem.spaces()
        width, actions = math.prod(seen.shape or ()), int(chosen.n)  # type: ignore[attr-defined]
        for name, module in self.modules.items():
            if not isinstance(module.action_space, spaces.Discrete | spaces.MultiDiscrete):
                raise InputError(f"the RLlib module '{name}' needs Discrete or MultiDiscrete actions")
            own = math.prod(module.observation_space.shape), math.prod(_choices(module))
            if own != (width, actions) and own not in problem.outside_spaces():
                raise InputError(
                    f"the RLlib module '{name}' takes {own[0]} numbers and has {own[1]} actions, and this "
                    f"environment has {width} and {actions}. Give the settings that it was trained under, "
                    "as key=value or as extends=FILE"
                )

    def score(self, problem: Problem, task: Task, seed: int) -> Scores:
        with global_seeds(derive_seed(seed, "stock")), torch.no_grad():
            return problem.score_outside(self.act, task, seed)

    def act(self, agents: Sequence[Any], observations: np.ndarray) -> np.ndarray:
        if self.input_scale is not None:
            observations = observations / self.input_scale
        if len(self.modules) == 1:
            return _actions(*self.modules.values(), observations)  # type: ignore[call-arg]
        names, actions = np.array([str(agent) for agent in agents]), np.zeros(len(agents), np.int64)
        for name in np.unique(names):
            if name not in self.modules:
                raise InputError(
                    f"the checkpoint has the modules {', '.join(self.modules)}, and none is named after "
                    f"agent '{name}'. Its policy_mapping_fn is never run, so give one module's folder"
                )
            actions[names == name] = _actions(self.modules[name], observations[names == name])
        return actions


def _choices(module: RLModule) -> list[int]:
    space = module.action_space
    return [int(space.n)] if isinstance(space, spaces.Discrete) else space.nvec.ravel().tolist()


def _actions(module: RLModule, observations: np.ndarray) -> np.ndarray:
    """A module that was trained on the environment itself reads only the observation's own columns."""
    shape = module.observation_space.shape
    inputs = torch.from_numpy(observations[:, : math.prod(shape)].astype(np.float32)).reshape(-1, *shape)
    outputs = module.forward_inference({Columns.OBS: inputs})
    actions = outputs.get(Columns.ACTIONS)
    if actions is None:
        actions = (
            module.get_inference_action_dist_cls().from_logits(outputs[Columns.ACTION_DIST_INPUTS]).sample()
        )
    return np.ravel_multi_index(tuple(actions.reshape(len(inputs), -1).numpy().T), _choices(module))
