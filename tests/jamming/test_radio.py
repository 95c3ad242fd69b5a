import math

import numpy as np
import pytest
from scipy import stats

from rayjam.config.jamming import load_scenario
from rayjam.jamming.world.channel import full_rate_mbit_s, loss_law, propagation
from rayjam.jamming.world.fading import Fading, fade, stream_of
from rayjam.jamming.world.simulator import Simulator


def gains(slot, **radio):
    powers = np.ones(20_000, np.float32)
    law = propagation(load_scenario(radio=radio))
    fading = Fading(law.steady, law.correlation, 7, slot)
    fade(powers, np.full(len(powers), stream_of(0, fading), np.uint64), np.arange(len(powers)), fading)
    return powers


def test_free_space_loss_is_friis():
    at_1m, exponent = loss_law(load_scenario(radio={"path_loss": "free-space"}).radio)
    assert at_1m + 10 * exponent * 3 == pytest.approx(32.45 + 20 * math.log10(2400), abs=0.01)


def test_throughput_by_hand():
    assert full_rate_mbit_s(load_scenario()) == pytest.approx(1.5 * 16 * 0.98 / 1.18, rel=1e-3)


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_rayleigh_power_is_exponential(correlation):
    assert stats.kstest(gains(37, fading_correlation=correlation), "expon").pvalue > 0.001


def test_rician_power_is_noncentral_chi_squared():
    k = 10**0.6
    assert (
        stats.kstest(2 * (k + 1) * gains(5, fading="rician", rician_k_db=6), stats.ncx2(2, 2 * k).cdf).pvalue
        > 0.001
    )


@pytest.mark.parametrize(
    ("correlation", "slot", "lag"), [(0, 3, 1), (0.9, 0, 1), (0.9, 127, 1), (0.9, 61, 5), (0.5, 9, 1)]
)
def test_power_correlation_is_the_square_of_the_gains(correlation, slot, lag):
    first, second = (gains(t, fading_correlation=correlation) for t in (slot, slot + lag))
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(correlation ** (2 * lag), abs=0.03)


def test_without_fading_on_the_wanted_signal_a_lone_pair_never_fails():
    def mean(wanted_fading):
        world = Simulator(
            load_scenario(pairs=1, jammers=0, radio={"wanted_fading": wanted_fading}), 0, envs=500
        )
        return world.step(np.zeros((500, 1), int)).mean()

    assert mean(False) == 1 > 0.98 > mean(True)


def test_switching_costs_its_share_and_idling_keeps_the_tuning():
    world = Simulator(load_scenario(pairs=1, jammers=0, radio={"fading": "none", "switch_cost": 0.25}), 0)
    assert [world.step([[action]]).item() for action in (3, 3, 4, 80, 4)] == [1, 1, 0.75, 0, 1]


def sensed(slots=1, **sensing):
    scenario = load_scenario(
        pairs=200, channels=10, jammers=1, jammer={"behaviour": "comb", "width": 5}, sensing=sensing
    )
    world = Simulator(scenario, 0, senses_energy=True)
    for _ in range(slots):
        world.transmit(np.arange(200)[None] % 10)
    return world


def test_energy_is_the_mean_power_from_others_at_the_transmitter():
    world = sensed()
    for n, channel in [(0, 0), (0, 1), (7, 2), (7, 7)]:
        sources = [world.tx[:, 0, i] for i in range(channel, 200, 10) if i != n]
        sources += [world.emitters.positions[:, 0, 0]] * int(world.emitters.quiet_power[0, 0, channel] > 0)
        losses = [
            103.8 + 20.9 * math.log10(math.dist(source, world.tx[:, 0, n]) / 1000) for source in sources
        ]
        expected = 10 * math.log10(1 + sum(10 ** ((23 + 6 + 105 - loss) / 10) for loss in losses))
        assert world.sensor.energy_db[0, n, channel] == pytest.approx(expected, abs=1e-3)


def test_detection_errors_have_their_rates():
    world = sensed(missed_detection=0.2, false_alarm=0.1)
    truth, flags = world.emitters.quiet_power[0, 0] > 0, world.sensor.jammed[0]
    assert (flags[:, truth].mean(), flags[:, ~truth].mean()) == pytest.approx((0.8, 0.1), abs=0.035)


def test_energy_errors_have_their_spread():
    errors = sensed(energy_error_db=3).sensor.energy_db - sensed().sensor.energy_db
    assert stats.kstest(errors.ravel() / 3, "norm").pvalue > 0.001


def test_a_half_duplex_radio_keeps_its_old_reading_of_its_own_channel():
    stale = sensed(half_duplex=True).sensor.energy_db != sensed().sensor.energy_db
    assert np.array_equal(stale[0], np.eye(10, dtype=bool)[np.arange(200) % 10])


@pytest.mark.parametrize(("slots", "fresh"), [(1, 3), (2, 6), (4, 10)])
def test_a_partial_scan_goes_round_the_band(slots, fresh):
    sensor = sensed(slots, scan_share=0.3).sensor
    current = np.isclose(sensor.energy_db, sensed().sensor.energy_db, rtol=1e-6)
    assert np.array_equal(current, sensor.age < slots)
    assert set(current.sum(axis=2).ravel()) == {fresh}
