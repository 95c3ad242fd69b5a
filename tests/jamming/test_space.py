import math

import numpy as np
import pytest

from rayjam.config.jamming import load_scenario
from rayjam.jamming import Simulator
from rayjam.jamming.world.ground_loss import coefficients, loss_terms

STILL = {"mean_speed_m_s": 0, "start_speed_m_s": [0, 0], "speed_noise_m_s": 0}


def terms(model, height_m, ground_m):
    """P(LOS), the two losses at 2.4 GHz, and the two deviations."""
    found = loss_terms(np.float32([ground_m]), np.float32([height_m]), coefficients(model))[:, 0]
    return found + 20 * math.log10(2.4) * np.array([0, 1, 1, 0, 0])


@pytest.mark.parametrize(
    ("model", "height_m", "chance", "losses", "deviations"),
    [
        ("rma-av", 30, 0.9087, (103.77, 109.56), (3.659, 6)),
        ("uma-av", 30, 0.6816, (101.60, 129.53), (3.807, 6)),
        ("umi-av", 30, 0.0720, (103.04, 135.93), (3.704, 8)),
        ("rma-av", 100, 1, (100.96, 101.27), (2.651, 6)),
        ("uma-av", 100, 0.8533, (101.63, 118.58), (2.398, 6)),
        ("umi-av", 100, 0.2544, (102.29, 124.05), (2, 8)),
    ],
)
def test_tr_36777_at_one_kilometre(model, height_m, chance, losses, deviations):
    found = terms(model, height_m, 1000)
    assert found[0] == pytest.approx(chance, abs=1e-4)
    assert found[1:] == pytest.approx([*losses, *deviations], abs=0.01)


@pytest.mark.parametrize(
    ("model", "chance", "excess_db"),
    [
        ("suburban", 0.7649, (0.1, 21)),
        ("urban", 0.1202, (1, 20)),
        ("dense-urban", 0.0707, (1.6, 23)),
        ("high-rise", 0.0102, (2.3, 34)),
    ],
)
def test_al_hourani_takes_the_elevation_in_degrees(model, chance, excess_db):
    found, free_space_db = terms(model, 100, 500), 32.44 + 20 * math.log10(2.4 * math.hypot(100, 500))
    assert found[0] == pytest.approx(chance, abs=1e-4)
    assert found[1:3] - free_space_db == pytest.approx(excess_db, abs=0.01)


def test_straight_above_a_jammer_is_in_sight():
    assert [terms(model, 60, 0)[0] for model in ("umi-av", "suburban")] == pytest.approx([1, 1], abs=1e-4)


def test_ground_jammers_reach_the_drones_by_their_model():
    scenario = load_scenario(pairs=4000, jammers=1, altitude_m=[30, 120], radio={"ground_loss": "urban"})
    world = Simulator(scenario, 0)
    ground_m = np.linalg.norm(world.rx[:2, 0] - world.emitters.positions[:2, 0], axis=0)
    chance, in_sight, hidden = np.array(
        [terms("urban", *one)[:3] for one in zip(world.rx[2, 0], ground_m, strict=True)]
    ).T
    loss_db = 6 + 105 - 10 * np.log10(world.channel.emitter_gains[0, 1, 0])
    is_seen = np.isclose(loss_db, in_sight, atol=0.01)
    assert (is_seen | np.isclose(loss_db, hidden, atol=0.01)).all()
    assert is_seen.mean() == pytest.approx(chance.mean(), abs=0.015)


def test_a_jammer_in_the_air_keeps_the_drones_loss():
    jammer = {"ceiling_m": 160, "grid": [10, 5, 3], "cells": [0, 2]}
    worlds = [
        Simulator(load_scenario(jammer=jammer, radio={"ground_loss": model}), 0, ("test", 0))
        for model in (None, "uma-av")
    ]
    plain, modelled = (world.channel.emitter_gains for world in worlds)
    assert np.array_equal(plain[1], modelled[1]) and not np.allclose(plain[0], modelled[0], rtol=0.1)
    assert worlds[1].emitters.positions[2, 0].tolist() == [25, 160]


def test_every_drone_has_its_own_height_in_the_range_and_links_keep_their_lengths():
    level, varied = (Simulator(load_scenario(pairs=2000, altitude_m=one), 0) for one in (80, [30, 120]))
    assert 30 <= varied.ends[:, 2].min() < 31 and 119 < varied.ends[:, 2].max() <= 120.001
    assert np.ptp(varied.rx[2] - varied.tx[2]) > 60
    np.testing.assert_allclose(
        *(np.linalg.norm(one.tx - one.rx, axis=0) for one in (level, varied)), atol=1e-3
    )


def test_shadowing_has_its_spread_and_forgets_with_the_distance_flown():
    steady = {"mean_speed_m_s": 10, "start_speed_m_s": [10, 10], "speed_noise_m_s": 0, "heading_noise_rad": 0}
    base = load_scenario(pairs=5000, area_m=[1e5, 1e5], mobility=steady)
    plain = Simulator(base, 0).channel.own_gain
    world = Simulator(load_scenario(base, radio={"shadowing_db": 6, "shadowing_distance_m": 59}), 0)
    first = 10 * np.log10(world.channel.own_gain / plain).ravel()
    for _ in range(5):
        world.advance()
    later = 10 * np.log10(world.channel.own_gain / plain).ravel()
    assert (first.mean(), first.std(), later.std()) == pytest.approx((0, 6, 6), abs=0.25)
    assert np.corrcoef(first, later)[0, 1] == pytest.approx(1 / math.e, abs=0.04)


def test_energy_leaks_into_the_next_channels_and_not_round_the_band():
    scenario = load_scenario(pairs=2, channels=6, jammers=0, area_m=[20, 20], radio={"leakage_db": [20, 35]})
    world = Simulator(scenario, 0, senses_energy=True)
    world.step([[0, 6]])
    heard = world.sensor.energy_db[0, 1]
    assert heard[:3] - heard[0] == pytest.approx([0, -20, -35], abs=0.02)
    assert not heard[3:].any() and not world.sensor.energy_db[0, 0].any()
