import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayjam.config.jamming import load_scenario
from rayjam.config.scenario import BEHAVIOURS
from rayjam.errors import InputError
from rayjam.jamming.agents.observation import Observer
from rayjam.jamming.kernels import fastmath
from rayjam.jamming.world.channel import fading_gain, link_id
from rayjam.jamming.world.expectation import Expectation
from rayjam.jamming.world.mobility import gauss_markov
from rayjam.jamming.world.simulator import Simulator


def random_actions(world, rng, idle=True):
    return rng.integers(world.scenario.channels + idle, size=world.actions.shape)


def received_mw(distance_m):
    return 10 ** ((23 + 6 - 103.8 - 20.9 * math.log10(max(distance_m, 1) / 1000)) / 10)


def plain_delivered(world, env, n):
    """Eqs. 5-9 for one pair, in milliwatts and plain loops, with the simulator's fading draws."""
    scenario, channel = world.scenario, world.actions[env, n]
    if channel == scenario.channels:
        return 0.0
    key = np.uint64(fastmath.mix(world.fading_seed, env))
    receiver = (*world.rx[:, env, n], 0)

    def power(source, position):
        return received_mw(math.dist(position, receiver)) * fading_gain(
            key, link_id(source, n, channel), world.slot, world.law
        )

    signal = power(n, (*world.tx[:, env, n], 0))
    others = sum(
        power(i, (*world.tx[:, env, i], 0))
        for i in range(scenario.pairs)
        if i != n and world.actions[env, i] == channel
    )
    delivered = 0.0
    for cover, span in zip(world.covers[:, env], world.spans, strict=True):
        jamming = sum(
            cover[j, channel] * power(scenario.pairs + j, world.jammers.positions[:, env, j])
            for j in range(scenario.jammers)
        )
        delivered += span * (
            10 * math.log10(signal / (others + jamming + 10 ** (-105 / 10))) >= scenario.sinr_threshold_db
        )
    return delivered


@pytest.mark.parametrize(
    "changes", [{}, {"pairs": 70, "channels": 2, "sinr_threshold_db": 5}, {"radio": {"fading": "rician"}}]
)
def test_a_slot_agrees_with_plain_loops(changes):
    scenario = load_scenario("reuse", **({"pairs": 14, "channels": 6, "jammers": 3} | changes))
    world, rng, seen = Simulator(scenario, 1, envs=2), np.random.default_rng(0), []
    for _ in range(8):
        world.transmit(random_actions(world, rng))
        expected = [[plain_delivered(world, env, n) for n in range(scenario.pairs)] for env in range(2)]
        np.testing.assert_allclose(world.delivered, expected, atol=1e-5)
        seen += world.delivered.ravel().tolist()
        world.advance()
    assert {0, 1} < set(seen), "both outcomes, and a slot that a hop cut in two"


@pytest.mark.parametrize("reach", [0, 100, 700, 5000])
def test_the_observation_agrees_with_plain_loops(reach):
    scenario = load_scenario(pairs=60, channels=30, neighbour_range_m=reach)
    world = Simulator(scenario, 2)
    world.step(random_actions(world, np.random.default_rng(0)))
    vectors = Observer(scenario).vectors(world)[0]
    for n in range(60):
        near = [i for i in range(60) if i != n and math.dist(world.tx[:, 0, i], world.rx[:, 0, n]) <= reach]
        mean_action = np.eye(31)[world.actions[0, near]].sum(axis=0)[:30] / max(len(near), 1)
        distances = [
            math.dist((*xy[:, 0, n], 0), jammer)
            for xy in (world.tx, world.rx)
            for jammer in world.jammers.positions[:, 0].T
        ]
        jammed = np.isin(np.arange(30), world.jammers.behaviour.channels)
        expected = [world.ack[0, n], *jammed, *(np.array(distances) / math.hypot(3000, 1500)), *mean_action]
        np.testing.assert_allclose(vectors[n], expected, atol=1e-5)


def test_success_matches_the_closed_form_under_rayleigh_fading():
    still = {"mean_speed_m_s": 0, "start_speed_m_s": [0, 0], "speed_noise_m_s": 0}
    scenario = load_scenario(
        pairs=5, channels=3, jammers=1, sinr_threshold_db=36, mobility=still, jammer={"behaviour": "comb"}
    )
    world, actions = Simulator(scenario, 3), np.array([[0, 0, 1, 1, 2]])
    measured = np.mean([world.step(actions)[0] for _ in range(6000)], axis=0)
    threshold, jammed, expected = 10**3.6, world.jammers.behaviour.channels[0, 0], []
    for n in range(5):
        sources = [(*world.tx[:, 0, i], 0) for i in range(5) if i != n and actions[0, i] == actions[0, n]]
        sources += [world.jammers.positions[:, 0, 0]] * int(actions[0, n] == jammed)
        signal = received_mw(math.dist(world.tx[:, 0, n], world.rx[:, 0, n]))
        factors = [
            1 + threshold * received_mw(math.dist(s, (*world.rx[:, 0, n], 0))) / signal for s in sources
        ]
        expected.append(math.exp(-threshold * 10**-10.5 / signal) / math.prod(factors))
    assert min(expected) < 0.6
    np.testing.assert_allclose(measured, expected, atol=0.025)
    own = Expectation(world, world.covers, world.spans, world.tuned).own(actions)
    np.testing.assert_allclose(own[0, np.arange(5), actions[0]], expected, rtol=1e-3)


def test_a_contribution_is_the_change_in_weighted_total_success():
    world, rng = Simulator(load_scenario("reuse", pairs=7, channels=3), 0), np.random.default_rng(0)
    actions, weights = random_actions(world, rng), rng.uniform(0.5, 2, (1, 7)).astype(np.float32)
    expectation = Expectation(world, world.covers, world.spans, world.tuned)

    def total(n, action):
        changed = actions.copy()
        changed[0, n] = action
        return (weights[0] * expectation.own(changed)[0, np.arange(7), changed[0]]).sum()

    expected = [[total(n, action) - total(n, 3) for action in range(4)] for n in range(7)]
    np.testing.assert_allclose(expectation.contributions(actions, weights)[0], expected, atol=1e-5)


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
    world, rng, total = Simulator(scenario, seed, envs=2, senses_energy=True), np.random.default_rng(seed), 0
    for _ in range(6):
        delivered = world.step(random_actions(world, rng))
        total += delivered.sum(axis=1)
        assert ((delivered >= 0) & (delivered <= 1)).all() and not delivered[world.actions == channels].any()
        assert (
            (world.tx >= 0).all() and (world.tx[0] <= np.float32(side)).all() and (world.tx[1] <= 300).all()
        )
        assert np.linalg.norm(world.tx - world.rx, axis=0).max() <= 50.01
        assert world.spans.sum() == pytest.approx(1)
        assert np.isfinite(Observer(scenario, sensing=True).vectors(world)).all()
    np.testing.assert_allclose(total + world.losses.sum(axis=1), 6 * pairs, rtol=1e-5)


def test_motion_and_hops_do_not_depend_on_the_actions():
    worlds = [Simulator(load_scenario(), 5, senses_energy=senses) for senses in (False, True)]
    for seed, world in enumerate(worlds):
        rng = np.random.default_rng(seed)
        for _ in range(20):
            world.step(random_actions(world, rng))
    assert np.array_equal(worlds[0].tx, worlds[1].tx)
    assert np.array_equal(worlds[0].jammers.cover, worlds[1].jammers.cover)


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
