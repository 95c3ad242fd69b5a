import numpy as np
import pytest

from rayjam.config import load_config
from rayjam.config.jamming import load_scenario
from rayjam.errors import InputError
from rayjam.jamming import Rule, Simulator, parallel_env
from rayjam.jamming.baselines import rule_class, tuning
from rayjam.jamming.baselines.rules import Stay
from rayjam.jamming.metrics import fair_success, percentile_length
from rayjam.meta import Trainer
from rayjam.policy import Policy, evaluate, make_problem

LENIENT = {"scenario": {"pairs": 30, "channels": 15, "sinr_threshold_db": 15, "slots": 300}, "tasks.test": 2}
LEVELS = {"scenario.radio.power_levels_dbm": [3, 23, 13]}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYJAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tuning, "_found", {})


def test_a_rule_is_tuned_for_the_scenario_unless_its_settings_are_given():
    inherited = {"listen_free_db": 14, "listen_chance": 0.1, "listen_hold": 1000}
    stale, tuned = evaluate("listen", LENIENT | {"scenario.rules": inherited}), evaluate("listen", LENIENT)
    assert stale["baseline_settings"] == {"listen": inherited}
    assert tuned["fair_success"] > stale["fair_success"] + 0.1
    assert (
        evaluate("listen", LENIENT | {"scenario.rules.listen_hold": 77})["baseline_settings"]["listen"][
            "listen_hold"
        ]
        == 77
    )


def test_tuning_sees_only_validation_tasks_and_is_cached_until_the_world_changes(monkeypatch):
    tasks, start = [], Simulator.__init__

    def noting(self, scenario, seed, task, *more, **senses):
        tasks.append(task[0])
        start(self, scenario, seed, task, *more, **senses)

    monkeypatch.setattr(Simulator, "__init__", noting)
    scenario = load_scenario(pairs=6, channels=5, slots=50)
    first = tuning.tuned_settings("stay", scenario, 2)
    assert set(tasks) == {"validation"}
    tasks.clear()
    tuning._found.clear()
    assert tuning.tuned_settings("stay", scenario, 2) == first and not tasks
    tuning.tuned_settings("stay", load_scenario(scenario, pairs=7), 2)
    assert tasks


def test_hopping_sequences_never_meet_and_visit_every_channel():
    _, decide = rule_class("fhss").episode(
        load_scenario(pairs=8, channels=8), {}, 0, ("test", 0), np.random.default_rng(0)
    )
    hops = np.array([decide()[0][0] for _ in range(200)])
    assert (np.sort(hops, axis=1) == np.arange(8)).all() and all(len(set(own)) == 8 for own in hops.T)


def test_the_best_fixed_channel_is_found_in_hindsight(tmp_path):
    good = np.random.default_rng(0).random((500, 4)) < [0.2, 0.5, 0.9, 0.6]
    np.savetxt(tmp_path / "good.csv", good, "%d", ",")
    spectrum = {"file": tmp_path / "good.csv", "values": "good"}
    scenario = load_scenario(
        pairs=1, channels=4, jammers=0, slots=100, sinr_threshold_db=5, spectrum=spectrum
    )
    assert evaluate("best-fixed", {"scenario": scenario, "tasks.test": 2})["success_rate"] == pytest.approx(
        good[400:, 2].mean()
    )


def test_the_best_fixed_assignment_beats_taking_channels_in_turn():
    small = ["scenario=reuse", "scenario.slots=100", "tasks.test=1"]
    best, in_turn = evaluate("best-fixed", small), evaluate("fixed", small)
    assert best["fair_success"] > in_turn["fair_success"] + 0.03 and best["switch_rate"] == 0


def test_the_forecast_rule_dodges_a_sweep_that_the_bandit_cannot():
    sweep = ["scenario=contested", "tasks.test=1", "scenario.slots=500"]
    assert evaluate("forecast", sweep)["outage_jammer"] < evaluate("bandit", sweep)["outage_jammer"] / 2


class EveryFourthSlot(Rule):
    def act(self):
        return np.full(self.shape, self.channels if self.world.slot % 4 else 0)

    def power_levels(self):
        return np.full(self.shape, 1)


def test_energy_and_outages_by_hand():
    radio = {"fading": "none", "power_levels_dbm": [30, 20]}
    scenario = load_scenario(pairs=1, jammers=0, slots=40, sinr_threshold_db=10 * np.log10(3), radio=radio)
    report = evaluate(f"{__name__}:EveryFourthSlot", {"scenario": scenario, "tasks.test": 1})
    assert report["energy_nj_per_bit"] == pytest.approx(0.1 / (1.5e6 * 2) * 1e9)
    assert (report["p95_outage_slots"], report["fair_success"]) == pytest.approx((3, 0.25))
    assert percentile_length(np.bincount([1] * 19 + [50]), 0.95) == 1
    assert percentile_length(np.bincount([1] * 18 + [50] * 2), 0.95) == 50
    assert fair_success(np.array([0, 0.98])) == pytest.approx(0.02**0.5 - 0.02)


