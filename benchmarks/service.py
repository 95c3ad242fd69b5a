"""Scaling over runners, the driver's cost per group, tracking, and actor reuse. Use an idle machine."""

import math
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

import rayjam
from benchmarks.measure import Result, seconds_per_call
from rayjam.config import RunConfig, load_config, override
from rayjam.meta import Trainer, run_group
from rayjam.policy import make_problem
from rayjam.rllib import MetaAlgorithm, MetaConfig
from rayjam.rllib.spaces import iteration_tasks
from rayjam.service.cluster import connect
from rayjam.service.store import sqlite_uri
from rayjam.service.tracking import Tracker

GROUP_SECONDS = 0.2
LARGE_CLUSTER = 64


@contextmanager
def algorithm(config: RunConfig, **changes: Any) -> Iterator[MetaAlgorithm]:
    built = MetaConfig().of(override(config, changes)).build_algo()
    try:
        yield built
    finally:
        built.stop()


def median_seconds(
    work: Callable[[], object], repeats: int, clock: Callable[[], float] = time.perf_counter
) -> float:
    """By the wall clock unless told otherwise, since the work is in other processes."""
    work()
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return sorted(times)[repeats // 2]


def driver_seconds_per_group(built: MetaAlgorithm) -> tuple[float, float]:
    """The CPU time of all the driver's threads, and of its main one, with results arriving without a pause.

    Two runners can only do that by returning a real gradient that was computed beforehand.
    """
    broadcast, groups = built.trainer.plan(iteration_tasks(built.trainer.problem, 0))
    result = run_group(built.trainer.problem, broadcast, groups[0])
    with patch("rayjam.rllib.algorithm.GroupWork", lambda *payload: lambda group: (payload, result)[1]):
        whole, main = seconds_per_call(built.step, 9), median_seconds(built.step, 9, time.thread_time)
    return whole / len(groups), main / len(groups)


def runners(config: RunConfig) -> list[Result]:
    trainer, tasks = Trainer(make_problem(config)), [{"index": 0}] * config.meta.tasks_per_iteration
    bare = seconds_per_call(lambda: trainer.step(tasks), 31)
    with algorithm(config, workers=0) as built:
        inside = seconds_per_call(built.step, 31)
    task_seconds = seconds_per_call(lambda: trainer.step(tasks * 8)) / (8 * len(tasks))

    size = math.ceil(GROUP_SECONDS / task_seconds)
    heavy = override(config, {"meta.group_size": size, "meta.tasks_per_iteration": 4 * size})
    with algorithm(heavy, workers=1) as built:
        one = median_seconds(built.step, 7)
    with algorithm(heavy, workers=2) as built:
        two = median_seconds(built.step, 7)
        built.switch_to(override(config, {"workers": 2, "meta.tasks_per_iteration": LARGE_CLUSTER}))
        cost, main = driver_seconds_per_group(built)
    megabytes = sum(part.nbytes for part in trainer.pool.slots[0].values()) / 1e6
    return [
        Result(
            "an update in the Algorithm, over the bare trainer's",
            inside / bare,
            detail=f"{bare * 1e3:.0f} ms bare",
        ),
        Result(
            "task throughput of two workers, over one's", one / two, 1.7, detail=f"{one / 4:.2f} s a group"
        ),
        Result(
            "workers that one driver feeds with groups of 200 ms",
            GROUP_SECONDS / cost,
            LARGE_CLUSTER,
            detail=f"{cost * 1e3:.2f} ms of CPU a group (main thread {main * 1e3:.2f}), {megabytes:.1f} MB",
        ),
    ]


def reuse(folder: Path) -> Result:
    config = {"extends": "mmfq", "iterations": 5, "scenario.slots": 50, "adapt.steps": 0, "workers": 0}
    space = {"meta.outer_lr": {"loguniform": [1e-4, 1e-2]}}
    rayjam.sweep({"config": config, "space": space, "samples": 8}, ["tracking.enabled=false"], out=folder)
    actors = sum(actor["ActorClassName"] == "Driver" for actor in ray._private.state.actors().values())
    return Result(
        "trials of a sweep for each actor started", 8 / actors, 2, detail=f"8 trials, {actors} actors"
    )


def tracking(folder: Path) -> list[Result]:
    """Timed directly, since two whole runs differ by more than 2% with no change at all."""
    waited, tracker_cpu = 0.0, 0.0

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal waited, tracker_cpu
            start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
            result = method(*args, **kwargs)
            waited += time.perf_counter() - start
            tracker_cpu += sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
            return result

        return call

    methods = {
        name: timed(getattr(Tracker, name)) for name in ("__init__", "start", "log", "finish", "close")
    }
    start = time.perf_counter()
    with patch.multiple(Tracker, **methods):
        rayjam.train("mmfq", {"tracking.uri": sqlite_uri(folder / "mlflow.db")}, out=folder / "run")
    whole = time.perf_counter() - start
    return [
        Result(
            "share of the mmfq run spent waiting for tracking",
            waited / whole,
            at_most=0.02,
            detail=f"of {whole:.0f} s",
        ),
        Result(
            "the tracker process's CPU time, over that run's length",
            tracker_cpu / whole,
            detail="a fresh store",
        ),
    ]


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        with connect():
            results = [*runners(load_config("mmfq")), reuse(Path(scratch, "sweep"))]
        return results + tracking(Path(scratch))
