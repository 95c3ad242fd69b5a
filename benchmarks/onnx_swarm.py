"""A swarm of separate ONNX radios in the simulator, each given only its own readings."""

import copy
from pathlib import Path

import numpy as np

from examples.onnx_radio import Radio
from rayjam.config.scenario import Scenario
from rayjam.jamming import Readings, Simulator
from rayjam.jamming.agents.memory import as_tensors
from rayjam.jamming.metrics import score_episode
from rayjam.meta import Scores


def own_readings(readings: Readings) -> list[dict[str, np.ndarray]]:
    """Each radio's inputs but `uniform`, with NaN for the channels that it did not sense."""
    inputs = {name: tensor[0, 0].numpy() for name, tensor in as_tensors(readings, True)._asdict().items()}
    is_new = np.broadcast_to(readings.sensor.age[0] == 0, inputs["energy_db"].shape)
    for name in ("jammed", "energy_db"):
        inputs[name] = np.where(is_new, inputs[name], np.float32("nan"))
    return [{name: rows[n : n + 1] for name, rows in inputs.items()} for n in range(len(is_new))]


def score_swarm(path: Path, scenario: Scenario, seed: int, task: tuple[str, int]) -> Scores:
    world, rng, first = (
        Simulator(scenario, seed, task, senses_energy=True),
        np.random.default_rng(seed),
        Radio(str(path)),
    )
    radios = [copy.copy(first) for _ in range(scenario.pairs)]  # they share the graph, and no memory

    def decide() -> tuple[np.ndarray, np.ndarray | None]:
        given = zip(radios, own_readings(world.readings), strict=True)
        return world.spec.split(
            np.array([[radio.decide(uniform=rng.random(1, np.float32), **own) for radio, own in given]])
        )

    return score_episode(world, decide)
