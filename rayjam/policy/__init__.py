"""The registry of problems; saving, loading, scoring and exporting a policy."""

from rayjam.policy.adapting import adapt
from rayjam.policy.baselines import Baseline
from rayjam.policy.policy import Policy
from rayjam.policy.registry import make_problem
from rayjam.policy.reports import Outcome
from rayjam.policy.scoring import Mapper, best_rule, episodes, evaluate, resolve, score_episode
from rayjam.policy.starting import new_trainer, start_of
from rayjam.policy.storage import load_policy

__all__ = [
    "Baseline",
    "Mapper",
    "Outcome",
    "Policy",
    "adapt",
    "best_rule",
    "episodes",
    "evaluate",
    "load_policy",
    "make_problem",
    "new_trainer",
    "resolve",
    "score_episode",
    "start_of",
]
