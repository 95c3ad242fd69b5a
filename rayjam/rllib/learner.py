"""RLlib's Learner, around the engine's Trainer."""

from typing import Any

from ray.rllib.core import COMPONENT_OPTIMIZER, DEFAULT_MODULE_ID
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from torch import Tensor

from rayjam.meta import Weights
from rayjam.meta.inner import network_weights
from rayjam.meta.weights import as_leaves, gradient
from rayjam.policy import new_trainer


class MetaLearner(TorchLearner):
    """Holds the pool's weights and optimisers. Its module has the first entry's current weights.

    In training the runners differentiate each task's loss, and `apply_gradients` takes the outer step.
    `update(batch=...)` takes one on a batch of the problem's own experience, with no inner step.
    """

    def configure_optimizers(self) -> None:
        module = self.module[DEFAULT_MODULE_ID]
        self.trainer = new_trainer(module.problem)
        module.weights = network_weights(self.trainer.pool.slots[0])

    def compute_loss_for_module(self, *, module_id: str, batch: Any, **kwargs: Any) -> Tensor:
        self._leaves = as_leaves(self.module[module_id].weights)
        target = network_weights(self.trainer.optimisers[0].target)
        return self.trainer.problem.learner.loss(self._leaves, target, batch)

    def compute_gradients(self, loss_per_module: dict[str, Tensor], **kwargs: Any) -> dict[int, Weights]:
        return {0: gradient(loss_per_module[DEFAULT_MODULE_ID], self._leaves)}

    def postprocess_gradients(self, gradients_dict: dict[int, Weights]) -> dict[int, Weights]:
        return gradients_dict

    def apply_gradients(self, gradients_dict: dict[int, Weights]) -> None:
        """The gradients are keyed by pool entry."""
        self.trainer.descend(gradients_dict)

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        state = super().get_state(*args, **kwargs)
        return state | {COMPONENT_OPTIMIZER: self.trainer.state()} if COMPONENT_OPTIMIZER in state else state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state({key: part for key, part in state.items() if key != COMPONENT_OPTIMIZER})
        if COMPONENT_OPTIMIZER in state:
            self.trainer.load_state(state[COMPONENT_OPTIMIZER])
