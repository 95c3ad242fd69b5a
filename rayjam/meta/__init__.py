"""The meta-learning engine: one protocol, and every method written once against it."""

from rayjam.meta.groups import Assignment, Broadcast, Group, GroupResult, run_group
from rayjam.meta.online import Curve, FineTuner, adapt_weights
from rayjam.meta.pool import Pool
from rayjam.meta.problem import Batch, Problem, Role, Scores, Split, Stream, Task, Weights
from rayjam.meta.seeds import derive_seed, one_thread
from rayjam.meta.trainer import Trainer

__all__ = [
    "Assignment",
    "Batch",
    "Broadcast",
    "Curve",
    "FineTuner",
    "Group",
    "GroupResult",
    "Pool",
    "Problem",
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
