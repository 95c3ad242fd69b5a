import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayjam.config.jammer import BEHAVIOURS
from rayjam.config.jamming import AgentSettings, load_scenario
from rayjam.errors import InputError
from rayjam.jamming.agents.observation import Observer
from rayjam.jamming.kernels import fastmath
from rayjam.jamming.world.expectation import Expectation
from rayjam.jamming.world.fading import Fading, fade, link_id, stream_of
from rayjam.jamming.world.mobility import gauss_markov
from rayjam.jamming.world.simulator import Simulator


def random_actions(world, rng, idle=True):
    return rng.integers(world.scenario.channels + idle, size=world.actions.shape)


def path_gain(distance_m):
    return 10 ** ((6 - 103.8 - 20.9 * math.log10(max(distance_m, 1) / 1000)) / 10)


def received_mw(distance_m):
    return 10**2.3 * path_gain(distance_m)


def plain_delivered(world, env, n):
    """Eqs. 5-9 for one pair, in milliwatts and plain loops, with the simulator's fading draws."""
    scenario, channel, law, emitters = (
        world.scenario,
        world.actions[env, n],
        world.channel.law,
        world.emitters,
    )
    if channel == scenario.channels:
        return 0.0
    fading = Fading(law.steady, law.correlation, world.fading_seed, world.slot)

    def gain(source, position):
        faded, stream = np.ones(1, np.float32), np.array([stream_of(env, fading)], np.uint64)
        fade(faded, stream, np.array([link_id(source, n, channel)]), fading)
        return path_gain(math.dist(position, world.rx[:, env, n])) * faded[0]

    def from_pair(i):
        apart, down_db = abs(world.actions[env, i] - channel), [0, *scenario.radio.leakage_db]
        if world.actions[env, i] == scenario.channels or apart >= len(down_db):
            return 0
        sent_dbm = scenario.radio.levels_dbm[world.levels[env, i]] - down_db[apart]
        shadowing = world.channel.shadowing[0, env, i] * world.channel.shadowing[1, env, n]
        return 10 ** (sent_dbm / 10) * gain(i, world.tx[:, env, i]) * shadowing

    others, delivered = sum(from_pair(i) for i in range(scenario.pairs) if i != n), 0.0
    for power, span in zip(emitters.powers[:, env], emitters.spans, strict=True):
        jamming = sum(
            power[j, channel] * gain(scenario.pairs + j, emitters.positions[:, env, j])
            for j in range(scenario.jammers)
        )
        sinr = from_pair(n) / (others + jamming + 10 ** (-105 / 10))
        delivered += span * (10 * math.log10(sinr) >= scenario.sinr_threshold_db)
    return delivered


LEAKS_AND_LEVELS = {"leakage_db": [10, 20], "power_levels_dbm": [23, 3, 13]}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"pairs": 70, "channels": 2, "sinr_threshold_db": 5},
        {"radio": {"fading": "rician", "fading_correlation": 0.5}},
        {"altitude_m": [10, 900], "sinr_threshold_db": 20, "radio": LEAKS_AND_LEVELS},
        {"jammer": [{"count": 2, "pulse_s": [0.3, 0.2]}, {"behaviour": "reactive", "power_dbm": 40}]},
        {"jammers": 0, "radio": {"shadowing_db": 8}},
    ],
)
def test_a_slot_agrees_with_plain_loops(changes):
    scenario = load_scenario("reuse", **({"pairs": 14, "channels": 6, "jammers": 3} | changes))
    world, rng, seen = Simulator(scenario, 1, envs=2), np.random.default_rng(0), []
    for _ in range(8):
        actions = random_actions(world, rng)
        world.transmit(actions, rng.integers(len(scenario.radio.levels_dbm), size=actions.shape))
        expected = [[plain_delivered(world, env, n) for n in range(scenario.pairs)] for env in range(2)]
        np.testing.assert_allclose(world.delivered, expected, atol=1e-5)
        seen += world.delivered.ravel().tolist()
        world.advance()
    assert {0, 1} <= set(seen) and (len(set(seen)) > 2 or not scenario.jammers), (
        "a slot that a hop cut in two"
    )


