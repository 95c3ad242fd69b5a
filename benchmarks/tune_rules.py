"""Tunes each rule's own settings for a scenario, on validation tasks.

python -m benchmarks.tune_rules scenario=reuse [key=value ...]
"""

import sys
from collections.abc import Sequence
from typing import Any

from rayjam.config import load_config
from rayjam.policy import Baseline, evaluate

GRIDS: dict[str, dict[str, list[Any]]] = {
    "stay": {"failures": [1, 2, 3, 5, 8, 16, 32]},
    "quietest": {
        "flees": [False, True],
        "failures": [1, 2, 3, 5, 8, 16],
        "chance": [0.03, 0.1, 0.25, 0.5, 1.0],
    },
    "listen": {
        "free_db": [1, 4, 8, 14, 20, 26, 32],
        "chance": [0.005, 0.015, 0.03, 0.05, 0.1, 0.3],
        "hold": [30, 100, 300, 600, 1000, 1500],
    },
    "bandit": {
        "flees": [False, True],
        "memory": [0.5, 0.8, 0.95, 0.99, 0.998],
        "prior": [0.2, 0.5, 0.7, 0.85],
        "prior_slots": [0.1, 0.3, 1, 4, 12],
    },
}


def merit(report: dict[str, Any]) -> tuple[bool, float]:
    """Starving nobody comes first, and then the mean."""
    return report["starved_share"] == 0, report["success_rate"]


def tuned(rule: str, overrides: Sequence[str], passes: int = 2) -> dict[str, Any]:
    """The rule's best settings, as overrides, by searching one setting at a time."""
    config = load_config("mmfq", overrides)
    best = {
        f"scenario.rules.{rule}_{key}": getattr(config.scenario.rules, f"{rule}_{key}") for key in GRIDS[rule]
    }
    merits: dict[str, tuple[bool, float]] = {}

    def merit_of(settings: dict[str, Any]) -> tuple[bool, float]:
        if str(settings) not in merits:
            merits[str(settings)] = merit(evaluate(Baseline(rule, config), settings, split="validation"))
        return merits[str(settings)]

    for _ in range(passes):
        for key, values in zip(list(best), GRIDS[rule].values(), strict=True):
            best = max([best, *(best | {key: value} for value in values)], key=merit_of)
    return best


if __name__ == "__main__":
    for name in GRIDS:
        settings = tuned(name, sys.argv[1:])
        scores = evaluate(Baseline(name, load_config("mmfq", sys.argv[1:])), settings, split="validation")
        print(f"# {name}:", *(f"{key} {scores[key]:.4f}" for key in scores["headline"]))
        for key, value in settings.items():
            print(f"{key.removeprefix('scenario.rules.')}: {str(value).lower()}")
