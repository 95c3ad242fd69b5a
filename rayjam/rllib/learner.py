"""RLlib's Learner, around the engine's Trainer."""

from typing import Any, NoReturn

from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.learner.torch.torch_learner import TorchLearner

from rayjam.meta import Trainer
from rayjam.meta.weights import Arrays


class MetaLearner(TorchLearner):
    """Holds the pool's weights and optimisers. Its module acts with the first slot's current weights."""

    def configure_optimizers(self) -> None:
        module = self.module[DEFAULT_MODULE_ID]
        self.trainer = Trainer(module.problem)
        module.weights = self.trainer.pool.slots[0]

    def compute_loss_for_module(self, **kwargs: Any) -> NoReturn:
        raise TypeError("runners compute each task's gradient, and `Trainer.apply` takes the outer step")

    def _get_optimizer_state(self) -> Arrays:
        return self.trainer.state()

    def _set_optimizer_state(self, state: Arrays) -> None:
        self.trainer.load_state(state)