@pytest.mark.parametrize("reach", [0, 100, 700, 5000])
def test_the_observation_agrees_with_plain_loops(reach):
    scenario = load_scenario(pairs=60, channels=30, neighbour_range_m=reach, altitude_m=[20, 400])
    world = Simulator(scenario, 2, locates_jammers=True)
    world.step(random_actions(world, np.random.default_rng(0)))
    vectors = Observer.of(scenario, AgentSettings()).vectors(world.readings)[0]
    for n in range(60):
        near = [i for i in range(60) if i != n and math.dist(world.tx[:, 0, i], world.rx[:, 0, n]) <= reach]
        mean_action = np.eye(31)[world.actions[0, near]].sum(axis=0)[:30] / max(len(near), 1)
        distances = [
            math.dist(xy[:, 0, n], jammer)
            for xy in (world.tx, world.rx)
            for jammer in world.emitters.positions[:, 0].T
        ]
        jammed = np.isin(np.arange(30), world.emitters.groups[0].behaviour.channels)
        expected = [world.ack[0, n], *jammed, *(np.array(distances) / math.hypot(3000, 1500)), *mean_action]
        np.testing.assert_allclose(vectors[n], expected, atol=1e-5)


def test_success_matches_the_closed_form_under_rayleigh_fading():
    still = {"mean_speed_m_s": 0, "start_speed_m_s": [0, 0], "speed_noise_m_s": 0}
    scenario = load_scenario(
        pairs=5, channels=3, jammers=1, sinr_threshold_db=36, mobility=still, jammer={"behaviour": "comb"}
    )
    world, actions = Simulator(scenario, 3), np.array([[0, 0, 1, 1, 2]])
    measured = np.mean([world.step(actions)[0] for _ in range(6000)], axis=0)
    threshold, jammed, expected = 10**3.6, world.emitters.groups[0].behaviour.channels[0, 0], []
    for n in range(5):
        sources = [world.tx[:, 0, i] for i in range(5) if i != n and actions[0, i] == actions[0, n]]
        sources += [world.emitters.positions[:, 0, 0]] * int(actions[0, n] == jammed)
        signal = received_mw(math.dist(world.tx[:, 0, n], world.rx[:, 0, n]))
        factors = [1 + threshold * received_mw(math.dist(s, world.rx[:, 0, n])) / signal for s in sources]
        expected.append(math.exp(-threshold * 10**-10.5 / signal) / math.prod(factors))
    assert min(expected) < 0.6
    np.testing.assert_allclose(measured, expected, atol=0.025)
    own = Expectation.of(world, world.tuned).own(actions)
    np.testing.assert_allclose(own[0, np.arange(5), actions[0]], expected, rtol=1e-3)


def test_the_closed_form_holds_with_leakage_power_levels_and_a_capture(tmp_path):
    (tmp_path / "levels.csv").write_text("a,b,c,d\n" + "-100,-100,-62,-100\n" * 20)
    still = {"mean_speed_m_s": 0, "start_speed_m_s": [0, 0], "speed_noise_m_s": 0}
    radio, capture = LEAKS_AND_LEVELS | {"shadowing_db": 4}, {"file": tmp_path / "levels.csv"}
    scenario = load_scenario(
        pairs=6,
        channels=4,
        sinr_threshold_db=12,
        mobility=still,
        radio=radio,
        spectrum=capture,
        jammer={"behaviour": "comb", "power_dbm": 10},
    )
    world, choices = Simulator(scenario, 3), np.array([[0, 5, 9, 2, 11, 12]])
    measured = np.mean([world.step(*world.spec.split(choices))[0] for _ in range(6000)], axis=0)
    assert ((measured > 0.1) & (measured < 0.9)).sum() >= 3
    expected = Expectation.of(world, None).own(choices)[0, np.arange(6), choices[0]]
    np.testing.assert_allclose(measured, expected, atol=0.025)


@pytest.mark.parametrize("radio", [{}, LEAKS_AND_LEVELS])
def test_a_contribution_is_the_change_in_weighted_total_success(radio):
    world, rng = (
        Simulator(load_scenario("reuse", pairs=7, channels=3, radio=radio), 0),
        np.random.default_rng(0),
    )
    idle = world.spec.idle_choice
    choices, weights = rng.integers(idle + 1, size=(1, 7)), rng.uniform(0.5, 2, (1, 7)).astype(np.float32)
    expectation = Expectation.of(world, world.tuned)

    def total(n, choice):
        changed = choices.copy()
        changed[0, n] = choice
        return (weights[0] * expectation.own(changed)[0, np.arange(7), changed[0]]).sum()

    expected = [[total(n, choice) - total(n, idle) for choice in range(idle + 1)] for n in range(7)]
    np.testing.assert_allclose(expectation.contributions(choices, weights)[0], expected, atol=1e-5)


