import json

import numpy as np
import pytest

from rayjam.config.flights import FlightSettings
from rayjam.errors import InputError
from rayjam.jamming.recordings.flights import describe_flight, load_track, load_tracks
from rayjam.jamming.recordings.flights.plots import draw_flight

DEFAULTS = FlightSettings()


def row(t):
    """North at 10 m/s, 20 m up."""
    return f"{t},{45 + 10 * t / 111_132},7,20"


@pytest.fixture
def log(tmp_path):
    def write(rows):
        (tmp_path / "log.csv").write_text("\n".join(["time_s,lat,lon,height_m", *rows]))
        return tmp_path / "log.csv"

    return write


@pytest.mark.parametrize(
    ("bad", "counted"),
    [
        ("4.5,0,0,0", "no_fix"),
        ("4.5,,,", "no_fix"),
        ("4.5,nan,N/A,20", "no_fix"),
        ("4.5,45.0", "no_fix"),
        (",45.0004,7,20", "no_time"),
        ("9000,45.0004,7,20", "beyond_long_gap"),
        ("4.5,46,7,20", "jump"),
        ("-1,46,7,20", "jump"),
        (row(4.5) + "00", "jump"),
    ],
)
@pytest.mark.parametrize("at", [0, 5, 10])
def test_a_bad_row_is_counted_and_leaves_no_trace(log, bad, counted, at):
    rows = [row(t) for t in range(10)]
    described = describe_flight(log([*rows[:at], bad, *rows[at:]]), DEFAULTS)
    assert {cause: count for cause, count in described["dropped_rows"].items() if count} == {counted: 1}
    assert (described["samples"], described["seconds"]) == (10, 9)
    assert described["extent_m"] == pytest.approx([0, 90, 0], abs=0.02)
    assert described["top_speed_m_s"] == pytest.approx(10, abs=0.01)


def test_rows_are_sorted_and_repeats_dropped(log):
    track = load_track(log(map(row, [0, 2, 1, 3, 3, 4])), DEFAULTS)
    np.testing.assert_allclose(np.diff(track.positions[1]), [10] * 4, atol=0.01)
    assert (track.repaired["out_of_order"], track.dropped["repeated_time"]) == (1, 1)


def test_a_clock_that_starts_again_is_refused(log):
    second = [row(t).replace(",7,", ",7.001,") for t in np.arange(0.5, 20)]
    with pytest.raises(InputError, match="time starts again"):
        load_track(log([*map(row, range(20)), *second]), DEFAULTS)


def test_missing_and_negative_heights_are_repaired(log):
    track = load_track(log(["0,45,7,-1", "1,45,7,10", "2,45,7,", "5,45,7,30"]), DEFAULTS)
    assert track.positions[2].tolist() == [0, 10, 15, 30]
    assert (track.repaired["missing_height"], track.repaired["below_ground"]) == (1, 1)


def test_gaps_are_counted_crossed_in_a_straight_line_and_drawn(log, tmp_path):
    path = log(map(row, [0, 1, 2, 3.5, 4, 5, 15, 16, 17, 21]))
    described = json.loads(json.dumps(describe_flight(path, DEFAULTS)))
    assert [described[key] for key in ("gaps", "gap_seconds", "longest_gap_s", "rate_hz")] == [2, 14, 10, 1]
    assert np.diff(load_track(path, DEFAULTS).at(np.array([0, 10])))[1] == pytest.approx(100, abs=0.01)
    (picture,) = draw_flight(path, DEFAULTS, tmp_path / "pictures")
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_track_across_the_date_line_is_short(log):
    described = describe_flight(log(["0,45,179.9999,5", "1,45,-179.9999,5"]), DEFAULTS)
    assert described["extent_m"][0] == pytest.approx(15.77, abs=0.01)


def test_a_file_is_read_again_only_when_it_changes(log):
    settings = FlightSettings(files=str(log(map(row, range(3)))))
    assert load_tracks(settings)[0] is load_tracks(settings)[0]
    path = log(map(row, range(5)))
    assert load_tracks(settings)[0].seconds[-1] == 4
    path.unlink()
    with pytest.raises(InputError, match=r"log\.csv: No such file.*scenario\.flights\.files"):
        load_tracks(settings)
