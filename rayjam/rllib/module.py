"""Any problem's network as an RLModule, which RLlib's stock runners can act with."""

from typing import Any

from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.util.debug import log_once

from rayjam.config import RunConfig
from rayjam.meta import Weights, derive_seed
from rayjam.meta.weights import Arrays, copied, to_arrays, to_tensors
from rayjam.rllib.problems import problem_from, spaces_of


class ProblemModule(TorchRLModule):
    """Acts through `Problem.action_logits`. Its state is the weights, as arrays by name."""

    def setup(self) -> None:
        self.problem = problem_from(self.model_config["run"])
        start = self.model_config.get("weights")
        seed = derive_seed(self.problem.config.seed, "weights")
        self.weights = self.problem.initial_weights(seed) if start is None else to_tensors(start)

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self.problem.action_logits(self.weights, batch[Columns.OBS])}

    def get_state(self, *args: Any, **kwargs: Any) -> Arrays:
        return to_arrays(copied(self.weights))

    def set_state(self, state: Arrays) -> None:
        # In place: the Learner's module shares its tensors with the trainer.
        for name, tensor in to_tensors(state).items():
            self.weights[name].copy_(tensor)


def module_spec(config: RunConfig, weights: Weights | None = None) -> RLModuleSpec:
    """The spec of a config's module, with fresh weights or with these, such as `Policy.weights_for` gives."""
    log_once("RLModule(config=[RLModuleConfig object])")  # spends RLlib's warning about a call of its own
    run = config.model_dump_json()
    observation_space, action_space = spaces_of(problem_from(run))
    return RLModuleSpec(
        module_class=ProblemModule,
        observation_space=observation_space,
        action_space=action_space,
        model_config={"run": run, "weights": None if weights is None else to_arrays(copied(weights))},
    )
