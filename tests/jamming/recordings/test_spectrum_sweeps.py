"""The output of rtl_power, hackrf_sweep and soapy_power."""

import gzip
import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from rayjam.config.spectrum import SpectrumSettings
from rayjam.errors import InputError
from rayjam.jamming.recordings import spectrum
from rayjam.jamming.recordings.spectrum import Band, describe_capture, is_sweep_file, load_interference
from rayjam.jamming.recordings.spectrum import text as spectrum_text
from rayjam.jamming.recordings.spectrum.plots import draw_capture

BAND = Band(channels=4, bandwidth_hz=5e6, carrier_hz=2410e6, noise_floor_dbm=-100, slot_s=0.5)
# One bin of five at 501 times the floor: the channel's mean is 101 times the floor.
LOUD = "-33.0016"
EXPECTED = np.array([[0, 100, 0, 0]] * 10)


def rows(tool="hackrf_sweep", sweeps=10, period_s=2.0, start=datetime(2024, 3, 5, 23, 59, 50)):
    """Four segments of five 1 MHz bins from 2400 MHz, at -60 dB but for one bin at 2409 MHz."""
    lines = []
    for sweep in range(sweeps):
        for hop, low in enumerate((0, 5, 10, 15) if tool == "rtl_power" else (0, 10, 5, 15)):
            time = start + timedelta(seconds=period_s * (sweep + hop / 4 * (tool != "rtl_power")))
            stamp = time.strftime("%Y-%m-%d, %H:%M:%S" + ".%f" * (tool == "hackrf_sweep"))
            edges = [(2400 + low + side) * (1e6 if tool == "soapy_power" else 10**6) for side in (0, 5)]
            values = ["-60.00"] * 4 + [LOUD if low == 5 else "-60.00"] * (1 + (tool == "rtl_power"))
            lines.append(f"{stamp}, {edges[0]}, {edges[1]}, 1000000.00, 20, {', '.join(values)}\n")
    return lines


@pytest.fixture(params=[1 << 21, 150], ids=["one block", "many blocks"])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(spectrum_text, "BLOCK_CHARS", request.param)

    def save(lines, **settings):
        (tmp_path / "capture.csv").write_bytes("".join(lines).encode())
        return SpectrumSettings(file=str(tmp_path / "capture.csv"), **settings)

    spectrum._cached.cache_clear()
    return save


def assert_inr(settings, expected=EXPECTED, band=BAND):
    inr = load_interference(settings, band).inr
    assert inr.dtype == np.float32
    np.testing.assert_allclose(inr, expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("tool", ["rtl_power", "hackrf_sweep", "soapy_power"])
def test_bins_are_averaged_in_linear_power(saved, tool):
    settings = saved(rows(tool))
    assert is_sweep_file(settings.file)
    assert_inr(settings)
    report = json.loads(json.dumps(describe_capture(settings, BAND), allow_nan=False))
    expected = {
        "format": tool,
        "sweeps": 10,
        "bins": 20,
        "low_hz": 2400e6,
        "high_hz": 2420e6,
        "floor_db": -60,
    }
    expected |= {"slots_per_sweep": 4, "busy_share": [0, 1, 0, 0], "incomplete_last_sweep": False}
    assert report.items() >= expected.items()
    assert report["stretches"] == {"train": [0, 6], "validation": [6, 8], "test": [8, 10]}


def test_a_bin_is_shared_between_channels_by_overlap(saved):
    assert_inr(saved(rows()), [[75, 25]] * 10, BAND._replace(channels=2, carrier_hz=2409.75e6))


def test_a_cropped_row_has_two_values_too_many(saved):
    lines = [line.rstrip() + ", -10.00, -10.00\n" for line in rows("soapy_power")]
    assert_inr(saved(lines))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(", ", ";").replace(".", ","),
        lambda text: "date, time, low, high, step, samples, dB\n" + text.rstrip(),
        lambda text: text.replace("2024-03-05", "05/03/2024").replace("2024-03-06", "06/03/2024"),
    ],
)
def test_a_file_that_was_saved_again(saved, change):
    settings = saved([change("".join(rows()))])
    assert_inr(settings)
    assert load_interference(settings, BAND).slots_per_sweep == pytest.approx(4)


@pytest.mark.parametrize("marker", ["nan", "-nan", "-inf", "-1.#J", "-nan(ind)", "", "-999"])
def test_missing_bins_are_counted_and_left_out_of_the_mean(saved, marker):
    lines = rows()
    lines[6] = lines[6].replace("-60.00", marker, 3)
    settings = saved(lines)
    assert describe_capture(settings, None)["missing"] == 3
    assert load_interference(settings, BAND).inr[1, 1] == pytest.approx(250, rel=1e-3)


@pytest.mark.parametrize(("row", "channel", "fill"), [(14, 1, 100), (12, 0, 3)])
def test_a_missing_segment_is_not_quiet(saved, row, channel, fill):
    lines, expected = rows(), EXPECTED.copy()
    del lines[row]
    expected[3, channel] = fill
    settings = saved(lines)
    assert_inr(settings, expected)
    assert describe_capture(settings, BAND).items() >= {"missing": 5, "missing_rows": 1, "filled": 1}.items()


