"""Time-by-channel tables."""

import numpy as np
import pytest

from rayjam.config.spectrum import SpectrumSettings
from rayjam.errors import InputError
from rayjam.jamming.recordings.spectrum import Band, describe_capture, is_sweep_file, load_interference
from rayjam.jamming.recordings.spectrum.plots import draw_capture

BAND = Band(channels=3, bandwidth_hz=5e6, carrier_hz=2410e6, noise_floor_dbm=-100, slot_s=0.5)
LEVELS = "-90,-70,-80"


def table(header, row, steps=range(10)):
    return "\n".join([*filter(None, [header]), *(row.format(t=t, half=t / 2) for t in steps)]) + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, **settings):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return SpectrumSettings(file=str(path), **settings)

    return save


@pytest.mark.parametrize(
    ("header", "row", "slots"),
    [
        ("", LEVELS, 1),
        ("", "{t}," + LEVELS, 1),
        ("", "{t}.25," + LEVELS, 2),
        ("", "170000000{t}," + LEVELS, 2),
        ("", "2024-03-05,10:00:0{t}," + LEVELS, 2),
        ("a,b,c", LEVELS + ",", 1),
        ("a,b,c,", LEVELS + ",", 1),
        ("0,1,2", LEVELS, 1),
        ("11,15,26", LEVELS, 1),
        (",0,1,2", "{t}," + LEVELS, 1),
        ("\ufeffindex,a,b,c\r", "{t}," + LEVELS + "\r", 1),
        ("Survey,,,\n\ntime,a,b,c\nms,dBm,dBm,dBm", "{t}00," + LEVELS, 0.2),
        ("# t a b c", " {half}  -90 -70\t-80", 1),
        ("time (s);a;b;c", "{t},5;-90,0;-70,0;-80,0", 2),
        ("a\tb\tc\ttimestamp", "-90\t-70\t-80\t2024-03-05T10:00:0{t}Z", 2),
        ('"when","a","b","c","note"', '"3/5/2024 1:00:0{t} PM","-90","-70","-80","ok"', 2),
        ("time_s,2405MHz,2410MHz,2415MHz", "{t}," + LEVELS, 2),
        ("2.415 GHz,2.405 GHz,2.41 GHz", "-80,-90,-70", 1),
        ("2405000000,2410000000,2415000000,2420000000", LEVELS + ",-50", 1),
        ("MHz,2400,2405,2410,2415", "{t},-50," + LEVELS, 1),
    ],
)
def test_layouts(saved, header, row, slots):
    settings = saved(table(header, row))
    assert not is_sweep_file(settings.file)
    replay = load_interference(settings, BAND)
    np.testing.assert_allclose(replay.inr, [[0, 99, 9]] * 10, rtol=1e-4)
    assert replay.slots_per_sweep == pytest.approx(slots)


@pytest.mark.parametrize(
    ("row", "settings", "expected"),
    [
        ("0,1,1", {"values": "good"}, [1e10, 0, 0]),
        ("0,1,1", {"values": "busy", "busy_db": 20}, [0, 100, 100]),
        ("False,True,True", {"values": "good"}, [1e10, 0, 0]),
        ("10,30,20", {"values": "db"}, [0, 99, 9]),
        ("2,200,20", {"values": "linear"}, [0, 99, 9]),
        (LEVELS, {"offset_db": 0}, [9, 999, 99]),
        ("7," + LEVELS, {"skip_columns": 1}, [0, 99, 9]),
    ],
)
def test_settings(saved, row, settings, expected):
    inr = load_interference(saved(table("", row), **settings), BAND).inr
    np.testing.assert_allclose(inr, [expected] * 10, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("", "0,1,1"), "scenario.spectrum.values=good"),
        (table("", "10,30,20"), "scenario.spectrum.values=db"),
        (table("", "-90,-80"), "scenario.channels=2"),
        (table("time,a,b,c", "{t}00," + LEVELS), "scenario.spectrum.slots_per_sweep"),
        (table("time,a,b,c", "45356.4{t}," + LEVELS), "scenario.spectrum.slots_per_sweep"),
        (table("", LEVELS, range(4)), "too short"),
        (table("a,b,c", "-90,nan,-80"), "channel 1 has no known value"),
    ],
)
def test_refused_for_replay_but_described_and_drawn(saved, tmp_path, text, message):
    settings = saved(text)
    assert describe_capture(settings, None).items() >= {"format": "table", "low_hz": None}.items()
    assert draw_capture(settings, None, tmp_path) == [tmp_path / "capture.png"]
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        load_interference(settings, BAND)


def test_an_unknown_flag_is_busy_and_absent_rows_are_counted(saved):
    settings = saved(
        table("step,a,b,c", "{t},1,1,1", [0, 1, 2, 5, 6, 7, 8, 9, 10]) + "11,1,,1\n", values="good"
    )
    assert load_interference(settings, BAND).inr[-1] == pytest.approx([0, 1e10, 0])
    assert describe_capture(settings, None).items() >= {"missing": 1, "missing_rows": 2}.items()


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "empty"),
        (bytes(range(256)), {}, "not a text file"),
        ("Dear reader,\nthis is a letter.\n", {}, "nor a table of numbers"),
        (table("", LEVELS) + "-90,-80\n" + LEVELS, {}, "line 11 has 2 cells"),
        (table("", LEVELS) + LEVELS + ",-1\n", {}, "line 11 has 4 cells"),
        (table("", "10:00:0{t}," + LEVELS) + "Total," + LEVELS, {}, "line 11: 'Total' is not a time"),
        (table("", LEVELS), {"values": "busy"}, "holds -90"),
        (table("", LEVELS), {"values": "linear"}, "values=db"),
        (table("", LEVELS), {"busy_db": 10}, "busy_db has no effect"),
        (table("", "0,1,1"), {"values": "good", "offset_db": 0}, "offset_db has no effect"),
    ],
)
def test_refused(saved, text, settings, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        describe_capture(saved(text, **settings), None)


@pytest.mark.parametrize(("name", "message"), [("", "Is a directory"), ("absent.csv", "No such file")])
def test_not_a_file(tmp_path, name, message):
    assert not is_sweep_file(tmp_path / name)
    with pytest.raises(InputError, match=message):
        describe_capture(SpectrumSettings(file=str(tmp_path / name)), None)
