"""The engine as RLlib sees it: an Algorithm, its EnvRunner and Learner, an RLModule and environments."""

from rayjam.rllib.algorithm import MetaAlgorithm, MetaConfig, bundles
from rayjam.rllib.environment import ProblemEnv, register_environments
from rayjam.rllib.module import ProblemModule, module_spec

__all__ = [
    "MetaAlgorithm",
    "MetaConfig",
    "ProblemEnv",
    "ProblemModule",
    "bundles",
    "module_spec",
    "register_environments",
]
