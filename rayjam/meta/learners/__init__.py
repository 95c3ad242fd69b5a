"""How weights improve on one task. Every meta-method works with each learner."""

from rayjam.meta.learners.closed_form import ClosedFormFit
from rayjam.meta.learners.learner import Learner, Memory
from rayjam.meta.learners.ppo import PPO
from rayjam.meta.learners.q_learning import QLearning

__all__ = ["PPO", "ClosedFormFit", "Learner", "Memory", "QLearning"]
