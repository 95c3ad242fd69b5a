"""The speed of `uav-fair`: scoring, training, an exported decision, and the default run."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch

from benchmarks.measure import Result, seconds_per_call
from benchmarks.onnx_swarm import own_readings
from examples.onnx_radio import Radio
from rayjam.config import load_config
from rayjam.jamming.agents.fair import network
from rayjam.jamming.agents.fair.features import INPUTS
from rayjam.jamming.agents.fair.swarm import Swarm
from rayjam.meta import FineTuner
from rayjam.meta.weights import to_arrays
from rayjam.policy import Policy, evaluate, load_policy, make_problem
from rayjam.service.cluster import connect

TRAINED_SHARED = Path(__file__).parents[1] / "tests/policy/saved/format-1-shared"
ROUNDS = 5


def scoring_seconds(policy: Policy) -> float:
    """For a slot of `paper`, the simulator and the metrics included."""
    problem, weights = policy.problem, policy.pool.slots[0]
    return (
        seconds_per_call(lambda: problem.score(weights, problem.tasks("test")[0], 0), 1)
        / problem.config.scenario.slots
    )


def network_seconds(channels: int) -> float:
    policy = load_policy("uav-fair", {"scenario.channels": channels})
    world, _ = policy.problem.episode(policy.pool.slots[0], policy.problem.tasks("test")[0], 0)
    inputs, _ = Swarm(world.readings, policy.config.agent, 0, np.random.default_rng(0)).observe()
    weights = to_arrays(policy.pool.slots[0])
    return seconds_per_call(lambda: [network.logits(weights, inputs) for _ in range(2000)]) / 2000


def training_rate(steps: int = 8) -> float:
    """Agent-steps per second on `paper`, when every sample is learnt from once."""
    shipped = load_policy("uav-fair")
    config = load_config("uav-fair", {"fair.scenario_share": 1, "fair.routine_share": 1})
    radios = max(round(config.fair.radios / config.scenario.pairs), 1) * config.scenario.pairs
    samples = config.fair.worlds * radios * config.agent.rollout_slots
    changes = {
        "fair.scenario_share": 1,
        "fair.routine_share": 1,
        "adapt.updates": -(-samples // config.adapt.batch_size),
    }
    problem = make_problem(load_config("uav-fair", changes))
    stream, sampled = problem.stream, []

    class Counted:
        def __init__(self, *args: object) -> None:
            self.inner = stream(*args)

        def collect(self, weights: dict) -> dict:
            batch = self.inner.collect(weights)
            sampled.append(len(batch["action"]))
            return batch

    problem.stream = Counted
    seconds = seconds_per_call(
        lambda: FineTuner(problem, shipped.pool.slots[0]).run({"index": 0}, 0, steps), 3
    )
    return sum(sampled[-steps:]) / seconds


def decision_seconds(policy: Policy) -> float:
    """One radio's exported decision through the example's wrapper, on the readings of an episode."""
    with tempfile.TemporaryDirectory() as folder:
        radio = Radio(str(policy.export(Path(folder) / "pair.onnx")[0]))
    world, decide = policy.problem.episode(policy.pool.slots[0], policy.problem.tasks("test")[0], 0)
    rng, readings = np.random.default_rng(0), []
    with torch.inference_mode():
        for _ in range(1000):
            world.step(*decide())
            readings.append(own_readings(world.readings)[0] | {"uniform": rng.random(1, np.float32)})
    return seconds_per_call(lambda: [radio.decide(**one) for one in readings]) / len(readings)


def run_default() -> tuple[float, int, dict]:
    """The seconds, the peak bytes and the summary of a bare `rayjam train`."""
    with tempfile.TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        run = psutil.Popen([sys.executable, "-m", "rayjam", "train"], cwd=folder, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.Error):  # a process may end while it is being read
                peak = max(
                    peak, sum(one.memory_full_info().pss for one in [run, *run.children(recursive=True)])
                )
            with suppress(psutil.TimeoutExpired):
                run.wait(5)
        seconds, summaries = time.perf_counter() - start, list(Path(folder).glob("runs/*/summary.json"))
        if not summaries:
            raise RuntimeError("the default run failed")
        return seconds, peak, json.loads(summaries[0].read_bytes())


def measure() -> list[Result]:
    torch.set_num_threads(1)
    fair, shared = load_policy("uav-fair"), load_policy(TRAINED_SHARED, ["scenario=paper"])
    with connect(None):
        from benchmarks import stock_rllib

        widths = [len(fair.pool.slots[0][f"policy.bias{layer}"]) for layer in range(2)]
        stock = stock_rllib.ppo_rate(len(INPUTS), network.CHOICES, widths, fair.config.adapt.batch_size)
    ours = training_rate()
    fair_s, shared_s = np.median(
        [[scoring_seconds(one) for one in (fair, shared)] for _ in range(ROUNDS)], axis=0
    )
    narrow_s, wide_s = network_seconds(20), network_seconds(1000)
    seconds, peak, summary = run_default()
    shipped = evaluate(fair, compare=False)["fair_success"]
    return [
        Result(
            "scoring on paper, uav-fair over mmfq-shared",
            shared_s / fair_s,
            at_least=10,
            detail=f"{fair_s * 1e6:.0f} and {shared_s * 1e6:.0f} µs a slot",
        ),
        Result(
            "the network's cost, 1,000 channels / 20",
            wide_s / narrow_s,
            at_most=1.1,
            detail=f"{wide_s * 1e6:.0f} µs for 100 radios",
        ),
        Result(
            "training / stock RLlib PPO, one pass each",
            ours / stock,
            at_least=30,
            detail=f"{ours:,.0f} and {stock:,.0f} agent-steps/s",
        ),
        Result("an exported decision, µs", decision_seconds(fair) * 1e6, at_most=50),
        Result("that of mmfq-shared, µs", decision_seconds(shared) * 1e6),
        Result(
            "the default run, s", seconds, at_most=120, detail="wall clock, start-up and scoring included"
        ),
        Result("its peak memory over all processes, GB", peak / 1e9, at_most=3, detail="summed PSS"),
        Result(
            "its fair_success less the shipped policy's",
            summary["fair_success"] - shipped,
            at_least=-0.01,
            detail=f"{summary['fair_success']:.3f} and {shipped:.3f}",
        ),
    ]
