"""Flags come from the energy that a radio receives, and each radio decides from its own readings alone."""

import dataclasses
import gc

import numpy as np
import pytest
import torch

from rayjam.config import load_config
from rayjam.config.jamming import load_scenario
from rayjam.config.scenario import Scenario, Sensing
from rayjam.jamming import Rule, Simulator
from rayjam.jamming.baselines import BUILT_IN
from rayjam.jamming.world.readings import Sensed
from rayjam.policy import evaluate, make_problem

SHARED = "tests/policy/saved/format-1-shared"
SHORT = ["tasks.test=1", "scenario.slots=400"]
DECENTRALISED = [name for name, kind in BUILT_IN.items() if not kind.centralised]


def test_a_jammer_that_no_radio_can_hear_takes_nothing_from_listen():
    given = [*SHORT, "scenario.rules={listen_free_db: 14, listen_chance: 0.1, listen_hold: 1000}"]
    faint = evaluate("listen", [*given, "scenario.jammer={behaviour: barrage, power_dbm: -50}"])
    assert faint["success_rate"] == pytest.approx(
        evaluate("listen", [*given, "scenario.jammers=0"])["success_rate"], abs=0.005
    )
    assert faint["success_rate"] > 0.7


def test_each_radio_flags_what_reaches_it_over_the_threshold():
    jammer = {"behaviour": "comb", "power_dbm": 0, "leakage_db": [7]}
    world = Simulator(
        load_scenario(pairs=300, channels=6, jammers=1, jammer=jammer, sensing={"threshold_db": 9}), 0
    )
    distances = np.linalg.norm(world.tx[:, 0] - world.emitters.positions[:, 0], axis=0)
    apart = abs(np.arange(6) - world.emitters.groups[0].behaviour.channels.item())
    inr_db = (6 + 105 - 103.8 - 20.9 * np.log10(distances / 1000))[:, None] - np.select(
        [apart == 0, apart == 1], [0, 7], 300
    )
    assert np.array_equal(world.sensor.jammed[0], 10 * np.log10(1 + 10 ** (inr_db / 10)) > 9)
    assert 0 < world.sensor.jammed[0][:, apart == 1].mean() < world.sensor.jammed[0][:, apart == 0].mean() < 1


def test_a_jammer_that_is_silent_in_the_quiet_part_shows_in_energy_and_in_no_flag():
    scenario = load_scenario(
        "field", pairs=1, jammer={"0.count": 0, "power_dbm": 70}, sensing=load_scenario().sensing.model_dump()
    )
    world = Simulator(scenario, 0, senses_energy=True)
    assert world.step([[5]]).item() == pytest.approx(2 / 9)
    assert not world.sensor.jammed.any() and world.sensor.energy_db[0, 0, 5] > 30


def test_readings_age_until_their_channel_is_sensed_again():
    world = Simulator(
        load_scenario(pairs=1, channels=8, sensing={"scan_share": 0.25, "half_duplex": True}), 0
    )
    assert sorted(world.sensor.age.ravel() > 1e6) == [False] * 2 + [True] * 6
    for _ in range(4):
        world.step([[8]])
    assert sorted(world.sensor.age.ravel()) == [0, 0, 1, 1, 2, 2, 3, 3]
    before = world.sensor.age[0, 0, 3]
    for _ in range(9):
        world.step([[3]])
    assert world.sensor.age[0, 0, 3] == before + 9
    assert not Simulator(load_scenario(), 0).sensor.age.any()


class Snoop(Rule):
    def act(self):
        return self.world.tx


class Omniscient(Rule):
    centralised = True

    def act(self):
        return (self.world.tx[0] > 1500).astype(int)


def test_a_rule_gets_the_simulator_only_by_saying_that_it_is_centralised():
    with pytest.raises(AttributeError, match="centralised = True"):
        evaluate(f"{__name__}:Snoop", SHORT)
    assert evaluate(f"{__name__}:Omniscient", SHORT)["outage_co_channel"] > 0.9


def test_no_error_rate_or_simulator_can_be_reached_from_the_readings():
    pending, seen = [Simulator(load_scenario("field"), 0, senses_energy=True).readings], set()
    while pending:
        one = pending.pop()
        assert not isinstance(one, Simulator | Scenario | Sensing)
        if (id(one) not in seen and not isinstance(one, type) and not hasattr(one, "__globals__")) or hasattr(
            one, "__self__"
        ):
            seen.add(id(one))
            pending += [part for part in gc.get_referents(one) if id(part) not in seen]
    assert len(seen) > 20


class CommonDraws:
    """Gives every radio the same numbers, however many radios there are."""

    def __init__(self, channels):
        self.rng, self.channels = np.random.default_rng(0), channels

    def random(self, size, dtype=float):
        row = self.rng.random(self.channels, dtype)
        return np.broadcast_to(row if size[-1] == self.channels else row[0], size).copy()

    def integers(self, low, high=None, size=()):
        return np.full(size, self.rng.integers(low, high))[()]


