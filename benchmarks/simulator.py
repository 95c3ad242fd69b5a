"""The simulator's cost for an agent-step: `paper` against the first release, and `field` against `paper`."""

import io
import json
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.measure import Result, seconds_per_call
from rayjam.config.jamming import AgentSettings, load_scenario
from rayjam.config.scenario import Scenario
from rayjam.jamming import Simulator
from rayjam.jamming.agents.observation import Observer

FIRST_RELEASE = "1954058"
AGENTS, SLOTS, ROUNDS = 6400, 200, 5
RELEASED_TIMER = """
import json, sys
from benchmarks.jamming import simulator_costs
print(json.dumps([simulator_costs("paper", envs, 200)[0] for envs in json.loads(sys.argv[1])]))
"""


def agent_step_seconds(scenario: Scenario, envs: int, slots: int = SLOTS, energy: bool = False) -> float:
    """Random actions and power levels, with the paper's observations and mean actions."""
    world = Simulator(scenario, 0, envs=envs, senses_energy=energy, locates_jammers=True)
    observer, rng, shape = (
        Observer.of(scenario, AgentSettings()),
        np.random.default_rng(0),
        (slots, envs, scenario.pairs),
    )
    actions, count = rng.integers(scenario.channels, size=shape), len(scenario.radio.levels_dbm)
    levels = rng.integers(count, size=shape) if count > 1 else [None] * slots

    def run() -> None:
        for chosen, level in zip(actions, levels, strict=True):
            world.step(chosen, level)
            observer.lists(world.readings)

    return seconds_per_call(run) / actions.size


def every_option(folder: Path) -> Scenario:
    """`field` with a capture, flight logs, power levels, correlated fading, and a pulsed, moving jammer."""
    rng, seconds = np.random.default_rng(0), np.arange(600)
    np.savetxt(
        folder / "levels.csv",
        -95 + 30 * (rng.random((2000, 16)) < 0.1) + rng.normal(size=(2000, 16)),
        "%.1f",
        ",",
    )
    track = [seconds, 200 * np.cos(seconds / 30), 150 * np.sin(seconds / 20), 70 + 30 * np.sin(seconds / 50)]
    np.savetxt(folder / "flight.csv", np.transpose(track), "%.2f", ",", header="time_s,x_m,y_m,z_m")
    changes: dict[str, Any] = {
        "spectrum.file": folder / "levels.csv",
        "flights.files": [folder / "flight.csv"],
        "radio": {"power_levels_dbm": [6, 12, 18], "fading_correlation": 0.9},
        "jammer.0": {"pulse_s": [0.03, 0.012], "silent_s": [[0.5, 0.6]], "speed_m_s": 5},
    }
    return load_scenario("field", **changes)


def released_seconds(checkout: Path, envs: list[int]) -> list[float]:
    command = [sys.executable, "-c", RELEASED_TIMER, json.dumps(envs)]
    return json.loads(subprocess.run(command, cwd=checkout, capture_output=True, check=True).stdout)


def measure() -> list[Result]:
    paper, field, batches, results = load_scenario("paper"), load_scenario("field"), [AGENTS // 100, 1], []
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", FIRST_RELEASE], capture_output=True, check=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        # The two take turns, so that a change in the machine's pace meets both.
        rounds = [
            (released_seconds(Path(folder), batches), [agent_step_seconds(paper, envs) for envs in batches])
            for _ in range(ROUNDS)
        ]
        full = every_option(Path(folder))
        for envs, (before, now) in zip(batches, np.median(rounds, axis=0).T, strict=True):
            detail = f"{now * 1e9:.0f} and {before * 1e9:.0f} ns"
            results.append(
                Result(
                    f"paper / the first release, {envs} environments",
                    now / before,
                    at_most=1.1,
                    detail=detail,
                )
            )
        cases = [
            ("field", field, False, False, None),
            ("field with every option", full, False, False, 4),
            ("the same, both sensing energy", full, True, True, 4),
            ("the same, only field sensing energy", full, True, False, 4),
        ]
        for name, scenario, energy, papers_energy, most in cases:
            times = [
                (
                    agent_step_seconds(scenario, AGENTS // scenario.pairs, energy=energy),
                    agent_step_seconds(paper, AGENTS // paper.pairs, energy=papers_energy),
                )
                for _ in range(ROUNDS)
            ]
            ours, papers = map(median, zip(*times, strict=True))
            detail = f"{ours * 1e9:.0f} and {papers * 1e9:.0f} ns"
            results.append(Result(f"{name} / paper", ours / papers, at_most=most, detail=detail))
    return results
