"""A run's config as an RLlib AlgorithmConfig."""

from collections.abc import Mapping
from typing import Any, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.util.debug import log_once

from rayjam.config import RunConfig, import_object, load_config, override
from rayjam.errors import InputError
from rayjam.meta import Split
from rayjam.rllib.learner import MetaLearner
from rayjam.rllib.module import module_spec
from rayjam.rllib.problems import config_from, problem_from, spaces_of
from rayjam.rllib.runner import TaskRunner

# The driver and its runners take turns, so N runners and their driver fit N CPUs.
DRIVER_CPUS, RUNNER_CPUS = 0.01, 0.99
NOT_OURS = {
    "gamma": "the problem's own discount",
    "train_batch_size": "meta.tasks_per_iteration",
    "train_batch_size_per_learner": "meta.tasks_per_iteration",
    "minibatch_size": "adapt.batch_size",
    "num_epochs": "adapt.updates",
    "num_envs_per_env_runner": "the problem's own batch settings",
    "evaluation_duration": "tasks.validation and episodes",
    "evaluation_parallel_to_training": "evaluation_interval",
    "evaluation_config": "the split, in `of`",
    "grad_clip": "lr",
    "explore": "the problem's own exploration",
    "num_learners": "num_env_runners, since the runners compute the gradients",
}
"""RLlib's settings that would have no effect here, and what to set in their place."""


def bundles(config: RunConfig) -> list[dict[str, float]]:
    """The resources of the driver, then of each runner."""
    cpus = [DRIVER_CPUS, *[RUNNER_CPUS] * config.workers] if config.workers else [1.0]
    if config.device == "cpu":
        return [{"CPU": share} for share in cpus]
    gpus = min(1.0, int(1000 * config.gpus / len(cpus)) / 1000)  # rounded down, so that the shares fit
    return [{"CPU": share, "GPU": gpus} for share in cpus]


class MetaConfig(AlgorithmConfig):
    """`MetaConfig().of(load_config("mmfq")).build_algo()`, or `MetaConfig().environment("CartPole-v1")`.

    RLlib's `env`, `env_config`, `seed` and `lr` (the outer step size) win over the run's own.
    """

    def __init__(self, algo_class: type | None = None) -> None:
        algo_class = algo_class or import_object("rayjam.rllib:MetaAlgorithm")
        super().__init__(algo_class=algo_class)
        self.run = ""
        """The run's config, as JSON."""
        self.settings: dict[str, Any] = {}
        """Overrides of it, by dotted key. Under a Tuner their values may be search spaces."""
        self.split: Split = "validation"
        """The tasks that `evaluate()` scores."""
        self.lr = None
        self.env_runner_cls = TaskRunner
        self.num_env_runners, self.num_cpus_per_env_runner = 0, RUNNER_CPUS
        self.log_sys_usage = False
        self.max_num_env_runner_restarts = -1
        self.merge_env_runner_states = self.broadcast_env_runner_states = False  # runners have none
        self.custom_evaluation_function = score_held_out
        log_once(f"{algo_class.__name__}_on_new_api_stack")  # suppresses RLlib's notice about its old one

    def of(
        self, config: RunConfig, settings: Mapping[str, Any] | None = None, split: Split = "validation"
    ) -> Self:
        self.run, self.settings, self.split = config.model_dump_json(), dict(settings or {}), split
        if not settings:  # or RLlib would wait for a runner to work them out
            self.observation_space, self.action_space = spaces_of(problem_from(self.run))
        gpus = bundles(config)[-1].get("GPU", 0)
        return self.env_runners(num_env_runners=config.workers, num_gpus_per_env_runner=gpus)

    def resolved(self) -> str:
        """The run's config with every change, as JSON."""
        theirs = {
            "env": self.env,
            "env_config": dict(self.env_config) or None,
            "seed": self.seed,
            "meta.outer_lr": self.lr,
        }
        changes = self.settings | {key: value for key, value in theirs.items() if value is not None}
        if not self.run:
            return load_config({"problem": "rllib"}, changes).model_dump_json()
        return override(config_from(self.run), changes).model_dump_json() if changes else self.run

    def bundles(self) -> list[dict[str, float]]:
        runners = self.num_env_runners + (self.evaluation_num_env_runners or 0)
        gpus = {"GPU": self.num_gpus_per_env_runner} if self.num_gpus_per_env_runner else {}
        cpus = [DRIVER_CPUS, *[self.num_cpus_per_env_runner] * runners] if runners else [1.0]
        return [{"CPU": share} | gpus for share in cpus]

    def validate(self) -> None:
        super().validate()
        if self.in_evaluation:  # a copy that RLlib makes, with changes of its own
            return
        stock = AlgorithmConfig()
        for name, ours in NOT_OURS.items():
            if getattr(self, name) != getattr(stock, name):
                raise InputError(f"RLlib's {name} has no effect on MetaAlgorithm; set {ours}")
        if self.model_config != stock.model_config:
            raise InputError("RLlib's model_config has no effect on MetaAlgorithm; set agent.hidden")
        problem_from(self.resolved()).initial_weights(0)  # here, since a runner's error would stall the setup

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Any:
        # A checkpoint of release 0.1.0 holds RLlib's defaults for these two, which it never read.
        old = {} if "settings" in state else {"lr": None, "custom_evaluation_function": score_held_out}
        return super().from_state(state | old)

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return module_spec(problem_from(self.resolved()).config)

    def get_default_learner_class(self) -> type[MetaLearner]:
        return MetaLearner


def score_held_out(algorithm: Any, eval_workers: Any) -> tuple[dict[str, Any], int, int]:
    return algorithm.score_for_rllib()
