"""The task runner, and the driver's way of sharing work among runners that may die."""

import pickle
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.actor import ActorHandle
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayTaskError
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.env import INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable

from rayjam.meta import Broadcast, Group, GroupResult, run_group
from rayjam.rllib.problems import problem_from

PATIENCE_SECONDS = 1.0
"""How long the driver waits on its runners before it looks for restarted ones."""
LOST: Any = object()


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
        self._round, self._work = -1, None

    def sample(self, *, work: Any, item: Any, round_number: int) -> Any:
        """`work(item)`. A round's first copy of the work serves all its items, with what it has loaded."""
        if round_number != self._round:
            self._round, self._work = round_number, work
        return self._work(item)  # type: ignore[misc]

    @ray.method(enable_task_events=False)
    def answer(self, work: Any, request: bytes) -> Any:
        """`sample` at the least cost to the driver: Ray passes bytes as they are, and logs no event."""
        round_number, item = pickle.loads(request)
        return self.sample(work=work, item=item, round_number=round_number)

    def node(self) -> str:
        return ray.get_runtime_context().get_node_id()

    def assert_healthy(self) -> None:
        pass

    def get_spaces(self) -> dict[str, Any]:
        spaces = (self.config.observation_space, self.config.action_space)
        return {INPUT_ENV_SPACES: spaces, DEFAULT_MODULE_ID: spaces}

    def get_metrics(self) -> dict[str, Any]:
        return {}

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        pass

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {"config": self.config}


class Runners:
    """A `map` over remote runners. Each takes an item when it is free, and a dead one's goes to another.

    While none is alive, as with `workers=0`, the driver's own runner does the work.
    """

    def __init__(self, local: TaskRunner, remote: Sequence[ActorHandle]) -> None:
        self._local = local
        self._idle = deque(remote)
        self._silent: dict[ray.ObjectRef, ActorHandle] = {}
        self._round = 0
        self.progress = (0, 0)
        """The finished items of the latest `map`, and all of them."""

    def nodes(self) -> set[str]:
        """Where the driver and the runners are."""
        calls = [(runner.node.remote(), runner) for runner in self._idle]
        self._idle.clear()
        return {self._local.node(), *(self._collect(call, runner) for call, runner in calls)} - {LOST}

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        self._round += 1
        waiting, results = deque(range(len(items))), {}
        running: dict[ray.ObjectRef, tuple[ActorHandle, int]] = {}
        shared = None
        try:
            while waiting or running:
                self._welcome_back()
                self.progress = (len(items) - len(waiting) - len(running), len(items))
                while waiting and self._idle:
                    shared = shared or ray.put(work)
                    runner, index = self._idle.popleft(), waiting.popleft()
                    call = runner.answer.remote(shared, pickle.dumps((self._round, items[index])))
                    running[call] = runner, index
                if not running:
                    index = waiting.popleft()
                    results[index] = self._local.sample(
                        work=work, item=items[index], round_number=self._round
                    )
                    continue
                for call in ray.wait(list(running), timeout=PATIENCE_SECONDS)[0]:
                    runner, index = running.pop(call)
                    results[index] = self._collect(call, runner)
                    if results[index] is LOST:
                        waiting.appendleft(index)
        finally:
            self._idle.extend(runner for runner, _ in running.values())
        self.progress = (len(items), len(items))
        return [results[index] for index in range(len(items))]

    def _collect(self, call: ray.ObjectRef, runner: ActorHandle) -> Any:
        """The call's result, or LOST. A runner that died takes no more work until it answers again."""
        try:
            result = ray.get(call)
        except RayTaskError as error:
            self._idle.append(runner)
            raise error.cause from error
        except (RayActorError, ObjectLostError, OutOfMemoryError):
            self._silent[runner.node.remote()] = runner
            return LOST
        self._idle.append(runner)
        return result

    def _welcome_back(self) -> None:
        if self._silent:
            for call in ray.wait(list(self._silent), num_returns=len(self._silent), timeout=0)[0]:
                self._collect(call, self._silent.pop(call))
