"""Credit, the drawn worlds, and training from the shipped weights."""

from collections import Counter

import numpy as np
import pytest

from rayjam.config import load_config
from rayjam.errors import InputError
from rayjam.jamming.agents.fair.learner import own_advantages, team_advantages
from rayjam.jamming.worlds import ordinary_world, training_world
from rayjam.meta import Trainer
from rayjam.policy import Policy, adapt, evaluate, load_policy, make_problem, new_trainer
from rayjam.policy.registry import shipped_policies

CROWDED = ["scenario.pairs=12", "scenario.channels=4", "scenario.jammers=0", "scenario.area_m=[300, 300]"]
QUICK = ["fair.worlds=2", "meta.online_steps=2", "meta.tasks_per_iteration=1", "adapt.updates=2"]


def test_a_pairs_own_advantage_sums_its_later_errors():
    earned, worth = np.float32([[1], [0]]), np.float32([[2], [4], [2]])
    assert own_advantages(earned, worth, 0.5, 0.25)[:, 0].tolist() == [1 - 3 / 4, -3]


def test_a_decision_is_credited_with_the_pairs_that_it_touches():
    idle, own = 3, np.float32([[1, 10, 100, 1000, 10_000]])
    channels = np.array([[0, 0, 1, idle, 2]])
    options = np.tile([0, 1, 1, 2, idle], (1, 5, 1))
    chances = np.tile(np.float32([0.6, 0.1, 0.2, 0, 0.1]), (1, 5, 1))
    team = team_advantages(own, channels, options, chances, 0)[0]
    assert team[0] == pytest.approx(11 + 1000 + 0.75 * 100)  # channel 1 was its likely second choice
    assert team[3] == pytest.approx(1000 + (0.6 * 11 + 0.3 * 100) / 0.9)
    assert team_advantages(own, channels, options, chances, 1)[0] == pytest.approx(own.sum())


def test_ordinary_worlds_keep_their_ranges():
    rng = np.random.default_rng(0)
    worlds = [ordinary_world(rng) for _ in range(400)]
    pairs = [world["pairs"] for world in worlds]
    assert min(pairs) == 6 and 110 < max(pairs) <= 120
    assert len({world["jammer.behaviour"] for world in worlds}) == 6
    assert np.mean(["sensing.half_duplex" in world for world in worlds]) == pytest.approx(0.4, abs=0.07)


def test_training_worlds_are_valid_and_reach_every_kind():
    kinds = Counter()
    for seed in range(400):
        scenario, price = training_world(seed)
        kinds["field"] += scenario.name == "field"
        kinds["capture"] += bool(scenario.spectrum.file)
        kinds["mixed"] += scenario.name == "paper" and len(scenario.groups) > 1
        kinds["priced"] += price > 0
        kinds["vast"] += scenario.pairs > 8 * scenario.channels
        kinds["lost"] += scenario.sensing.lost_announcements > 0
    assert min(kinds.values()) >= 4, kinds
    assert training_world(3) == training_world(3)


def test_training_from_nothing_learns_to_take_turns():
    changes = ["start=null", "fair.scenario_share=1", "fair.worlds=3", "fair.radios=240", "adapt.lr=0.003"]
    config = load_config(
        "uav-fair", [*CROWDED, *changes, "tasks.test=2", "meta.online_steps=30", "iterations=2"]
    )
    trainer = new_trainer(make_problem(config))
    before = evaluate(Policy(config, trainer.pool), compare=False)["fair_success"]
    for _ in range(2):
        trainer.step([{"index": 0}])
    after = evaluate(Policy(config, trainer.pool), ["baselines=[fhss]"])
    assert after["fair_success"] > max(before + 0.03, after["baselines"]["fhss"]["fair_success"] + 0.05)


@pytest.mark.parametrize("method", ["maml", "first-order", "joint", "reptile", "none"])
def test_every_meta_method_moves_the_weights_and_repeats_itself(method):
    config = load_config("uav-fair", [*CROWDED, *QUICK, "scenario.slots=40", f"meta.method={method}"])
    first, second = (new_trainer(make_problem(config)) for _ in range(2))
    for trainer in (first, second):
        trainer.step([{"index": 0}])
    start, weights = load_policy("uav-fair").pool.slots[0], first.pool.slots[0]
    assert all(weights[name].equal(second.pool.slots[0][name]) for name in start)
    assert 0 < (weights["policy.matrix0"] - start["policy.matrix0"]).abs().max() < 0.05


def test_training_is_on_the_scenario_that_is_given_and_says_so():
    config = load_config(None, [*CROWDED, "fair.worlds=40", "agent.rollout_slots=1", "scenario.name=mine"])
    assert "for the scenario mine" in config.training_note and "weights of uav-fair" in config.training_note
    problem = make_problem(config)
    stream = problem.stream({"index": 0}, 0, "online")
    stream.collect(problem.initial_weights(0))
    names = Counter(episode.world.scenario.name for episode, _ in stream._running.values())
    assert 20 < names["mine"] < 40
    assert "variants" in load_config("mmfq-shared").training_note


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["agent.hidden=32"], "does not fit.*start=null"),
        (["start=nowhere"], "start=nowhere: 'nowhere' is no run folder"),
        (["agent.temperature=0.1"], "agent.temperature has no effect"),
        (["adapt.muon_weights=[policy.bias0]"], "not a matrix"),
    ],
)
def test_settings_that_cannot_work_are_refused(words, message):
    with pytest.raises(InputError, match=message):
        new_trainer(make_problem(load_config("uav-fair", [*QUICK, *words]))).step([{"index": 0}])


def test_a_run_can_start_from_another_runs_policy(tmp_path):
    config = load_config("mmfq", ["scenario.pairs=3", "seed=4"])
    trained = Policy(config, Trainer(make_problem(config)).pool)
    trained.save(tmp_path)
    trainer = new_trainer(make_problem(load_config("mmfq", ["scenario.pairs=3", f"start={tmp_path}"])))
    assert trainer.pool.slots[0]["input"].equal(trained.pool.slots[0]["input"])


def test_adapting_is_checked_by_fair_success():
    policy, report = adapt("uav-fair", [*CROWDED, *QUICK, "adapt.steps_on_request=3", "baselines=[]"])
    assert [set(one) for one in report["check"]["scores"]] == [{"steps", "fair_success"}] * 2
    assert policy.adapted_to == ["test-0"] and report["fair_success"] >= report["before"]["fair_success"]


def test_the_shipped_policy_is_small_and_has_the_default_presets_settings():
    folder, policy, preset = shipped_policies()["uav-fair"], load_policy("uav-fair"), load_config()
    assert sum(file.stat().st_size for file in folder.iterdir()) < 1_000_000
    skipped = {"start", *preset.service_keys()}
    assert policy.config.model_dump(exclude=skipped) == preset.model_dump(exclude=skipped)
