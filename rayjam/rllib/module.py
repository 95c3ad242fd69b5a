"""Any problem's network as an RLModule, for our runner and for RLlib's stock ones."""

from functools import cached_property
from typing import Any

from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.util.debug import log_once

from rayjam.config import RunConfig
from rayjam.meta import Weights, derive_seed
from rayjam.meta.weights import Arrays, copied, to_arrays, to_tensors
from rayjam.rllib.problems import problem_from, spaces_of

BATCHED_OBS = "batched_obs"
"""In place of RLlib's `obs`, one vector for each agent: the observations of a `BatchedEnv`, as they are."""


class ProblemModule(TorchRLModule):
    """Its state is the weights, as arrays by name. A call may bring `weights` of its own, as a task's do."""

    def setup(self) -> None:
        self.problem = problem_from(self.model_config["run"])

    @cached_property
    def weights(self) -> Weights:
        if (start := self.model_config.get("weights")) is not None:
            return to_tensors(start)
        return self.problem.initial_weights(derive_seed(self.problem.config.seed, "weights"))

    def _forward(
        self, batch: dict[str, Any], weights: Weights | None = None, **kwargs: Any
    ) -> dict[str, Any]:
        weights = weights or self.weights
        if BATCHED_OBS in batch:
            return {Columns.ACTION_DIST_INPUTS: self.problem.action_values(weights, batch[BATCHED_OBS])}
        return {Columns.ACTION_DIST_INPUTS: self.problem.action_logits(weights, batch[Columns.OBS])}

    def _forward_train(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        """The loss runs the network itself, since each learner needs other parts of it."""
        return {}

    def get_state(self, *args: Any, **kwargs: Any) -> Arrays:
        return to_arrays(copied(self.weights))

    def set_state(self, state: Arrays) -> None:
        # In place: the Learner's module shares its tensors with the trainer.
        for name, tensor in to_tensors(state).items():
            self.weights[name].copy_(tensor)


def module_spec(config: RunConfig, weights: Weights | None = None) -> RLModuleSpec:
    """The spec of a config's module, with fresh weights or with these, such as `Policy.weights_for` gives."""
    suppress_module_warning()
    run = config.model_dump_json()
    observation_space, action_space = spaces_of(problem_from(run))
    return RLModuleSpec(
        module_class=ProblemModule,
        observation_space=observation_space,
        action_space=action_space,
        model_config={"run": run, "weights": None if weights is None else to_arrays(copied(weights))},
    )


def bare_module(run: str) -> ProblemModule:
    """For a runner, whose weights come with each task. It builds no environment to learn the spaces."""
    suppress_module_warning()
    return ProblemModule(model_config={"run": run}).eval()  # or RLlib switches its mode back after each step


def suppress_module_warning() -> None:
    """RLlib warns, once, about a deprecated call of its own."""
    log_once("RLModule(config=[RLModuleConfig object])")
