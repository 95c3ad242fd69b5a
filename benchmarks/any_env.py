"""`problem: rllib` on environments from other packages beside stock RLlib PPO, and on our own beside `mmfq`.

It needs `mpe2` and `mobile-env`. Each side trains on one thread and is timed in CPU seconds, after its setup.
"""

import multiprocessing
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from statistics import fmean
from typing import Any

import torch

from benchmarks.measure import Result
from rayjam.config import RunConfig, load_config
from rayjam.policy import Baseline, Policy, evaluate
from rayjam.rllib import MetaConfig
from rayjam.rllib.stock import ppo_iterations
from rayjam.service.cluster import connect

SEEDS = (3, 4, 5)
"""None of them served to choose a default."""
RETURN, JAMMING_TASKS = "episode_return_mean", 6


def train(config: RunConfig) -> tuple[Policy, int, float]:
    """The policy, its agent-steps and its CPU seconds."""
    algorithm = MetaConfig().of(config).env_runners(num_env_runners=0).build_algo()
    start = time.process_time()
    for _ in range(config.iterations):
        sampled = algorithm.train()["env_runners"]["num_agent_steps_sampled_lifetime"]
    seconds = time.process_time() - start
    algorithm.stop()
    return algorithm.current_policy(), int(sum(sampled.values())), seconds


def beside_stock_ppo(example: str, seed: int) -> dict[str, float]:
    config = load_config(f"examples/{example}.yaml", {"seed": seed, "adapt.scored_steps": []})
    policy, agent_steps, seconds = train(config)
    ours = evaluate(policy)
    figures = {
        "ours": ours[RETURN],
        "unadapted": ours["before"][RETURN],
        "random": ours["baselines"]["random"][RETURN],
    }
    stock: dict[str, Any] = {}
    with closing(ppo_iterations(config)) as iterations:
        next(iterations)  # the first is free, since it includes the setup
        start = time.process_time()
        for taken, latest in iterations:
            used = time.process_time() - start
            if used >= seconds:
                stock.setdefault("equal time", latest)
            if taken >= agent_steps and "equal samples" not in stock:
                stock["equal samples"], figures["stock seconds"] = latest, used
            if len(stock) == 2:
                break
    figures |= {name: evaluate(Baseline("ppo", config, one))[RETURN] for name, one in stock.items()}
    return figures | {"agent-steps": agent_steps, "seconds": seconds}


def beside_mmfq(example: str, seed: int) -> dict[str, float]:
    """Success rates on mmfq's own test tasks, each after its own adaptation."""
    batched = evaluate(
        train(load_config("mmfq", {"seed": seed}))[0], {"tasks.test": JAMMING_TASKS}, compare=False
    )
    figures, scenario = {"batched": batched["success_rate"]}, load_config("mmfq").scenario
    for learner in ("q-learning", "ppo"):
        general = train(load_config(f"examples/{example}.yaml", {"seed": seed, "learner": learner}))[0]
        returns = [
            evaluate(general, {"env_config": {"split": "test", "task": name}}, compare=False)[RETURN]
            for name in batched["tasks"]
        ]
        figures[learner] = fmean(returns) / (scenario.pairs * scenario.slots)
    return figures


def run(job: tuple[str, int]) -> dict[str, float]:
    torch.set_num_threads(1)
    with connect(None):
        return (beside_mmfq if job[0] == "jamming" else beside_stock_ppo)(*job)


def measure() -> list[Result]:
    jobs = [(example, seed) for example in ("jamming", "mobile", "spread") for seed in SEEDS]
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for (example, _), figures in zip(jobs, pool.map(run, jobs), strict=True):
            for name, value in figures.items():
                found[example][name].append(value)

    def mean(example: str, name: str) -> float:
        return fmean(found[example][name])

    def row(example: str, name: str, title: str, **bounds: float) -> Result:
        by_seed = ", ".join(f"{value:.4g}" for value in found[example][name])
        return Result(f"{example}: {title}", mean(example, name), detail=f"by seed {by_seed}", **bounds)

    results = []
    for example in ("spread", "mobile"):
        results += [
            row(example, "random", "return of random actions"),
            row(example, "ours", "ours, adapted", at_least=0.8 * mean(example, "random")),
            row(example, "unadapted", "ours, before adapting"),
            row(example, "equal samples", "stock PPO at equal samples"),
            row(example, "equal time", "stock PPO at equal time"),
            row(example, "agent-steps", "agent-steps of training"),
            row(example, "seconds", "our CPU seconds for them"),
            row(example, "stock seconds", "stock PPO's"),
        ]
    return [
        *results,
        row("jamming", "batched", "success rate of mmfq"),
        row("jamming", "q-learning", "through the general path", at_least=mean("jamming", "batched") - 0.01),
        row("jamming", "ppo", "the same with PPO as the learner"),
    ]
