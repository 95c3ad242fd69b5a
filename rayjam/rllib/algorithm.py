"""The outer loop as an RLlib Algorithm: draw tasks, send them out in groups, apply their gradients."""

import tempfile
from collections import deque
from pathlib import Path
from statistics import fmean
from typing import Any

from pyarrow import fs
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core import DEFAULT_AGENT_ID, DEFAULT_MODULE_ID
from ray.rllib.utils import metrics as keys
from ray.rllib.utils.metrics.metrics_logger import MetricsLogger
from ray.tune import PlacementGroupFactory

from rayjam import ray_private
from rayjam.config import RunConfig
from rayjam.meta import Split, Trainer
from rayjam.policy import Policy, evaluate
from rayjam.rllib.config import MetaConfig
from rayjam.rllib.learner import MetaLearner
from rayjam.rllib.runner import GroupWork
from rayjam.rllib.runners import Runners
from rayjam.rllib.spaces import iteration_tasks
from rayjam.rllib.vector_env import Sampled


class MetaAlgorithm(ray_private.WithoutLogFolder, Algorithm):
    """One `training_step` is one outer update."""

    config: MetaConfig

    @classmethod
    def get_default_config(cls) -> MetaConfig:
        return MetaConfig(cls)

    @classmethod
    def default_resource_request(cls, config: Any) -> PlacementGroupFactory:
        whole = (
            config if isinstance(config, MetaConfig) else cls.get_default_config().update_from_dict(config)
        )
        return PlacementGroupFactory(whole.bundles())

    def setup(self, config: Any) -> None:
        super().setup(config)
        self.runners = self.eval_runners = Runners(
            self.env_runner, ray_private.remote_runners(self.env_runner_group)
        )
        if self.eval_env_runner_group and (remote := ray_private.remote_runners(self.eval_env_runner_group)):
            self.eval_runners = Runners(self.eval_env_runner or self.env_runner, remote)
        self._begin_run()

    def switch_to(self, config: RunConfig) -> None:
        """Start another run, with the same runners."""
        self.config = self.get_default_config().of(config)
        self.learner_group = self.config.build_learner_group(
            rl_module_spec=self.config.get_multi_rl_module_spec(spaces=self.env_runner.get_spaces())
        )
        self._begin_run()

    def _begin_run(self) -> None:
        self._run, self._is_prepared = self.config.resolved(), False
        self._episodes: deque[tuple[float, int]] = deque(
            maxlen=self.config.metrics_num_episodes_for_smoothing
        )
        self.env_runner.module = self.learner.module[DEFAULT_MODULE_ID]  # for `get_module`

    @property
    def learner(self) -> MetaLearner:
        return next(iter(self.learner_group.foreach_learner(lambda learner: learner))).get()

    @property
    def trainer(self) -> Trainer:
        return self.learner.trainer

    def training_step(self) -> None:
        """Logs the update's mean `loss`, `reward` and `episode_return` under `train`, where measured."""
        learner = self.learner
        trainer = learner.trainer
        if not self._is_prepared:
            trainer.problem.prepare(["train"])
            self._is_prepared = True
        broadcast, groups = trainer.plan(iteration_tasks(trainer.problem, trainer.iteration))
        results = self.runners.map(GroupWork(self._run, broadcast), groups)
        # Under `none`, applying is what samples.
        measured, own = self.env_runner.perform(
            work=lambda some: trainer.apply(some, learner.apply_gradients), item=results
        )
        sampled = [*self.runners.sampled, own]
        if returns := [total for one in sampled for total, _ in one.episodes]:
            measured["episode_return"] = fmean(returns)
        self.metrics.log_dict(measured, key="train", reduce="mean")
        if "loss" in measured:
            self.metrics.log_value(
                (keys.LEARNER_RESULTS, DEFAULT_MODULE_ID, learner.TOTAL_LOSS_KEY),
                measured["loss"],
                reduce="mean",
            )
        self._log_sampled(sampled)

    def _log_sampled(self, sampled: list[Sampled]) -> None:
        episodes = [episode for one in sampled for episode in one.episodes]
        counts = {
            keys.NUM_ENV_STEPS_SAMPLED: sum(one.env_steps for one in sampled),
            keys.NUM_AGENT_STEPS_SAMPLED: {DEFAULT_AGENT_ID: sum(one.agent_steps for one in sampled)},
            keys.NUM_EPISODES: len(episodes),
        }
        self.metrics.log_dict(counts, key=keys.ENV_RUNNER_RESULTS, reduce="sum")
        lifetime = {f"{name}_lifetime": count for name, count in counts.items()}
        self.metrics.log_dict(lifetime, key=keys.ENV_RUNNER_RESULTS, reduce="lifetime_sum")
        self._episodes += episodes
        if self._episodes:
            returns, lengths = zip(*self._episodes, strict=True)
            recent = {
                keys.EPISODE_RETURN_MEAN: fmean(returns),
                keys.EPISODE_RETURN_MIN: min(returns),
                keys.EPISODE_RETURN_MAX: max(returns),
                keys.EPISODE_LEN_MEAN: fmean(lengths),
            }
            self.metrics.log_dict(recent, key=keys.ENV_RUNNER_RESULTS, reduce="item")
        if logged := [one.logged for one in sampled if one.logged]:
            self.metrics.aggregate(logged, key=keys.ENV_RUNNER_RESULTS)

    def current_policy(self) -> Policy:
        """The policy as it stands; later updates change its weights."""
        problem = self.trainer.problem
        policy = Policy(problem.config, self.trainer.pool)
        policy.problem = problem  # with whatever it has loaded
        return policy

    def score(self, split: Split, compare: bool) -> dict[str, Any]:
        """`rayjam.policy.evaluate`, shared among the runners."""
        return evaluate(self.current_policy(), split=split, compare=compare, mapper=self.eval_runners.map)

    def score_for_rllib(self) -> tuple[dict[str, Any], int, int]:
        """What `evaluate()` runs: the scores after adapting to each task of `config.split`."""
        report = self.score(self.config.split, compare=False)
        scores = {name: value for name, value in report.items() if isinstance(value, float)}
        logger, sampled = MetricsLogger(root=False), self.eval_runners.sampled
        logger.log_dict(scores, window=1)
        logged = [logger.reduce(), *(one.logged for one in sampled if one.logged)]
        self.metrics.aggregate(logged, key=(keys.EVALUATION_RESULTS, keys.ENV_RUNNER_RESULTS))
        return scores, sum(one.env_steps for one in sampled), sum(one.agent_steps for one in sampled)

    def save_to_path(
        self, path: Any = None, *, filesystem: fs.FileSystem | None = None, **kwargs: Any
    ) -> str:
        """RLlib's checkpoint, and in it a `policy` folder that every rayjam command opens."""
        saved = super().save_to_path(path, filesystem=filesystem, **kwargs)
        filesystem = filesystem or fs.FileSystem.from_uri(str(path or saved))[0]
        with tempfile.TemporaryDirectory(prefix="rayjam-") as local:
            self.current_policy().save(local)
            filesystem.create_dir(f"{saved}/policy")
            for file in sorted(Path(local).iterdir(), reverse=True):
                fs.copy_files(str(file), f"{saved}/policy/{file.name}", destination_filesystem=filesystem)
        return saved

    def cleanup(self) -> None:
        if group := getattr(self, "env_runner_group", None):
            ray_private.end_runners(group)
        super().cleanup()