def row_of(readings, n):
    """What radio n knows, copied out."""

    def own(array):
        return None if array is None else array[:, [min(n, array.shape[1] - 1)]]

    sensor, announced = readings.sensor, tuple(map(own, readings.mean_actions()))
    return dataclasses.replace(
        readings,
        index=readings.index[[n]],
        sensor=Sensed(own(sensor.jammed), own(sensor.energy_db), own(sensor.sensed_in), sensor.slot),
        announced=lambda *_: announced,
        jammer_distances_m=None
        if readings.jammer_distances_m is None
        else readings.jammer_distances_m[..., [n]],
        **{name: own(getattr(readings, name)) for name in ("actions", "levels", "delivered", "own_gain")},
    )


WORLDS = {
    "field": {"source": "field", "pairs": 7, "radio": {"power_levels_dbm": [0, 18]}},
    "exact flags": {"source": "contested", "pairs": 7, "channels": 24, "jammers": 2},
    "faint jammers": {"source": "contested", "pairs": 7, "channels": 24, "jammer": {"power_dbm": 3}},
    "false alarms": {
        "source": "contested",
        "pairs": 7,
        "channels": 24,
        "jammers": 2,
        "sensing": {"false_alarm": 0.02},
    },
}


def in_company_and_alone(scenario, start, **senses):
    """Each slot's outputs of all radios together, and of each one given only its own readings."""
    world = Simulator(scenario, 0, senses_energy=True, **senses)
    alone = [row_of(world.readings, n) for n in range(scenario.pairs)]
    together, singly = start(world.readings), [start(one) for one in alone]
    rng, actions = np.random.default_rng(1), np.arange(scenario.pairs)[None]
    for _ in range(80):
        for n, one in enumerate(alone):
            vars(one).update(vars(row_of(world.readings, n)))
        yield together(), [one() for one in singly]
        actions = np.where(
            rng.random(actions.shape) < 0.1, rng.integers(scenario.channels, size=actions.shape), actions
        )
        world.step(actions)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("name", DECENTRALISED)
def test_a_rule_decides_the_same_one_radio_at_a_time(name, world):
    scenario = load_scenario(**WORLDS[world])
    settings = load_scenario("contested").rules.model_copy(
        update={"power_margin_db": 10, "listen_hold": 9, "listen_free_db": 20}
    )

    def start(readings):
        rule = BUILT_IN[name](readings, CommonDraws(scenario.channels))
        return lambda: np.dstack([rule.act(), rule.power_levels()])

    for together, alone in in_company_and_alone(scenario.model_copy(update={"rules": settings}), start):
        assert np.array_equal(together, np.hstack(alone))


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("preset", ["mmfq-shared", "mmfq"])
def test_a_network_is_given_the_same_inputs_one_radio_at_a_time(preset, world):
    scenario = load_scenario(**WORLDS[world])
    changes = {"scenario": scenario, "agent.observation": "sensing", "agent.reading_ages": preset == "mmfq"}
    network = make_problem(load_config(preset, changes)).network

    def start(readings):
        encode = network.encoder(readings)
        return lambda: network.rows(encode())[:, :-1]

    for together, alone in in_company_and_alone(scenario, start, locates_jammers=network.locates_jammers):
        torch.testing.assert_close(together, torch.cat(alone), atol=1e-4, rtol=1e-4)


def test_announcements_are_lost_at_the_given_rate_and_change_nothing_else():
    def heard(lost):
        scenario = load_scenario(pairs=40, neighbour_range_m=5000, sensing={"lost_announcements": lost})
        world = Simulator(scenario, 0)
        delivered = world.step(np.arange(40)[None])
        assert np.array_equal(world.mean_actions()[1], world.mean_actions()[1])
        return world.mean_actions()[1], delivered

    (all_heard, delivered), (shares, same) = heard(0), heard(0.3)
    assert np.count_nonzero(shares) / np.count_nonzero(all_heard) == pytest.approx(0.7, abs=0.03)
    assert shares.sum(axis=2) == pytest.approx(1, abs=1e-5) and np.array_equal(delivered, same)
    assert not heard(1)[0].any()


def test_an_error_rate_too_small_to_strike_changes_no_decision():
    assert evaluate(SHARED, ["scenario.sensing.false_alarm=1e-12"])["success_rate"] == pytest.approx(
        evaluate(SHARED)["success_rate"], abs=0.003
    )


def test_radios_stop_moving_in_step_when_they_see_that_it_fails():
    noisy = ["scenario.sensing.false_alarm=0.03", "scenario.sensing.missed_detection=0.1"]
    apart = evaluate(SHARED, [*noisy, "agent.carry=false"])["success_rate"]
    assert evaluate(SHARED, noisy)["success_rate"] > apart - 0.025
