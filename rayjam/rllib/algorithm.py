"""The outer loop as an RLlib Algorithm: draw tasks, send them out in groups, apply their gradients."""

from typing import Any, Self

from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.tune import PlacementGroupFactory
from ray.util.debug import log_once

from rayjam.config import RunConfig
from rayjam.meta import Split, Trainer
from rayjam.policy import Policy, evaluate
from rayjam.rllib.learner import MetaLearner
from rayjam.rllib.module import module_spec
from rayjam.rllib.problems import config_from, problem_from, spaces_of
from rayjam.rllib.runner import GroupWork, Runners, TaskRunner
from rayjam.rllib.spaces import iteration_tasks

# The driver and its runners take turns, so N runners and their driver fit N CPUs.
DRIVER_CPUS, RUNNER_CPUS = 0.01, 0.99


def bundles(config: RunConfig) -> list[dict[str, float]]:
    """The resources of the driver, then of each runner."""
    cpus = [DRIVER_CPUS, *[RUNNER_CPUS] * config.workers] if config.workers else [1.0]
    if config.device == "cpu":
        return [{"CPU": share} for share in cpus]
    gpus = min(1.0, int(1000 * config.gpus / len(cpus)) / 1000)  # rounded down, so that the shares fit
    return [{"CPU": share, "GPU": gpus} for share in cpus]


class MetaConfig(AlgorithmConfig):
    """`MetaConfig().of(load_config("mmfq")).build_algo()`."""

    def __init__(self, algo_class: type | None = None) -> None:
        algo_class = algo_class or MetaAlgorithm
        super().__init__(algo_class=algo_class)
        self.run = ""
        """The run's config, as JSON."""
        self.env_runner_cls = TaskRunner
        self.num_env_runners = 0
        self.log_sys_usage = False
        self.max_num_env_runner_restarts = -1
        self._dont_auto_sync_env_runner_states = True  # weights travel with the work
        log_once(f"{algo_class.__name__}_on_new_api_stack")  # spends RLlib's notice about its old one

    def of(self, config: RunConfig) -> Self:
        self.run = config.model_dump_json()
        self.observation_space, self.action_space = spaces_of(problem_from(self.run))
        runner = bundles(config)[-1]
        return self.env_runners(
            num_env_runners=config.workers,
            num_cpus_per_env_runner=runner["CPU"],
            num_gpus_per_env_runner=runner.get("GPU", 0),
        )

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return module_spec(problem_from(self.run).config)

    def get_default_learner_class(self) -> type[MetaLearner]:
        return MetaLearner


class MetaAlgorithm(Algorithm):
    """One `training_step` is one outer update."""

    config: MetaConfig

    @classmethod
    def get_default_config(cls) -> MetaConfig:
        return MetaConfig(cls)

    @classmethod
    def default_resource_request(cls, config: Any) -> PlacementGroupFactory:
        return PlacementGroupFactory(bundles(config_from(config["run"])))

    def setup(self, config: Any) -> None:
        super().setup(config)
        remote = self.env_runner_group._worker_manager.actors()
        # RLlib's own calls drop a dead runner's share, and stall for a minute on an exception.
        self.runners = Runners(self.env_runner, list(remote.values()))

    def switch_to(self, config: RunConfig) -> None:
        """Start another run, with the same runners."""
        self.config = self.get_default_config().of(config)
        self.learner_group = self.config.build_learner_group(
            rl_module_spec=self.config.get_multi_rl_module_spec(spaces=self.env_runner.get_spaces())
        )

    @property
    def trainer(self) -> Trainer:
        return self.learner_group._learner.trainer

    def update(self) -> dict[str, float]:
        """One outer update; returns its mean `loss` and `reward`, where measured."""
        trainer = self.trainer
        broadcast, groups = trainer.plan(iteration_tasks(trainer.problem, trainer.iteration))
        return trainer.apply(self.runners.map(GroupWork(self.config.run, broadcast), groups))

    def training_step(self) -> None:
        self.metrics.log_dict(self.update(), key="train", reduce="mean")

    def current_policy(self) -> Policy:
        """The policy as it stands; later updates change its weights."""
        problem = self.trainer.problem
        policy = Policy(problem.config, self.trainer.pool)
        policy.problem = problem  # with whatever it has loaded
        return policy

    def score(self, split: Split, compare: bool) -> dict[str, Any]:
        """`rayjam.policy.evaluate`, shared among the runners."""
        return evaluate(self.current_policy(), split=split, compare=compare, mapper=self.runners.map)

    def cleanup(self) -> None:
        if group := getattr(self, "env_runner_group", None):
            group._worker_manager.clear()  # ends the runners without waiting for a dead one's answer
        super().cleanup()
