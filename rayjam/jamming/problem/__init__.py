"""Anti-jamming channel selection as a task family, with one class for each kind of learner."""

from rayjam.config.jamming import JammingConfig
from rayjam.jamming.problem.base import JammingProblem, check_scenario
from rayjam.jamming.problem.fair import FairProblem
from rayjam.jamming.problem.q_learning import QLearningProblem

__all__ = ["JammingProblem", "check_scenario", "for_config"]


def for_config(config: JammingConfig) -> JammingProblem:
    return (FairProblem if config.agent.network == "fair" else QLearningProblem)(config)