def test_gauss_markov_by_hand():
    assert gauss_markov(10.0, 15.0, 0.8, 2.0) == pytest.approx(8 + 3 + 0.6 * 2)


def test_speeds_have_the_stated_mean_spread_and_memory():
    world = Simulator(load_scenario(area_m=[1e5, 1e5]), 0, envs=40)
    places = []
    for _ in range(30):
        world.advance()
        places.append(world.tx.copy())
    speeds = np.linalg.norm(np.diff(places[-3:], axis=0), axis=1).reshape(2, -1) / 1.18
    assert (speeds.mean(), speeds.std()) == pytest.approx((15, 2), abs=0.15)
    assert np.corrcoef(speeds)[0, 1] == pytest.approx(0.8, abs=0.03)


def test_reflection_keeps_pairs_spread_over_the_area():
    world = Simulator(load_scenario(), 0, envs=40)
    for _ in range(600):
        world.advance()
    for axis, side in enumerate((3000, 1500)):
        np.testing.assert_allclose(np.histogram(world.tx[axis], 5, (0, side))[0] / 4000, 0.2, atol=0.03)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    pairs=st.integers(1, 30),
    channels=st.integers(2, 12),
    jammers=st.integers(0, 4),
    side=st.floats(1, 5000),
    dwell_s=st.floats(0.2, 5),
    behaviour=st.sampled_from(BEHAVIOURS),
    switch_cost=st.floats(0, 1),
    seed=st.integers(0, 2**32),
)
def test_invariants(pairs, channels, jammers, side, dwell_s, behaviour, switch_cost, seed):
    scenario = load_scenario(
        "reuse",
        **{"pairs": pairs, "channels": channels, "jammers": jammers, "area_m": [side, 300]},
        jammer={"behaviour": behaviour, "dwell_s": dwell_s, "width": 2, "speed_m_s": 30, "change_slot": 3},
        radio={"switch_cost": switch_cost},
    )
    world, rng, total = (
        Simulator(scenario, seed, envs=2, senses_energy=True, locates_jammers=True),
        np.random.default_rng(seed),
        0,
    )
    for _ in range(6):
        delivered = world.step(random_actions(world, rng))
        total += delivered.sum(axis=1)
        assert ((delivered >= 0) & (delivered <= 1)).all() and not delivered[world.actions == channels].any()
        assert (
            (world.tx >= 0).all() and (world.tx[0] <= np.float32(side)).all() and (world.tx[1] <= 300).all()
        )
        assert np.linalg.norm(world.tx - world.rx, axis=0).max() <= 50.01
        assert world.emitters.spans.sum() == pytest.approx(1)
        assert np.isfinite(
            Observer.of(scenario, AgentSettings(observation="sensing")).vectors(world.readings)
        ).all()
    np.testing.assert_allclose(total + world.losses.sum(axis=1), 6 * pairs, rtol=1e-5)


def test_motion_and_hops_do_not_depend_on_the_actions():
    worlds = [Simulator(load_scenario(), 5, senses_energy=senses) for senses in (False, True)]
    for seed, world in enumerate(worlds):
        rng = np.random.default_rng(seed)
        for _ in range(20):
            world.step(random_actions(world, rng))
    assert np.array_equal(worlds[0].tx, worlds[1].tx)
    assert np.array_equal(worlds[0].emitters.quiet_power, worlds[1].emitters.quiet_power)


@pytest.mark.parametrize("actions", [[[0, 81]], [[-1, 0]], [[0.5, 1]], [[0]]])
def test_impossible_actions_are_refused(actions):
    with pytest.raises(InputError, match="action"):
        Simulator(load_scenario(pairs=2), 0).step(actions)


def test_fast_functions_match_the_exact_ones():
    for x in np.geomspace(1e-6, 1e12, 50, dtype=np.float32):
        assert fastmath.log2(x) == pytest.approx(math.log2(x), abs=4e-6)
    for x in np.linspace(-30, 30, 61, dtype=np.float32) / np.float32(1.37):
        assert fastmath.exp2(x) == pytest.approx(2.0 ** float(x), rel=1e-6)
        assert fastmath.sine(x) == pytest.approx(math.sin(math.tau * float(x)), abs=1e-6)
