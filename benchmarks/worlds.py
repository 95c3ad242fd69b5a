"""Policies against the best rule of each of some random worlds. It exits 1 on a missed target.

python -m benchmarks.worlds uav-fair [POLICY ...] [--seed 2] [--count 100] [--adapt] [--workers 2]

Every rule is tuned for each world on its validation tasks. The scores are `fair_success` on one test task.
Settings are chosen on seed 1, so report on another. With several policies, the range of their means is
checked too: give it those of several training seeds.
"""

import argparse
import json
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Result, report
from rayjam.config import load_config
from rayjam.config.jamming import SIMPLE_RULES
from rayjam.jamming.worlds import ordinary_world
from rayjam.policy import Baseline, adapt, evaluate

TEST = {"tasks.validation": 4, "tasks.test": 1, "episodes": 3}
FAR_BEHIND = 0.02


def drawn_worlds(seed: int, count: int) -> list[dict]:
    """Each as overrides, with a seed of its own for the episodes."""
    rng = np.random.default_rng(seed)
    return [
        {f"scenario.{key}": value for key, value in ordinary_world(rng).items()}
        | TEST
        | {"seed": 1000 * seed + number}
        for number in range(count)
    ]


def fair_success(subject: object, changes: dict) -> float:
    return evaluate(subject, changes, compare=False)["fair_success"]


def scored(policies: list[str], adapts: bool, world: dict) -> dict:
    config = load_config("mmfq", world)
    row = {
        "world": world,
        "rules": {name: fair_success(Baseline(name, config), {}) for name in (*SIMPLE_RULES, "central")},
        "policies": [fair_success(policy, world) for policy in policies],
    }
    if adapts:
        # `adapt` looks at the first episode before it keeps its result, so it is not given the test's.
        start = time.process_time()
        adapted, _ = adapt(policies[0], world | {"baselines": [], "seed": world["seed"] + 2**32})
        row |= {
            "seconds": time.process_time() - start,
            "adapted": fair_success(adapted, {"seed": world["seed"]}),
        }
    return row


def results(policies: list[str], rows: list[dict]) -> list[Result]:
    rules = {name: np.array([row["rules"][name] for row in rows]) for name in rows[0]["rules"]}
    best, scores = (
        np.max([rules[name] for name in SIMPLE_RULES], axis=0),
        np.array([row["policies"] for row in rows]).T,
    )
    found = [
        Result(name, values.mean())
        for name, values in (rules | {"the best rule of each world": best}).items()
    ]

    def against_best(name: str, ours: np.ndarray, lead: float) -> list[Result]:
        gaps = ours - best
        error = gaps.std(ddof=1) / len(gaps) ** 0.5
        return [
            Result(
                f"{name}: lead over the best rule",
                gaps.mean(),
                at_least=lead,
                detail=f"± {error:.4f}; its mean is {ours.mean():.4f}",
            ),
            Result(
                f"{name}: share of worlds over {FAR_BEHIND} behind",
                (gaps < -FAR_BEHIND).mean(),
                at_most=0.05,
                detail=f"the worst gap is {gaps.min():+.3f}",
            ),
            Result(f"{name}: worlds below random", (ours < rules["random"]).sum(), at_most=0),
        ]

    for name, ours in zip(policies, scores, strict=True):
        found += against_best(name, ours, 0.005)
    if len(policies) > 1:
        found.append(Result("the range of the policies' means", np.ptp(scores.mean(axis=1)), at_most=0.005))
    if "adapted" in rows[0]:
        found += against_best("adapted", np.array([row["adapted"] for row in rows]), 0.02)
        found.append(Result("CPU-s to adapt, checks included", np.mean([row["seconds"] for row in rows])))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("policies", nargs="+")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--adapt", action="store_true", help="also adapt the first policy to each world")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--out", type=Path, help="a file for each world's scores, as lines of JSON")
    args, rows = parser.parse_args(), []
    with ProcessPoolExecutor(args.workers, multiprocessing.get_context("spawn")) as pool:
        for row in pool.map(partial(scored, args.policies, args.adapt), drawn_worlds(args.seed, args.count)):
            rows.append(row)
            print(f"{len(rows)} of {args.count} worlds", end="\r", file=sys.stderr, flush=True)
            if args.out:
                args.out.write_text("".join(json.dumps(one) + "\n" for one in rows), encoding="utf-8")
    return int(report(results(args.policies, rows)) > 0)


if __name__ == "__main__":
    sys.exit(main())