@pytest.mark.parametrize("cut", [20, 70, 90, 130, 250])
def test_a_capture_stopped_in_mid_sweep(saved, cut):
    settings = saved(["".join(rows(sweeps=11))[:-cut]])
    assert_inr(settings)
    assert describe_capture(settings, None).items() >= {"incomplete_last_sweep": True, "missing": 0}.items()


def test_a_cut_last_number_is_not_a_strong_signal(saved):
    assert_inr(saved(["".join(rows())[:-5]]))


def test_several_sweeps_to_a_whole_second(saved):
    settings = saved(rows("rtl_power", 14, 0.25, datetime(2024, 3, 5, 1, 2, 3, 750_000)))
    assert describe_capture(settings, BAND).items() >= {"sweeps": 14, "slots_per_sweep": 0.5}.items()


def test_a_pause_is_counted_and_leaves_the_period_alone(saved):
    lines = rows(sweeps=20)
    report = describe_capture(saved(lines[:20] + lines[-20:]), None)
    assert report.items() >= {"sweep_period_s": 2, "pauses": 1, "paused_s": 20}.items()


def test_an_offset_gives_dbm_in_each_bin(saved):
    # Five bins of -90 dBm are 50 times a noise floor of -100 dBm.
    assert_inr(saved(rows(), offset_db=-30), [[49, 5049, 49, 49]] * 10)


def test_a_given_floor(saved):
    assert_inr(saved(rows(), floor_db=-70), [[9, 1009, 9, 9]] * 10)


@pytest.mark.parametrize(
    ("lines", "settings", "band", "message"),
    [
        (rows(), {}, BAND._replace(carrier_hz=2413e6), r"covers 2400-2420 MHz.*carrier_hz=2410000000$"),
        (rows(), {}, BAND._replace(channels=8), "bandwidth_hz=2500000 or scenario.channels=4"),
        ([row for row in rows() if LOUD not in row], {}, BAND, "covers 2400-2405 MHz, 2410-2420 MHz"),
        (rows(sweeps=4), {}, BAND, "too short to split"),
        (rows("rtl_power", period_s=0.01), {}, BAND, "scenario.spectrum.slots_per_sweep"),
        ([row.replace("-60.00", "1e-06").replace(LOUD, "0.1") for row in rows()], {}, BAND, "values=linear"),
    ],
)
def test_refused_for_replay_but_described(saved, lines, settings, band, message):
    assert describe_capture(saved(lines, **settings), None)["sweeps"]
    with pytest.raises(InputError, match=f"capture.csv: .*{message}"):
        load_interference(saved(lines, **settings), band)


@pytest.mark.parametrize(
    ("lines", "settings", "message"),
    [
        ([*rows(), "Exiting...\n", *rows()], {}, "line 41 has 1 cells"),
        ([*rows(), rows()[0].replace("-60.00", "oops"), *rows()], {}, "line 41, column 7: 'oops'"),
        ([*rows(), *(row.replace("1000000.00", "500000.00") for row in rows())], {}, "line 41: the frequen"),
        (rows(), {"values": "good"}, "scenario.spectrum.values has no effect"),
        (rows(), {"busy_db": 50}, "scenario.spectrum.busy_db has no effect"),
        (rows(), {"skip_columns": 1}, "scenario.spectrum.skip_columns has no effect"),
    ],
)
def test_refused(saved, lines, settings, message):
    with pytest.raises(InputError, match=message):
        describe_capture(saved(lines, **settings), None)


def test_gzip_whole_and_cut(tmp_path):
    path, data = tmp_path / "capture.gz", gzip.compress("".join(rows()).encode())
    path.write_bytes(data)
    assert_inr(SpectrumSettings(file=str(path)))
    path.write_bytes(data[:-20])
    with pytest.raises(InputError, match="gzip file is cut short"):
        load_interference(SpectrumSettings(file=str(path)), BAND)


def test_the_caches(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("RAYJAM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(spectrum, "DISK_CACHE_FROM_BYTES", 0)
    settings = saved(rows())
    assert load_interference(settings, BAND).inr is load_interference(settings, BAND).inr
    spectrum._cached.cache_clear()
    with monkeypatch.context() as patch:
        patch.delattr(spectrum, "read_capture")
        assert_inr(settings)
    spectrum._cached.cache_clear()
    next((tmp_path / "cache").rglob("*.npz")).write_bytes(b"PK\x03\x04 damaged")
    assert_inr(settings)
    assert len(load_interference(saved(rows(sweeps=12)), BAND).inr) == 12


def test_the_waterfall_shows_missing_values_in_their_own_colour(saved, tmp_path):
    def pink_pixels(lines):
        paths = draw_capture(saved(lines), BAND, tmp_path / "pictures")
        assert [path.name for path in paths] == ["capture.png", "channels.png"]
        with Image.open(paths[0]) as image:
            return np.all(np.asarray(image)[..., :3] == (0xFF, 0x2F, 0xD0), axis=2).sum()

    assert pink_pixels(rows()[:14] + rows()[15:]) > pink_pixels(rows()) + 5000
