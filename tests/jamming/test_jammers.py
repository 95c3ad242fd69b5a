import numpy as np
import pytest

from rayjam.config.jamming import load_scenario
from rayjam.jamming import Jammer, Simulator
from rayjam.jamming.tasks import SPLITS, jammer_plan
from rayjam.jamming.world.behaviours import transition_matrix

EVERY_SLOT = {"dwell_s": 1.18}


class Camper(Jammer):
    def hop(self, world):
        return np.full_like(self.channels, 2)


def world_with(envs=1, pairs=4, jammers=1, channels=8, **jammer):
    return Simulator(
        load_scenario(pairs=pairs, channels=channels, jammers=jammers, jammer=jammer), 0, envs=envs
    )


def path(world, slots, action=lambda slot: 0):
    channels = []
    for slot in range(slots):
        world.step(np.full(world.actions.shape, action(slot)))
        channels.append(world.emitters.groups[0].behaviour.channels)
    return np.array(channels)


def test_markov_hops_follow_a_given_matrix():
    matrix = [[0.1, 0.9, 0], [0, 0, 1], [0.5, 0.2, 0.3]]
    visits = path(world_with(envs=100, channels=3, matrix=matrix, **EVERY_SLOT), 100)
    counts = np.histogram2d(visits[:-1].ravel(), visits[1:].ravel(), 3)[0]
    np.testing.assert_allclose(counts / counts.sum(axis=1, keepdims=True), matrix, atol=0.03)


def test_contested_channels_have_two_successors():
    rows = np.sort(transition_matrix(load_scenario("contested"), 1), axis=1)
    assert np.allclose(rows[:, -3:], [0, 0.2, 0.8])


def test_the_clock_hops_once_a_dwell_and_cuts_slots():
    world, hops, cut = world_with(behaviour="sweep", steps=[1], channels=1000), 0, 0
    start = world.emitters.groups[0].behaviour.channels.item()
    for _ in range(570):
        world.step(world.actions)
        cut += len(world.emitters.spans) == 2
    hops = (world.emitters.groups[0].behaviour.channels.item() - start) % 1000
    assert hops == pytest.approx(570 * 1.18 / 2.28, abs=1)
    assert cut / hops == pytest.approx(0.98 / 1.18, abs=0.03)


def test_footprints():
    wide = world_with(behaviour="sweep", width=3)
    assert set(np.flatnonzero(wide.emitters.quiet_power)) == {
        (wide.emitters.groups[0].behaviour.channels.item() + i) % 8 for i in range(3)
    }
    assert np.diff(np.flatnonzero(world_with(behaviour="comb", width=4).emitters.quiet_power)).tolist() == [
        2,
        2,
        2,
    ]
    assert (
        world_with(behaviour="barrage", width=2, power_dbm=20).emitters.quiet_power.ravel().tolist()
        == [25] * 8
    )


def test_a_reactive_jammer_strikes_the_current_slot_after_its_delay():
    world = world_with(behaviour="reactive", reaction_s=0.245)
    assert path(world, 5, lambda slot: slot).ravel().tolist() == [0, 1, 2, 3, 4]
    assert world.emitters.spans.tolist() == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("delay", [1, 3])
def test_a_follower_lags_by_its_delay(delay):
    visits = path(world_with(behaviour="follower", delay_slots=delay, **EVERY_SLOT), 8, lambda slot: slot)
    assert visits.ravel()[delay:].tolist() == list(range(8 - delay))


def test_a_bandit_finds_the_busy_channel():
    assert (
        path(world_with(envs=20, behaviour="bandit", **EVERY_SLOT), 300, lambda slot: 5)[-50:] == 5
    ).mean() > 0.8


def test_a_jammer_of_your_own():
    assert path(world_with(behaviour=f"{__name__}:Camper"), 4)[-1].item() == 2


def test_moving_jammers_fly_level_at_their_speed():
    world = world_with(speed_m_s=10)
    before = world.emitters.positions.copy()
    path(world, 1)
    step = (world.emitters.positions - before).ravel()
    assert (np.hypot(*step[:2]), step[2]) == pytest.approx((11.8, 0), abs=1e-2)


def test_behaviour_and_placement_change_in_mid_episode():
    world = world_with(jammers=3, behaviour=["comb", "sweep"], change_slot=10)
    before = world.emitters.positions.copy()
    visits = path(world, 20)[:, 0, 0]
    assert len(set(visits[:10])) == 1 < len(set(visits[10:]))
    assert not np.array_equal(before, world.emitters.positions)


def test_no_split_shares_a_cell_and_test_steps_are_unseen():
    scenario = load_scenario("contested")
    plans = {
        split: [jammer_plan(scenario, split, i, changed) for i in range(200) for changed in (False, True)]
        for split in SPLITS
    }
    cells = [{cell for plan in plans[split] for cell in plan.cells} for split in SPLITS]
    assert sum(map(len, cells)) == len(set.union(*cells)) == 150
    assert {plan.step for plan in plans["test"]} == {8, -12}
    assert not {8, -12} & {plan.step for plan in plans["train"]}
