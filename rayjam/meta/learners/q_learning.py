"""Q-learning with replay and a target network."""

from torch import Tensor

from rayjam.meta.learners.learner import Learner
from rayjam.meta.learners.replay import Replay
from rayjam.meta.problem import Batch, Weights


class QLearning(Learner):
    """The problem gives the temporal-difference loss, because its form follows the network's."""

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        return self.problem.loss(weights, target, batch)

    def memory(self) -> Replay:
        return Replay(self.problem.config.adapt.replay_size)
