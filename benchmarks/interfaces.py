"""Every anti-jamming interface, at the usual size and at ten times the pairs, against the bare simulator."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.measure import Result, seconds_per_call
from rayjam.config import load_config
from rayjam.config.jammer import BEHAVIOURS
from rayjam.config.jamming import RULES, load_scenario
from rayjam.jamming import Simulator, parallel_env
from rayjam.meta import Trainer
from rayjam.policy import make_problem
from rayjam.rllib import ProblemEnv

SLOTS = 50
SIZES = (100, 1000)
RADIOS: dict[str, dict[str, Any]] = {
    "Rician fading": {"radio": {"fading": "rician"}},
    "correlated fading": {"radio": {"fading_correlation": 0.9}},
    "detection errors": {"sensing": {"missed_detection": 0.1, "false_alarm": 0.01}},
    "half-duplex partial scans": {"sensing": {"half_duplex": True, "scan_share": 0.25}},
}
Timer = Callable[[int], float]


def simulator(pairs: int, **changes: Any) -> float:
    world = Simulator(load_scenario(pairs=pairs, **changes), 0)
    actions = np.random.default_rng(0).integers(80, size=(SLOTS, 1, pairs))
    return seconds_per_call(lambda: [world.step(one) for one in actions]) / SLOTS


def view(pairs: int, wrap: Callable[[Any], Any] = lambda env: env) -> float:
    env = wrap(parallel_env(pairs=pairs))
    actions = {name: n % 80 for n, name in enumerate(env.reset(seed=0)[0])}
    return seconds_per_call(lambda: [env.step(actions) for _ in range(SLOTS)]) / SLOTS


def scoring(pairs: int, name: str) -> float:
    problem = make_problem(
        load_config("mmfq" if name in RULES else name, {"scenario.pairs": pairs, "scenario.slots": SLOTS})
    )
    score = (
        partial(problem.score_baseline, name)
        if name in RULES
        else partial(problem.score, problem.initial_weights(0))
    )
    return seconds_per_call(lambda: score(problem.tasks("test")[0], 0), 3) / SLOTS


def outer_update(pairs: int, method: str) -> float:
    """For each environment-slot of experience: 64 a task with the gradient methods."""
    config = load_config("mmfq", {"scenario.pairs": pairs, "meta.method": method, "meta.online_steps": 64})
    trainer = Trainer(make_problem(config))
    return seconds_per_call(lambda: trainer.step(trainer.problem.tasks("train")[:1]), 3) / 64


def timers() -> Iterator[tuple[str, Timer]]:
    for name in BEHAVIOURS[1:]:
        yield f"{name} jammers", partial(simulator, jammer={"behaviour": name})
    for name, changes in RADIOS.items():
        yield name, partial(simulator, **changes)
    yield "PettingZoo view", view
    yield "RLlib view", partial(view, wrap=ProblemEnv)
    for name in (*RULES, "mmfq", "mmfq-shared", "uav-fair"):
        yield f"scoring {name}", partial(scoring, name=name)
    for name in ("maml", "first-order", "joint", "reptile", "none"):
        yield f"mmfq training by {name}", partial(outer_update, method=name)


def command_seconds(*words: str) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "rayjam", *words], capture_output=True, check=False)
        times.append(time.perf_counter() - start)
    return min(times)


def measure() -> list[Result]:
    torch.set_num_threads(1)
    results = [
        Result("rayjam --help, s", command_seconds("--help"), at_most=0.5),
        Result("a config error, s", command_seconds("train", "scenario.pair=5"), at_most=0.5),
        Result("rayjam presets, s", command_seconds("presets")),
        Result("rayjam evaluate random, s", command_seconds("evaluate", "random")),
    ]
    bare = [simulator(pairs) for pairs in SIZES]
    for name, timer in timers():
        usual, large = map(timer, SIZES)
        detail = f"{usual * 1e6:,.0f} µs; at 1,000 pairs {large * 1e6:,.0f} µs, {large / bare[1]:.1f} times"
        results.append(Result(f"{name} / bare simulator", usual / bare[0], detail=detail))
    return results
