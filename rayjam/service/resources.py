"""What a cluster can hold, and running something on each of its nodes."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayjam.errors import InputError
from rayjam.ray_private import cpus_of_this_machine

Bundles = Sequence[Mapping[str, float]]


def local_cpus() -> int:
    """Ray heeds a container's quota, but not the affinity mask by which Slurm shares a node."""
    allowed = getattr(os, "sched_getaffinity", None)
    return int(min(cpus_of_this_machine(), len(allowed(0))) if allowed else cpus_of_this_machine())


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


def is_queueing() -> bool:
    """Whether any trial waits for resources, rather than for its actor to start."""
    return any(group["state"] == "PENDING" for group in ray.util.placement_group_table().values())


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
