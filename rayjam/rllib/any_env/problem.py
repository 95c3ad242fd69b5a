"""Any environment with discrete actions, as a task family for the engine."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from rayjam.config import Domain, Space
from rayjam.config.any_env import EnvConfig
from rayjam.errors import InputError, RunError
from rayjam.meta import (
    PPO,
    Batch,
    ClosedFormFit,
    Learner,
    OutsidePolicy,
    Problem,
    QLearning,
    Role,
    Scores,
    Split,
    Stream,
    Task,
    Weights,
    derive_seed,
    one_thread,
)
from rayjam.meta.learners.ppo import ILLEGAL
from rayjam.meta.learners.replay import joined
from rayjam.meta.rollout import Rollout, start_rollout
from rayjam.meta.weights import collected, copied
from rayjam.rllib.any_env import q_values, survey
from rayjam.rllib.any_env.batch import EnvBatch
from rayjam.rllib.any_env.creators import global_seeds
from rayjam.rllib.any_env.experience import OutsideActor, Recorder, Sampler, Transitions
from rayjam.rllib.any_env.maker import Maker
from rayjam.rllib.any_env.network import RIDGE, Network
from rayjam.rllib.any_env.view import InputView, input_spaces

MOST_COPIES, MOST_SCORED_EPISODES, SCORED_SAMPLES = 8, 32, 10_000
SURVEYED_TASKS, SURVEYED_SAMPLES, LONGEST_SURVEY = 4, 512, 4096


class EnvProblem(Problem[EnvConfig]):
    """A task is one draw from the domains of `env_config`."""

    config_type = EnvConfig
    objective = "episode_return_mean"
    headline = ("episode_return_mean", "episode_len_mean")

    def __init__(self, config: EnvConfig) -> None:
        super().__init__(config)
        self.maker = Maker(config)

    @cached_property
    def network(self) -> Network:
        return Network(self.maker.layout, self.config.agent)

    @cached_property
    def learner(self) -> Learner:
        if self.config.learner == "ppo":
            return PPO(self, self.config.learning)
        return ClosedFormFit(self) if self.config.learner == "closed-form" else QLearning(self)

    @cached_property
    def survey(self) -> survey.Survey:
        """Of a few training tasks. It is the same for every seed."""
        tasks = self.tasks("train")
        with one_thread():
            runs = [self._at_random(tasks[index % len(tasks)], index) for index in range(SURVEYED_TASKS)]
            batches, episodes = zip(*runs, strict=True)
            return survey.survey(self.maker.layout, batches, sum(episodes), self.config.learning.discount)

    def check(self) -> None:
        try:
            self.survey  # noqa: B018
        except RunError as error:  # nothing has started yet
            raise InputError(str(error)) from None

    def task_space(self) -> Space:
        return {"draw": Domain(randint=(0, 2**31))}

    def tasks(self, split: Split) -> list[Task]:
        return self.maker.family.tasks(split)

    def task_features(self, task: Task, seed: int) -> np.ndarray:
        with one_thread():
            batch, _ = self._at_random(task, derive_seed(seed, "features"))
            return survey.task_features(self.maker.layout, self.survey.scales, batch)

    def initial_weights(self, seed: int) -> Weights:
        weights = self.network.initial_weights(torch.Generator().manual_seed(seed)) | copied(
            self.survey.scales
        )
        if self.config.learner != "closed-form":
            return weights
        ridge = torch.zeros(self.maker.layout.actions, self.config.agent.hidden[-1] + 1)
        return weights | {RIDGE: ridge, q_values.LOG_PENALTY: torch.zeros(1)}

    def stream(self, task: Task, seed: int, role: Role) -> Stream:
        learning, is_ppo = self.config.learning, self.config.learner == "ppo"
        copies = min(max(math.ceil(learning.samples / self.survey.episode_samples), 1), MOST_COPIES)
        env = self.maker.batch(task, derive_seed(seed, role), copies)
        recorder = self._recorder(env, derive_seed(seed, role), 0 if is_ppo else learning.epsilon)
        transitions = Transitions(start_rollout(self, env, recorder), recorder, learning)
        return transitions if is_ppo else q_values.NStep(transitions, learning)

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        return q_values.QValues(self.network, self.config.learning).loss(weights, target, batch)

    def state_values(self, weights: Weights, states: Tensor) -> Tensor:
        return self.network.values(weights, states)

    def fit(self, weights: Weights, task: Task, seed: int) -> Weights:
        weights = weights | {RIDGE: torch.zeros_like(weights[RIDGE])}
        batch = collected(self.stream(task, derive_seed(seed, "fit"), "support"), weights)
        return q_values.QValues(self.network, self.config.learning).fitted(weights, batch)

    def action_logits(self, weights: Weights, observations: Tensor) -> Tensor:
        return self.network.scores(weights, observations.to(weights["scale.mean"].device))

    def score(self, weights: Weights, task: Task, seed: int) -> Scores:
        with torch.no_grad():
            return self._score(task, seed, weights, lambda env, rng: start_rollout(self, env, Sampler(rng)))

    def score_outside(self, policy: OutsidePolicy, task: Task, seed: int) -> Scores:
        return self._score(
            task, seed, {}, lambda env, rng: Rollout(env, OutsideActor(policy, env, rng), self._uniform)
        )

    def baselines(self) -> Sequence[str]:
        return self.config.baselines

    def score_baseline(self, name: str, task: Task, seed: int) -> Scores:
        if name != "random":
            raise InputError(f"'{name}' is no baseline of problem: rllib, which has random and ppo")
        return self._score(task, seed, {}, lambda env, rng: Rollout(env, Sampler(rng), self._uniform))

    def spaces(self) -> tuple[spaces.Space, spaces.Space]:
        return input_spaces(self.maker.layout)

    def outside_spaces(self) -> set[tuple[int, int]]:
        return {(one.size, one.actions) for one in self.maker.batch(self.tasks("test")[0], 0, 1).spaces}

    def environment(self, weights: Weights, task: Task, seed: int) -> InputView:
        return InputView(self.maker, task, seed)

    def export(self, weights: Weights, path: Path) -> list[Path]:
        from rayjam.onnx_files import write_onnx

        layout = self.maker.layout
        return write_onnx(
            lambda inputs: self.action_logits(weights, inputs).softmax(1),
            {"inputs": torch.zeros(2, layout.width)},
            ["probabilities"],
            {
                "inputs": f"A row for each agent: {layout.describe()}",
                "probabilities": "Of each action; sample one",
            },
            {"env": self.config.env},
            path,
            any_rows=True,
        )

    def _score(
        self,
        task: Task,
        seed: int,
        weights: Weights,
        start: Callable[[EnvBatch, np.random.Generator], Rollout],
    ) -> Scores:
        """Each copy runs a fixed number of episodes, or short episodes would count more often."""
        wanted = self.config.tasks.episodes or min(
            max(round(SCORED_SAMPLES / self.survey.episode_samples), 1), MOST_SCORED_EPISODES
        )
        env = self.maker.batch(
            task, derive_seed(seed, "score"), min(wanted, MOST_SCORED_EPISODES), is_scored=True
        )
        env.episodes_left[:] = [len(range(copy, wanted, env.num_envs)) for copy in range(env.num_envs)]
        running, returns, lengths = np.zeros(env.num_envs), [], []
        with global_seeds(derive_seed(seed, "score")):
            for step in start(env, np.random.default_rng(derive_seed(seed, "actions"))).steps(weights):
                running += step["rewards"].numpy().sum(1)
                for index in np.flatnonzero(step["ended"]):
                    returns.append(running[index])
                    lengths.append(env.now.elapsed[index])
                    running[index] = 0
                if len(returns) == wanted:
                    break
        env.close()
        metrics = {
            "episode_return_mean": float(np.mean(returns)),
            "episode_len_mean": float(np.mean(lengths)),
        }
        return Scores(
            metrics, {"episode_return": np.array(returns)}, {"description": self.maker.family.describe(task)}
        )

    def _at_random(self, task: Task, seed: int) -> tuple[Batch, int]:
        """Transitions under random actions, and the episodes that ended."""
        env = self.maker.batch(task, seed, 1)
        recorder, steps, samples = self._recorder(env, seed, 0), [], 0
        with global_seeds(seed):
            for step in islice(Rollout(env, recorder, self._uniform).steps({}), LONGEST_SURVEY):
                steps.append(step)
                samples += len(step["action"])
                if samples >= LONGEST_SURVEY or (samples >= SURVEYED_SAMPLES and not env.now.present.any()):
                    break
        env.close()
        if not samples:
            raise InputError(f"{env.title}: no agent acts")
        return joined(steps), int(recorder.episodes_ended.sum())

    def _recorder(self, env: EnvBatch, seed: int, epsilon: float) -> Recorder:
        rng = np.random.default_rng(derive_seed(seed, "actions"))
        return Recorder(self.maker.layout, env.now.fresh.shape, rng, epsilon)

    def _uniform(self, weights: Weights, inputs: Tensor) -> Tensor:
        """The logits of random legal actions."""
        layout = self.maker.layout
        return (
            ILLEGAL * (inputs[:, layout.mask] == 0)
            if layout.has_mask
            else torch.zeros(len(inputs), layout.actions)
        )
