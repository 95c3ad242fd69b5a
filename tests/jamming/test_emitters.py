import numpy as np
import pytest

from rayjam.config.jamming import load_scenario
from rayjam.jamming import Simulator
from rayjam.jamming.tasks import task_facts
from rayjam.policy import evaluate

LOUD = {"behaviour": "barrage", "power_dbm": 90}


def one_pair(slots=20, action=0, level=0, task=("train", 0), **changes):
    """What it delivers in each slot, and whether it flags channel 0 afterwards."""
    scenario = load_scenario(
        **{"pairs": 1, "channels": 4, "sinr_threshold_db": 10, "radio.fading": "none"} | changes
    )
    world = Simulator(scenario, 0, task)
    return np.array(
        [(world.step([[action]], [[level]]).item(), world.sensor.jammed[0, 0, 0]) for _ in range(slots)]
    ).T


def test_groups_keep_their_own_behaviour_power_width_and_clock():
    groups = [
        {"behaviour": "sweep", "count": 2, "steps": [1], "dwell_s": 1.18, "power_dbm": 20},
        {"behaviour": "sweep", "steps": [-3], "dwell_s": 4.72, "power_dbm": 30, "width": 2},
    ]
    world = Simulator(load_scenario(channels=500, jammer=groups), 0)
    before = [group.behaviour.channels.copy() for group in world.emitters.groups]
    for _ in range(8):
        world.step(world.actions)
    moved = [
        ((group.behaviour.channels - old) % 500).tolist()
        for group, old in zip(world.emitters.groups, before, strict=True)
    ]
    assert moved == [[[8, 8]], [[494]]]
    assert world.emitters.quiet_power[0].sum(axis=1) == pytest.approx([100, 100, 2000])


def test_tasks_cover_every_combination_of_the_groups_behaviours():
    scenario = load_scenario(jammer=[{"behaviour": ["sweep", "comb"]}, {"behaviour": ["reactive", "bandit"]}])
    assert len({task_facts(scenario, "test", index)["behaviour"] for index in range(4)}) == 4


@pytest.mark.parametrize("pulse_s", [[0.07, 0.21], [3.1, 9.3]])
def test_a_pulsed_jammer_takes_its_duty_cycle(pulse_s):
    assert one_pair(2000, jammer=LOUD | {"pulse_s": pulse_s})[0].mean() == pytest.approx(0.75, abs=0.01)


def test_a_silent_period_frees_its_slots_and_clears_the_flags():
    delivered, flags = one_pair(6, slot_s=1, transmit_s=0.8, jammer=LOUD | {"silent_s": [[1.6, 4]]})
    assert delivered == pytest.approx([0, 0.5, 1, 1, 0, 0])
    assert flags.tolist() == [1, 0, 0, 1, 1, 1]


def test_a_reactive_jammer_strikes_only_what_it_detects():
    world = {"jammers": 1, "radio.power_levels_dbm": [23, -20], "pair_range_m": 5}
    jammer = {"behaviour": "reactive", "power_dbm": 90, "reaction_s": 0.245, "dwell_s": 0.49}
    assert one_pair(**world, jammer=jammer)[0] == pytest.approx(0.5)
    assert one_pair(**world, jammer=jammer, level=1)[0].tolist() == [1] * 20
    assert one_pair(**world, jammer=jammer | {"detection_db": 90})[0].tolist() == [1] * 20


def test_a_strike_ends_after_its_dwell():
    world = Simulator(load_scenario(pairs=1, jammers=1, jammer={"behaviour": "reactive", "dwell_s": 2.5}), 0)
    assert not world.sensor.jammed.any()
    flags = []
    for action in (7, 80, 80, 80):
        world.step([[action]])
        flags.append(world.sensor.jammed[0, 0, 7])
    assert flags == [True, True, False, False]


@pytest.fixture
def capture(tmp_path):
    """50 rows: channel 0 is busy in the training stretch, 1 in validation and 2 in test."""
    rows = np.full((50, 4), -100)
    rows[:30, 0], rows[30:40, 1], rows[40:, 2] = 0, 0, 0
    np.savetxt(tmp_path / "levels.csv", rows, "%d", ",")
    return {"spectrum.file": tmp_path / "levels.csv"}


@pytest.mark.parametrize(("split", "busy"), [("train", 0), ("validation", 1), ("test", 2)])
def test_an_episode_never_leaves_its_splits_stretch_of_a_capture(capture, split, busy):
    found = [one_pair(120, action, task=(split, 0), jammers=0, **capture)[0].mean() for action in range(4)]
    assert found == [float(action != busy) for action in range(4)]


def test_a_capture_is_replayed_at_its_level_and_pace(tmp_path):
    rows = np.full((100, 4), -100.0)
    rows[::2, 1] = -80
    np.savetxt(tmp_path / "levels.csv", rows, "%.1f", ",")
    for slots_per_sweep, expected in ((3, [0] * 6 + [20] * 6), (0.5, [17.03] * 12)):
        spectrum = {"file": tmp_path / "levels.csv", "slots_per_sweep": slots_per_sweep, "floor_db": -100}
        world, heard = (
            Simulator(
                load_scenario(pairs=1, channels=4, jammers=0, spectrum=spectrum), 0, senses_energy=True
            ),
            [],
        )
        for _ in range(12):
            world.step([[0]])
            heard.append(world.sensor.energy_db[0, 0, 1])
        assert sorted(heard) == pytest.approx(expected, abs=0.01)


def test_a_report_names_the_jammers_and_scores_by_behaviour(capture):
    groups = [{"behaviour": ["sweep", "comb"], "count": 2}, {"behaviour": "reactive", "change_slot": 30}]
    scenario = load_scenario("reuse", pairs=4, channels=4, slots=60, jammer=groups, **capture)
    report = evaluate("random", {"scenario": scenario, "tasks.test": 4})
    first = report["tasks"]["test-0"]
    assert [(one["behaviour"], one["count"]) for one in first["jammers"]] == [("sweep", 2), ("reactive", 1)]
    assert first["description"] == "2 sweep (step -1) + 1 reactive then reactive + capture"
    by_behaviour = report["by_behaviour"][first["behaviour"]]
    assert by_behaviour["success_rate"] == pytest.approx(
        (first["success_rate"] + report["tasks"]["test-2"]["success_rate"]) / 2
    )
    lost = [first[f"lost_to_{name}"] for name in ("sweep", "reactive", "capture")]
    assert min(lost) > 0 == first["lost_to_comb"] and sum(lost) == pytest.approx(first["outage_jammer"])


def test_groups_on_different_grids_hold_out_the_same_places():
    scenario = load_scenario(jammer=[{"ceiling_m": 0}, {}])
    seen, unseen = (
        {
            tuple(one["positions_m"][0])
            for index in range(300)
            for one in task_facts(scenario, split, index)["jammers"]
        }
        for split in ("train", "test")
    )
    assert len(unseen) > 20 and not seen & unseen