@pytest.mark.parametrize("name", ["fhss", "quietest", "central", "best-fixed"])
def test_with_room_to_spare_power_levels_save_energy_at_no_cost_in_success(name):
    roomy = LENIENT | {"scenario.pairs": 12, "scenario.jammers": 0}
    full, chosen = evaluate(name, roomy), evaluate(name, roomy | LEVELS)
    assert chosen["energy_nj_per_bit"] < 0.5 * full["energy_nj_per_bit"]
    assert chosen["fair_success"] > full["fair_success"] - 0.01


def test_one_level_is_the_same_as_none():
    assert evaluate("random", LENIENT | {"scenario.radio.power_levels_dbm": [23]}) == evaluate(
        "random", LENIENT
    )


def test_an_environments_action_holds_the_channel_and_the_level():
    env = parallel_env(pairs=3, channels=4, idle=True, radio={"power_levels_dbm": [0, 10, 20]})
    env.reset(seed=0)
    env.step({"pair_0": 1, "pair_1": 10, "pair_2": 12})
    assert env.action_space("pair_0").n == 13
    assert (env.world.actions.tolist(), env.world.sent_mw.tolist()) == ([[1, 2, 4]], [[1, 100, 0]])
    for action in (13, -1):
        with pytest.raises(InputError, match="action"):
            env.step(dict.fromkeys(env.agents, action))


@pytest.mark.parametrize(("preset", "iterations"), [("mmfq", 150), ("mmfq-shared", 3)])
@pytest.mark.parametrize(("threshold_db", "level_dbm"), [(45, 23), (-20, -10)])
def test_a_learner_finds_the_power_that_pays(preset, iterations, threshold_db, level_dbm):
    radio = {"power_levels_dbm": [-10, 23]}
    scenario = load_scenario(
        pairs=3, channels=4, jammers=0, slots=100, sinr_threshold_db=threshold_db, radio=radio
    )
    changes = {
        "scenario": scenario,
        "mix": {},
        "agent.transmit_cost": 0.4,
        "agent.discount": 0.5,
        "agent.epsilon": 0.2,
        "adapt.steps": 0,
    }
    problem = make_problem(load_config(preset, changes))
    trainer = Trainer(problem)
    for _ in range(iterations):
        trainer.step(problem.tasks("train")[:2])
    world, decide = problem.episode(
        Policy(problem.config, trainer.pool).pool.slots[0], problem.tasks("test")[0], 0
    )
    sent = np.array([(world.step(*decide()), world.sent_mw)[1] for _ in range(50)])
    assert np.isclose(sent, 10 ** (level_dbm / 10)).mean() > 0.8


@pytest.mark.parametrize("name", ["Dodge", "WestToEast"])
def test_the_example_rules_beat_random_hopping(name):
    field = {"scenario": "field", "scenario.slots": 300, "tasks.test": 2}
    assert (
        evaluate(f"examples.radio_parts:{name}", field)["success_rate"]
        > evaluate("random", field)["success_rate"] + 0.1
    )


@pytest.mark.parametrize("name", ["Chirp", "Ambush"])
def test_the_example_jammers_take_slots(name):
    behaviour = f"examples.radio_parts:{name}"
    changes = {
        "scenario": "field",
        "scenario.jammer.0.behaviour": behaviour,
        "scenario.slots": 300,
        "tasks.test": 2,
    }
    assert evaluate("fhss", changes)[f"lost_to_{behaviour}"] > 0.02


class MyStay(Stay):
    pass


def test_a_subclass_of_a_rule_gets_its_parents_tuning():
    mine, parents = (
        evaluate(name, LENIENT | {"tasks.validation": 2}) for name in (f"{__name__}:MyStay", "stay")
    )
    assert mine["success_rate"] == parents["success_rate"]


class InPlace(Rule):
    def act(self):
        self.world.actions[:] = self.anywhere()
        return self.world.actions


def test_a_rule_that_writes_into_its_readings_does_not_rewrite_what_a_follower_saw():
    changes = LENIENT | {"scenario.jammer.behaviour": "follower"}
    assert (
        evaluate(f"{__name__}:InPlace", changes)["success_rate"]
        == evaluate("random", changes)["success_rate"]
    )


def test_tuning_and_learning_meet_a_jammer_that_starts_late():
    def late(power_dbm):
        jammer = {"behaviour": "barrage", "power_dbm": power_dbm, "silent_s": [[0, 1500]]}
        return load_scenario(
            pairs=3, channels=4, sinr_threshold_db=20, jammer=jammer, radio={"power_levels_dbm": [10, 23]}
        )

    def earned(power_dbm):
        problem = make_problem(load_config("mmfq", {"scenario": late(power_dbm)}))
        streams = [problem.stream({"index": 0}, seed, "support") for seed in range(40)]
        return np.mean([one.collect(problem.initial_weights(0))["reward"].mean() for one in streams])

    assert earned(80) / earned(-50) == pytest.approx(1500 / 2360, abs=0.15)
    quiet, loud = (tuning.tuned_settings("fixed", late(power), 2)["power_margin_db"] for power in (-50, 25))
    assert quiet < loud


def test_sending_nothing_is_no_way_to_the_least_energy_for_a_bit():
    assert evaluate(f"{__name__}:Silent", LENIENT)["energy_nj_per_bit"] > 1e6


class Silent(Rule):
    def act(self):
        return np.full(self.shape, self.channels)
