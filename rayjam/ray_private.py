"""Every use of Ray's private members, each with the reason why no public one will do."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ray._private import ray_constants, ray_logging
from ray._private.grpc_utils import init_grpc_channel
from ray._private.services import get_ray_address_from_environment
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader, GcsClient  # type: ignore[attr-defined]


def remote_runners(group: Any) -> list[Any]:
    """An EnvRunnerGroup's own calls drop a dead runner's share, and stall for a minute on an exception."""
    return list(group._worker_manager.actors().values())


def end_runners(group: Any) -> None:
    """An EnvRunnerGroup's `stop` waits for a dead runner's answer."""
    group._worker_manager.clear()


def registered_env(name: str) -> Callable[[Any], Any] | None:
    """`register_env` has no public counterpart that reads."""
    from ray.tune.registry import ENV_CREATOR, _global_registry  # Tune takes a second to import

    return _global_registry.get(ENV_CREATOR, name) if _global_registry.contains(ENV_CREATOR, name) else None


def declared_agent_ids(env: Any) -> set[Any]:
    """How older MultiAgentEnvs list their agents. `get_agent_ids` prints a warning."""
    return getattr(env, "_agent_ids", set())


def cpus_of_this_machine() -> float:
    """As Ray will count them, container limits included. The public call needs Ray to be running."""
    return get_num_cpus()


def forget_token() -> None:
    """Ray reads its token once in a process, and each embedded cluster has its own."""
    AuthenticationTokenLoader.instance().reset_cache()


def head_address(address: str) -> str:
    """What `auto` stands for, which `ray.init` tells only after joining."""
    return get_ray_address_from_environment(address, None) if address == "auto" else address


def node_addresses(head: str, timeout_seconds: float) -> list[str]:
    """They decide whether to join on loopback, so `ray.nodes()` would come too late."""
    nodes = GcsClient(address=head).get_all_node_info(timeout=timeout_seconds)
    return [node.node_manager_address for node in nodes.values()]


def channel_to(head: str) -> Any:
    """A gRPC channel with Ray's own TLS and token settings."""
    return init_grpc_channel(head, ray_constants.GLOBAL_GRPC_OPTIONS)


@contextmanager
def on_loopback(wanted: bool) -> Iterator[None]:
    """Otherwise Ray rewrites 127.0.0.1 as this machine's address. It read its own switch when imported."""
    before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, not wanted
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before


def hide_worker_lines(pattern: re.Pattern[str]) -> None:
    """Unless the user has a pattern of their own. Ray read that variable when it was imported."""
    ray_logging.stderr_deduplicator.skip_re = ray_logging.stderr_deduplicator.skip_re or pattern


class WithoutLogFolder:
    """Goes before an Algorithm, which outside Tune would leave an empty folder in ~/ray_results."""

    _storage: Any

    def _setup_logdir(self) -> None:
        if self._storage:
            super()._setup_logdir()  # type: ignore[misc]
        else:
            self._logdir = tempfile.gettempdir()


class WithTimeouts:
    """Goes before JobSubmissionClient, which has no setting for them and waits for ever."""

    def timeouts(self, endpoint: str) -> tuple[float, float]:
        raise NotImplementedError

    def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
        return super()._do_request(method, endpoint, timeout=self.timeouts(endpoint), **options)  # type: ignore[misc]


class WithOwnConfig:
    """Goes before PopulationBasedTraining, whose `custom_explore_fn` is not told which trial it changes."""

    def config_after_cloning(self, trial: Any, cloned: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def _get_new_config(self, trial: Any, trial_to_clone: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        cloned, operations = super()._get_new_config(trial, trial_to_clone)  # type: ignore[misc]
        return self.config_after_cloning(trial, cloned), operations
