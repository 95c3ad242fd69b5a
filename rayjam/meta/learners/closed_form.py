"""Adaptation by a solver, such as ridge regression, whose settings and features are meta-learnt."""

from rayjam.meta.learners.q_learning import QLearning
from rayjam.meta.problem import Task, Weights


class ClosedFormFit(QLearning):
    """`maml` differentiates through `Problem.fit`. Any gradient steps after it are Q-learning's."""

    def fit(self, weights: Weights, task: Task, seed: int) -> Weights:
        return self.problem.fit(weights, task, seed)
