"""The driver's way of sharing work among runners that may die."""

import pickle
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray.actor import ActorHandle
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayTaskError

from rayjam.rllib.runner import TaskRunner
from rayjam.rllib.vector_env import Sampled

PATIENCE_SECONDS = 1.0
"""How long the driver waits on its runners before it looks for restarted ones."""
LOST: Any = object()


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
        self.sampled: list[Sampled] = []
        """What each item of the latest `map` took."""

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
                    results[index] = self._local.perform(work, items[index])
                    continue
                for call in ray.wait(list(running), timeout=PATIENCE_SECONDS)[0]:
                    runner, index = running.pop(call)
                    results[index] = self._collect(call, runner)
                    if results[index] is LOST:
                        waiting.appendleft(index)
        finally:
            self._idle.extend(runner for runner, _ in running.values())
        self.progress = (len(items), len(items))
        self.sampled = [results[index][1] for index in range(len(items))]
        return [results[index][0] for index in range(len(items))]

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
