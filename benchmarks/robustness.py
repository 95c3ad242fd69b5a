"""A saved policy against the decentralised rule with the best `fair_success`, over sizes and sensing faults.

python -m benchmarks.robustness POLICY [key=value ...]

Every rule is tuned again for each setting, on validation tasks; the table shows test tasks.
"""

import sys

from rayjam.config import load_config
from rayjam.policy import Baseline, evaluate

SIZES = [(30, 20), (30, 240), (200, 80), (300, 20), (300, 240)]
FAULTS = ["jammers=0", "sensing.energy_error_db=3", "sensing.half_duplex=true", "sensing.scan_share=0.25"]
SETTINGS = [*(f"pairs={pairs} channels={channels}" for pairs, channels in SIZES), *FAULTS]
RULES = ("random", "fixed", "fhss", "stay", "quietest", "listen", "bandit", "forecast")
BUDGET = ["tasks.validation=2", "tasks.test=1"]


def described(report: dict) -> str:
    return " / ".join(f"{report[metric]:.3f}" for metric in ("fair_success", "success_rate", "starved_share"))


def row(policy: str, scenario: str, setting: str, extra: list[str]) -> str:
    world = [f"scenario={scenario}", *(f"scenario.{word}" for word in setting.split()), *BUDGET]
    config = load_config("mmfq", world)
    best = max((evaluate(Baseline(name, config)) for name in RULES), key=lambda one: one["fair_success"])
    ours = evaluate(policy, [*world, *extra], compare=False)
    gap = ours["fair_success"] - best["fair_success"]
    return f"| {scenario} | {setting} | {described(ours)} | {best['policy']} {described(best)} | {gap:+.3f} |"


if __name__ == "__main__":
    print("| Scenario | Setting | Policy | Best rule | Gap |\n|---|---|---|---|---|")
    for name in ("paper", "reuse"):
        for one in SETTINGS:
            print(row(sys.argv[1], name, one, sys.argv[2:]), flush=True)
