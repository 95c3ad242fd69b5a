"""Starting or joining a Ray cluster, and asking what it can hold."""

from __future__ import annotations

import logging
import os
import secrets
import site
import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader
from ray.exceptions import AuthenticationError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayjam.errors import InputError
from rayjam.service.environment import variables
from rayjam.service.network import CONNECT_SECONDS, TOKEN_ADVICE

Bundles = Sequence[Mapping[str, float]]


def is_embedded(address: str | None) -> bool:
    """Whether `connect` would start a cluster of its own, on this machine."""
    return not (address or os.environ.get("RAY_ADDRESS") or ray.is_initialized())


@contextmanager
def connect(address: str | None = None) -> Iterator[None]:
    """Use the caller's own connection, else the cluster at `address` or RAY_ADDRESS, else an embedded one."""
    if ray.is_initialized():
        yield
        return
    cluster = _embedded() if is_embedded(address) else _joined(address or os.environ["RAY_ADDRESS"])
    with variables(RAY_COLOR_PREFIX="0"), cluster:  # no colour codes in logs
        yield


@contextmanager
def _embedded() -> Iterator[None]:
    """A cluster that listens on loopback, behind a token that dies with it, and calls nobody."""
    home = str(Path.home())
    multi_node = ray_constants.ENABLE_RAY_CLUSTER
    with (
        tempfile.TemporaryDirectory(prefix="rayjam-home-") as private_home,
        variables(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32)),
    ):
        # Ray asks the cloud providers' metadata addresses unless HOME holds this file.
        Path(private_home, "ray_bootstrap_config.yaml").write_text("{}\n")
        daemons = variables(
            HOME=private_home,
            PYTHONUSERBASE=site.getuserbase(),
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name: the node's address is 127.0.0.1
            RAY_enable_worker_prestart="0",  # a prestarted worker lacks our variables and is never used
        )
        try:
            ray_constants.ENABLE_RAY_CLUSTER = False  # this process read the variable when it imported Ray
            AuthenticationTokenLoader.instance().reset_cache()
            with daemons:
                _init("local", {"HOME": home}, include_dashboard=False, num_cpus=local_cpus())
            yield
        finally:
            ray.shutdown(wait_for_processes=True)
            ray_constants.ENABLE_RAY_CLUSTER = multi_node
            AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise InputError(
            f"--address {address}: give the head's host:port from one of the cluster's machines, "
            "or use `rayjam submit --address http://HOST:8265` from any other"
        )
    try:
        if address != "auto":
            target = urlsplit(f"//{address}")
            socket.create_connection((target.hostname, target.port or 0), CONNECT_SECONDS).close()
        with variables(RAY_gcs_server_port_wait_time_s="1"):  # one attempt, not twenty
            _init(address, {})
    except AuthenticationError:
        raise InputError(f"the Ray cluster at {address} needs a token that matches. {TOKEN_ADVICE}") from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot join a Ray cluster at {address} ({error}). Check the head's host:port (usually 6379), "
            "and that this machine is one of its nodes; from any other, use `rayjam submit`"
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def _init(address: str, worker_variables: dict[str, str], **options: Any) -> None:
    runtime_env = {"env_vars": worker_variables}
    ray.init(address, runtime_env=runtime_env, logging_level=logging.ERROR, **options)


def local_cpus() -> int:
    """Ray heeds a container's quota, but not the affinity mask by which Slurm shares a node."""
    allowed = getattr(os, "sched_getaffinity", None)
    return int(min(get_num_cpus(), len(allowed(0))) if allowed else get_num_cpus())


def refuse_too_large_for_this_machine(bundles: Bundles) -> None:
    """Known without starting Ray."""
    if (workers := len(bundles) - 1) > (cpus := local_cpus()):
        raise InputError(
            f"workers={workers} needs {workers} CPUs, and this machine has {cpus}: set workers={cpus}"
        )


def live_nodes() -> list[dict[str, Any]]:
    """The nodes that can run work."""
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def capacity(bundles: Bundles) -> int:
    """How many copies of one trial's bundles the cluster holds when it is idle."""
    free = [dict(node["Resources"]) for node in live_nodes()]
    copies = 0
    while all(_take(bundle, free) for bundle in bundles):
        copies += 1
    return copies


def has_free(bundles: Bundles) -> bool:
    """Whether the CPUs that nothing holds now would be enough."""
    return ray.available_resources().get("CPU", 0) >= sum(bundle["CPU"] for bundle in bundles) - 1e-9


def _take(bundle: Mapping[str, float], free: list[dict[str, float]]) -> bool:
    for node in free:
        if all(node.get(name, 0) >= amount - 1e-9 for name, amount in bundle.items()):
            node.update({name: node.get(name, 0) - amount for name, amount in bundle.items()})
            return True
    return False


def describe_shortage(bundles: Bundles) -> str:
    have = ray.cluster_resources()
    gpus = sum(bundle.get("GPU", 0) for bundle in bundles)
    if gpus > have.get("GPU", 0):
        return f"device=cuda needs {gpus:.2g} GPUs, and the cluster has {have.get('GPU', 0):g}"
    return (
        f"workers={len(bundles) - 1} needs {max(1, len(bundles) - 1)} CPUs, "
        f"and the cluster has {have.get('CPU', 0):g}"
    )


def require_capacity(bundles: Bundles, wait_seconds: float = 0) -> int:
    """The capacity, or an error where Tune would wait for ever."""
    if wait_seconds and not capacity(bundles):
        request = ray.util.placement_group([dict(bundle) for bundle in bundles])  # an autoscaler acts on it
        request.wait(wait_seconds)
        ray.util.remove_placement_group(request)
    if copies := capacity(bundles):
        return copies
    raise InputError(f"{describe_shortage(bundles)}: ask for less, or set wait_for_nodes if more will join")


def on_every_node(function: Callable[..., None], *arguments: Any) -> None:
    """Call a function on each node that can run work. Its InputError comes back with the node's name."""
    here, remote = ray.get_runtime_context().get_node_id(), ray.remote(num_cpus=0)(function)
    calls: list[tuple[dict[str, Any], Callable[[], Any]]] = []
    for node in live_nodes():
        if node["NodeID"] == here:  # this process has made the slow imports already
            calls.insert(0, (node, partial(function, *arguments)))
        else:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            calls.append(
                (node, partial(ray.get, remote.options(scheduling_strategy=there).remote(*arguments)))
            )
    for node, call in calls:
        try:
            call()
        except (InputError, ImportError, OSError) as error:
            cause = error.cause if isinstance(error, RayTaskError) else error
            name = f"{node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
            raise InputError(f"on node {name}: {cause}") from None
