"""What the mean action, the forecast and meta-training each add to `uav-fair`, over training seeds.

python -m benchmarks.ablations [--seeds 3] [--iterations 8] [--count 40] [--adapted 10] [--workers 2]

Each variant is trained from nothing over the range of worlds, and scored on the tuning worlds and on
`contested`. Then, in some worlds, the whole policy and fresh weights each get the budget of `rayjam adapt`.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.jamming import train_for
from benchmarks.worlds import drawn_worlds, fair_success
from rayjam.config import load_config
from rayjam.meta import Pool
from rayjam.policy import Policy, make_problem

WHOLE = "the whole policy"
VARIANTS = {WHOLE: [], "no mean action": ["agent.mean_action=false"], "no forecast": ["agent.forecast=false"]}
NOISY = {"missed_detection": 0.05, "false_alarm": 0.02, "half_duplex": True}
TUNING_SEED = 1


def trained(iterations: int, job: tuple[str, int]) -> Policy:
    return train_for("uav-fair-range", [*VARIANTS[job[0]], f"seed={job[1]}", f"iterations={iterations}"])[0]


def scores(count: int, policy: Policy) -> list[float]:
    in_worlds = [fair_success(policy, world | {"episodes": 1}) for world in drawn_worlds(TUNING_SEED, count)]
    contested = [{"scenario": "contested", "seed": 0, "scenario.sensing": errors} for errors in ({}, NOISY)]
    return [np.mean(in_worlds), *(fair_success(policy, changes) for changes in contested)]


def after_equal_budgets(count: int, job: tuple[Policy, int]) -> list[float]:
    """The meta-trained start as it is, that start adapted, and fresh weights adapted."""
    (policy, seed), config = job, load_config("uav-fair")
    starts = policy.pool.slots[0], make_problem(config).initial_weights(seed)
    meta, fresh = (Policy(config, Pool(config.meta, [weights])) for weights in starts)
    settings = [(meta, 0), *((one, config.adapt.steps_on_request) for one in (meta, fresh))]
    worlds = [
        world | {"episodes": 1, "seed": world["seed"] + 2**32 * seed}
        for world in drawn_worlds(TUNING_SEED, count)
    ]
    return [
        np.mean([fair_success(one, world | {"adapt.steps": steps}) for world in worlds])
        for one, steps in settings
    ]


def row(name: str, by_seed: np.ndarray) -> str:
    """Each cell is the mean over the seeds, and their range."""
    return (
        f"| {name} | "
        + " | ".join(f"{one.mean():.4f} ({one.min():.4f} to {one.max():.4f})" for one in by_seed.T)
        + " |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"seeds": 3, "iterations": 8, "count": 40, "adapted": 10, "workers": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    jobs = [(name, seed) for name in VARIANTS for seed in range(args.seeds)]
    with ProcessPoolExecutor(args.workers, multiprocessing.get_context("spawn")) as pool:
        policies = list(pool.map(partial(trained, args.iterations), jobs))
        table = np.array(list(pool.map(partial(scores, args.count), policies))).reshape(
            len(VARIANTS), args.seeds, -1
        )
        print("| | Random worlds | `contested` | With errors, in half-duplex |\n|---|---|---|---|")
        print(*map(row, VARIANTS, table), sep="\n", flush=True)
        whole = zip(policies, range(args.seeds), strict=False)
        table = np.array(list(pool.map(partial(after_equal_budgets, args.adapted), whole)))
        print("\n| | Meta-trained | Then adapted | From scratch, at that budget |\n|---|---|---|---|")
        print(row(f"{args.adapted} worlds", table))


if __name__ == "__main__":
    main()
