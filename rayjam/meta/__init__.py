"""The meta-learning engine: one protocol, and every method written once against it."""

from rayjam.meta.adaptation import adapt_weights
from rayjam.meta.groups import Assignment, Broadcast, Group, GroupResult, run_group
from rayjam.meta.learners import PPO, ClosedFormFit, Learner, QLearning
from rayjam.meta.online import Curve, FineTuner
from rayjam.meta.pool import Pool
from rayjam.meta.problem import Batch, OutsidePolicy, Problem, Role, Scores, Split, Stream, Task, Weights
from rayjam.meta.seeds import derive_seed, one_thread
from rayjam.meta.trainer import Trainer

__all__ = [
    "PPO",
    "Assignment",
    "Batch",
    "Broadcast",
    "ClosedFormFit",
    "Curve",
    "FineTuner",
    "Group",
    "GroupResult",
    "Learner",
    "OutsidePolicy",
    "Pool",
    "Problem",
    "QLearning",
    "Role",
    "Scores",
    "Split",
    "Stream",
    "Task",
    "Trainer",
    "Weights",
    "adapt_weights",
    "derive_seed",
    "one_thread",
    "run_group",
]
