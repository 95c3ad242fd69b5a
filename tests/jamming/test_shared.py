import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch

from examples.onnx_radio import Radio
from rayjam.config import load_config
from rayjam.config.jamming import load_scenario
from rayjam.jamming import Simulator
from rayjam.jamming.agents.forecast import block_edges, fresh_hop_memory, observe_hops
from rayjam.jamming.agents.memory import as_tensors, carried_sources
from rayjam.jamming.agents.network import boltzmann_logits, sample_actions
from rayjam.meta import Trainer
from rayjam.policy import Policy, evaluate, make_problem


def test_edges_wrap_round_the_band():
    assert block_edges(torch.tensor([1.0, 0, 0, 1])).tolist() == [0, 0, 0, 1, 0, 1, 0, 0]


def test_carrying_pairs_off_channels_by_risk():
    def keys(levels):
        return torch.tensor(levels) * 5.0 + torch.arange(5)

    old, new = keys([0, 9, 0, 0, 0]), keys([0, 0, 0, 0, 9])
    assert carried_sources(old, new, torch.zeros(1)).tolist() == [0, 4, 2, 3, 1]
    assert carried_sources(old, new, torch.ones(1)).tolist() == [0, 2, 3, 4, 1]


def forecast_quality(index, learning_slots=None):
    world, memory = Simulator(load_scenario("contested"), 0, ("validation", index)), fresh_hop_memory((), 80)
    exposures = []
    for _ in range(700):
        outlook, memory = observe_hops(
            memory, torch.from_numpy(world.sensor.jammed[0]).float(), learning_slots
        )
        world.step(np.arange(40)[None] * 2)
        exposures.append(world.emitters.mean_power()[0].max(axis=0)[outlook.risk[0].argsort()[:30]].mean())
    return np.mean(exposures[500:]), outlook.trust.item()


@pytest.mark.parametrize("index", [0, 1], ids=["sweep", "markov"])
def test_learning_the_pattern_more_than_halves_the_exposure(index):
    (learnt, trust), (blind, _) = forecast_quality(index, 500), forecast_quality(index, 0)
    assert learnt < blind / 2 and trust > 0.8


def test_a_jammer_with_no_pattern_earns_no_trust():
    assert forecast_quality(2)[1] < 0.1


def test_a_short_training_beats_a_fixed_assignment_at_another_size():
    small = ["scenario=reuse", "scenario.pairs=20", "scenario.channels=16", "mix={}", "iterations=4"]
    problem = make_problem(load_config("mmfq-shared", small))
    trainer = Trainer(problem)
    for task in problem.tasks("train")[:4]:
        trainer.step([task])
    larger = [
        "scenario.pairs=50",
        "scenario.channels=40",
        "scenario.slots=300",
        "tasks.test=1",
        "baselines=[fixed]",
    ]
    report = evaluate(Policy(problem.config, trainer.pool), larger)
    assert report["success_rate"] > report["baselines"]["fixed"]["success_rate"] + 0.03


@pytest.mark.parametrize(
    ("setting", "floor"),
    [
        ("scenario=paper", 0.7),
        ("scenario=reuse", 0.91),
        ("scenario.sensing.half_duplex=true scenario=paper", 0.66),
        ("scenario=reuse scenario.pairs=20 scenario.channels=160", 0.98),
    ],
)
def test_the_trained_default_works_unchanged_in_other_worlds(setting, floor):
    report = evaluate("tests/policy/saved/format-1-shared", [*setting.split(), "scenario.slots=400"])
    assert report["success_rate"] > floor


@pytest.mark.parametrize("preset", ["mmfq-shared", "mmfq"])
def test_an_exported_pair_picks_the_same_channels_from_its_own_readings_alone(preset, tmp_path):
    changes = ["scenario=contested", "scenario.pairs=12", "agent.export_pair=7", "adapt.steps=0"]
    config = load_config(preset, changes)
    problem, path = make_problem(config), tmp_path / "pair.onnx"
    policy = Policy(config, Trainer(problem).pool)
    policy.export(path)
    network, weights, radio = problem.network, policy.pool.slots[0], Radio(str(path))
    world = Simulator(config.scenario, 0, senses_energy=True, locates_jammers=True)
    encode, rng, ours, theirs = network.encoder(world.readings), np.random.default_rng(0), [], []
    for _ in range(150):
        inputs, uniforms = encode(), rng.random((1, 12, 1), np.float32)
        logits = boltzmann_logits(network.q_values(weights, inputs), config.agent.temperature)
        actions = sample_actions(logits, torch.from_numpy(uniforms)).numpy()
        if preset == "mmfq":
            readings = {"observation": network.rows(inputs)[7, :-1].numpy()}
        else:
            readings = {
                name: value[:, 0, min(7, value.shape[2] - 1)].numpy()
                for name, value in as_tensors(world.readings, True)._asdict().items()
            }
        theirs.append(radio.decide(uniform=uniforms[0, 7], **readings))
        ours.append(actions[0, 7])
        world.step(actions)
    assert theirs == ours and len(set(ours)) > 5
    assert all(port.doc_string for port in onnx.load(path).graph.input)
    assert b"rayjam/jamming" not in path.read_bytes()
    assert "slot 4: action" in subprocess.check_output(
        [sys.executable, "examples/onnx_radio.py", path], text=True
    )
