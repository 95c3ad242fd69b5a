"""The engine as RLlib sees it: an Algorithm, its EnvRunner and Learner, an RLModule and environments."""

from rayjam.rllib.adapters import ProblemEnv
from rayjam.rllib.algorithm import MetaAlgorithm
from rayjam.rllib.config import MetaConfig, bundles
from rayjam.rllib.environment import register_environments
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
