"""Meta-methods for `mmfq-shared` at equal budgets, on `contested`'s held-out sweep and Markov jammers.

python -m benchmarks.methods [key=value ...]

Every method sees 150 slots of each training task, and then adapts for 500 slots. `none` does not train.
"""

import sys

from benchmarks.jamming import train_for
from rayjam.policy import evaluate

METHODS = {
    "reptile": [],
    "maml": ["meta.method=maml"],
    "maml, pool of 3": ["meta.method=maml", "meta.pool_size=3", "meta.pool_spacing=0.3"],
    "joint": ["meta.method=joint"],
    "none": ["meta.method=none", "iterations=0"],
}
TEST = [
    "scenario=contested",
    "scenario.jammer.behaviour=[sweep, markov]",
    "scenario.slots=1000",
    "tasks.test=4",
    "adapt.steps=500",
    "agent.hop_learning_slots=500",
    "baselines=[bandit]",
]

if __name__ == "__main__":
    print("| Method | Lost before adapting | Lost after | `bandit` |\n|---|---|---|---|")
    for name, overrides in METHODS.items():
        report = evaluate(train_for("mmfq-shared", [*sys.argv[1:], *overrides])[0], TEST)
        lost = [
            1 - scores["success_rate"] for scores in (report["before"], report, report["baselines"]["bandit"])
        ]
        print(f"| {name} | " + " | ".join(f"{share:.3f}" for share in lost) + " |", flush=True)
