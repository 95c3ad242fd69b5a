"""The shipped `uav-fair` on the named scenarios, beside every simple rule, each tuned for the setting.

RAYJAM_TEST_FIELD names a folder whose `spectrum` holds the real captures; without it they are left out.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import Result
from benchmarks.onnx_swarm import score_swarm
from rayjam.config.jamming import SIMPLE_RULES
from rayjam.policy import episodes, evaluate, load_policy

POLICY = "uav-fair"
NOISY = ["scenario.sensing.missed_detection=0.05", "scenario.sensing.false_alarm=0.02"]
CONTESTED = {
    "exact flags": ([], 0.6),
    "0.1% false alarms": (["scenario.sensing.false_alarm=0.001"], 0.7),
    "5% missed, 2% false, half-duplex": ([*NOISY, "scenario.sensing.half_duplex=true"], 0.7),
}
CAPTURES = {
    "hackrf-5ghz.csv": ["scenario.radio.carrier_hz=5.53e9"],
    "rtl-power-fm.csv.gz": ["scenario.radio.carrier_hz=96.4e6", "scenario.radio.bandwidth_hz=750e3"],
    "zigbee-16-channels.csv": ["scenario.spectrum.values=good"],
}


def scored(*words: str, rules: tuple[str, ...] = SIMPLE_RULES) -> dict:
    return evaluate(POLICY, [*words, f"baselines=[{', '.join(rules)}]"])


def best_rule(report: dict, metric: str) -> tuple[str, float]:
    return max(
        ((name, scores[metric]) for name, scores in report["baselines"].items()), key=lambda one: one[1]
    )


def floors(name: str, mean: float, fifth: float) -> list[Result]:
    report = scored(f"scenario={name}")
    return [
        Result(
            f"{name}: {metric}",
            report[metric],
            at_least=least,
            detail="the best rule: {} {:.3f}".format(*best_rule(report, metric)),
        )
        for metric, least in (("success_rate", mean), ("fifth_percentile", fifth), ("fair_success", None))
    ]


def lead(name: str, *words: str) -> Result:
    report = scored(*words)
    rule, score = best_rule(report, "fair_success")
    detail = f"{report['fair_success']:.3f}, and {rule} {score:.3f}"
    return Result(
        f"{name}: fair_success less the best rule's",
        report["fair_success"] - score,
        at_least=-0.01,
        detail=detail,
    )


def lost_slots(name: str, words: list[str], most: float) -> Result:
    report = scored("scenario=contested", *words)
    with_forecast = 1 - report["baselines"].pop("forecast")["success_rate"]
    (rule, score), lost = best_rule(report, "success_rate"), 1 - report["success_rate"]
    detail = f"{lost:.3f}, {rule} {1 - score:.3f}, and forecast {with_forecast:.3f}"
    return Result(
        f"contested, {name}: lost slots / a rule's", lost / (1 - score), at_most=most, detail=detail
    )


def energy() -> list[Result]:
    full, saving = (
        scored("scenario=field", "episodes=5", *words, rules=())
        for words in ([], ["scenario.radio.power_levels_dbm=[0, 6, 12, 18]"])
    )
    return [
        Result(
            "field with four power levels: energy for a bit / full power's",
            saving["energy_nj_per_bit"] / full["energy_nj_per_bit"],
            at_most=0.5,
        ),
        Result(
            "its loss of fair_success",
            full["fair_success"] - saving["fair_success"],
            at_most=0.01,
            detail=f"from {full['fair_success']:.3f}",
        ),
    ]


def exported(name: str, *words: str) -> Result:
    policy = load_policy(POLICY, words)
    with tempfile.TemporaryDirectory() as folder:
        (path,) = policy.export(Path(folder, "radio.onnx"))
        scores = [
            score_swarm(path, policy.config.scenario, seed, ("test", task["index"]))
            for task, seed in episodes(policy.problem, "test")
        ]
    theirs, ours = (
        np.mean([one.metrics["fair_success"] for one in scores]),
        evaluate(policy, compare=False)["fair_success"],
    )
    return Result(
        f"{name}: ONNX radios less the simulator's",
        theirs - ours,
        at_least=-0.005,
        at_most=0.005,
        detail=f"{theirs:.3f} and {ours:.3f}",
    )


def measure() -> list[Result]:
    folder = os.environ.get("RAYJAM_TEST_FIELD")
    return [
        *floors("paper", 0.73, 0.58),
        *floors("reuse", 0.93, 0.87),
        lead("field", "scenario=field"),
        lead("swarm", "scenario=swarm", "tasks.test=1"),
        lead("paper at 15 dB", "scenario.sinr_threshold_db=15"),
        *(
            lead(file, "scenario=field", f"scenario.spectrum.file={folder}/spectrum/{file}", *words)
            for file, words in (CAPTURES if folder else {}).items()
        ),
        *(lost_slots(name, *setting) for name, setting in CONTESTED.items()),
        *energy(),
        exported("field", "scenario=field"),
        exported(
            "contested, 0.1% false alarms",
            "scenario=contested",
            "tasks.test=3",
            *CONTESTED["0.1% false alarms"][0],
        ),
        exported("contested, 5% missed, 2% false", "scenario=contested", "tasks.test=3", *NOISY),
    ]
