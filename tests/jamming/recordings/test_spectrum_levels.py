"""The noise floor, the filling of gaps, and the real captures."""

import os
from pathlib import Path

import numpy as np
import pytest

from rayjam.config.spectrum import SpectrumSettings
from rayjam.jamming.recordings.spectrum import Band, describe_capture, load_interference
from rayjam.jamming.recordings.spectrum.levels import LevelHistogram, fill_gaps
from rayjam.jamming.recordings.spectrum.replay import open_capture
from rayjam.jamming.recordings.spectrum.time import MIN_SWEEPS, SPLIT_FIFTHS, stretch


@pytest.mark.parametrize("averages", [1, 4, 1000])
@pytest.mark.parametrize(("busy_share", "inr"), [(0, 0), (0.5, 100), (0.8, 100), (0.95, 1000)])
def test_the_floor_is_the_mean_power_of_the_noise(averages, busy_share, inr):
    rng, histogram = np.random.default_rng(0), LevelHistogram()
    power = (1 + inr * (rng.random(50_000) < busy_share)) * rng.gamma(averages, 1 / averages, 50_000)
    histogram.add(10 * np.log10(power) - 70)
    assert histogram.floor_db() == pytest.approx(-70, abs=1 if busy_share else 0.3)


def test_a_gap_takes_the_loudest_estimate_from_its_own_split():
    nan = np.nan
    inr = np.array([[nan, 90, nan, 0, 0, nan, 1e6, nan, nan, 0]], np.float32).T
    fill_gaps(inr, at_least=3)
    assert inr[:, 0].tolist() == [90, 90, 90, 0, 0, 30, 1e6, 1e6, 3, 0]


def test_the_splits_share_no_sweep_and_none_is_empty():
    for sweeps in range(MIN_SWEEPS, 40):
        stretches = [stretch(sweeps, split) for split in SPLIT_FIFTHS]
        assert all(stretches)
        assert [sweep for part in stretches for sweep in part] == list(range(sweeps))


def real(name, **settings):
    return SpectrumSettings(file=str(Path(os.environ["RAYJAM_TEST_FIELD"], "spectrum", name)), **settings)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hackrf-5ghz.csv", {"format": "hackrf_sweep", "sweeps": 50, "bins": 760, "high_hz": 5910e6}),
        (
            "rtl-power-fm.csv.gz",
            {"format": "rtl_power", "sweeps": 720, "bins": 6 * 409, "sweep_period_s": 10},
        ),
        ("rtl-power-gaps.csv.gz", {"sweeps": 6, "bins": 11_456, "missing": 141}),
        ("zigbee-16-channels.csv", {"format": "table", "sweeps": 5200, "bins": 16}),
    ],
)
def test_real_captures(name, expected):
    assert describe_capture(real(name), None).items() >= expected.items()


@pytest.mark.real_data
def test_real_noise_is_rarely_busy_once_averaged():
    settings = real("hackrf-5ghz.csv")
    bins = np.concatenate([values for _, values in open_capture(Path(settings.file), settings).blocks()])
    assert np.mean(bins > np.percentile(bins, 20) + 6) == pytest.approx(0.41, abs=0.005)
    report = describe_capture(settings, Band(38, 20e6, 5530e6, -100, 0.01))
    assert np.mean(report["busy_share"]) < 0.025
    assert report["median_time_step_s"] == pytest.approx(0.098, abs=0.001)


@pytest.mark.real_data
def test_real_flags():
    replay = load_interference(real("zigbee-16-channels.csv", values="good"), Band(16, 2e6, 2.44e9, -100, 1))
    good = np.mean(replay.inr == 0, axis=0)
    assert (good.mean(), good.max()) == pytest.approx((0.395, 0.867), abs=0.001)
