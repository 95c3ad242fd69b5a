"""The task runner: it steps each task's vector environment, and acts with the RLModule."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.columns import Columns
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils import force_list
from ray.rllib.utils.checkpoints import Checkpointable
from torch import Tensor

from rayjam.meta import Broadcast, Group, GroupResult, Problem, Weights, run_group
from rayjam.meta.rollout import Actor, BatchedEnv, Rollout, hosted_by
from rayjam.meta.weights import collected, copied
from rayjam.rllib.episodes import EpisodeCallbacks, call_back, wants_runner_events
from rayjam.rllib.module import BATCHED_OBS, ProblemModule, bare_module
from rayjam.rllib.problems import problem_from, spaces_of
from rayjam.rllib.spaces import iteration_tasks
from rayjam.rllib.vector_env import Sampled, VectorEnv


@dataclass(frozen=True)
class GroupWork:
    """An iteration's work: all that a runner needs besides the group."""

    run: str
    broadcast: Broadcast

    def __call__(self, group: Group) -> GroupResult:
        return run_group(problem_from(self.run), self.broadcast, group)


class TaskRunner(EnvRunner, Checkpointable):
    """Keeps no state that a result depends on: the config and the weights arrive with each request."""

    def __init__(self, *, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self.callbacks = [kind() for kind in force_list(config.callbacks_class)]
        self.module: ProblemModule | None = None
        self._has_events = wants_runner_events(config, self.callbacks)
        self._round, self._work, self._samples_taken = -1, None, 0
        self._sampled = Sampled()
        self._followed: list[EpisodeCallbacks] = []

    def sample(self) -> list[Any]:
        """One batch's episodes, on a training task with the module's weights. Training uses `perform`."""
        module = self.module = self.module or bare_module(self.config.resolved())
        problem, seed = module.problem, self._samples_taken
        self._samples_taken += 1
        had_events, self._has_events = self._has_events, True
        try:
            task = iteration_tasks(problem, seed)[0]
            weights = copied(module.weights, problem.config.device)
            self.perform(lambda task: collected(problem.stream(task, seed, "query"), weights), task)
        finally:
            self._has_events = had_events
        return self._episodes()

    def perform(self, work: Callable[[Any], Any], item: Any) -> tuple[Any, Sampled]:
        """`work(item)`, with every rollout that it starts running here."""
        self._sampled, self._followed = Sampled(), []
        with hosted_by(self._rollout):
            result = work(item)
        if self._followed:
            call_back(self, "on_sample_end", samples=self._episodes())
            self._sampled.logged = self.metrics.reduce()
        return result, self._sampled

    @ray.method(enable_task_events=False)
    def answer(self, work: Any, request: bytes) -> tuple[Any, Sampled]:
        """`perform` at the least cost to the driver: Ray passes bytes as they are, and logs no event.

        A round's first copy of the work serves all its items, with what it has loaded.
        """
        round_number, item = pickle.loads(request)
        if round_number != self._round:
            self._round, self._work = round_number, work
        return self.perform(self._work, item)  # type: ignore[arg-type]

    def _episodes(self) -> list[Any]:
        return [one for some in self._followed for one in some.episodes]

    def _rollout(self, problem: Problem, batched: BatchedEnv, actor: Actor) -> Rollout:
        if self.module is None or (
            self.module.problem is not problem and self.module.problem.config != problem.config
        ):
            self.module = bare_module(problem.config.model_dump_json())
        module, self.env = self.module, VectorEnv(batched, self._sampled)
        if self._has_events:
            self.env.callbacks = EpisodeCallbacks(self, self.env)
            self._followed.append(self.env.callbacks)
            context = EnvContext(getattr(batched, "env_config", {}), self.worker_index or 0)
            call_back(self, "on_environment_created", env=self.env, env_context=context)

        def network(weights: Weights, observations: Any) -> Tensor:
            outputs = module.forward_exploration({BATCHED_OBS: observations}, weights=weights)
            return outputs[Columns.ACTION_DIST_INPUTS]

        return Rollout(self.env, actor, network)

    def node(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def assert_healthy(self) -> None:
        pass

    def get_spaces(self) -> dict[str, Any]:
        spaces = (self.config.observation_space, self.config.action_space)
        if None in spaces:
            spaces = spaces_of(problem_from(self.config.resolved()))
        return {INPUT_ENV_SPACES: spaces, DEFAULT_MODULE_ID: spaces}

    def get_metrics(self) -> dict[str, Any]:
        """They travel with each result."""
        return {}

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        pass

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {"config": self.config}
