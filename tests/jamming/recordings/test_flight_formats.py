import os
import struct
from pathlib import Path

import numpy as np
import pytest

from rayjam.config.flights import FlightSettings
from rayjam.errors import InputError
from rayjam.jamming.recordings.flights import describe_flight, is_flight_log, load_track

DEFAULTS = FlightSettings()
TIMESTAMPS = {"uint64_t timestamp": [5_000_000, 6_000_000, 7_000_000]}
LOCAL = TIMESTAMPS | {
    "float x": [0, 4, 8],
    "float y": [0, 3, 6],
    "float z": [-1, -3, -5],
    "bool xy_valid": [1, 1, 1],
    "bool z_valid": [1, 1, 1],
    "bool xy_global": [0, 0, 0],
}
REFERENCED = LOCAL | {"bool xy_global": [1, 1, 1], "double ref_lat": [45] * 3, "double ref_lon": [7] * 3}
FIXES = TIMESTAMPS | {"uint8_t fix_type": [3] * 3, "uint64_t time_utc_usec": [0, 0, 1_700_000_002_000_000]}
OLD_GPS = FIXES | {
    "int32_t lat": [450_000_000, 450_000_360, 450_000_720],
    "int32_t lon": [70_000_000, 70_000_380, 70_000_761],
    "int32_t alt": [201_000, 203_000, 205_000],
}
NEW_GPS = FIXES | {
    "double latitude_deg": [45, 45.000036, 45.000072],
    "double longitude_deg": [7, 7.000038, 7.0000761],
    "double altitude_msl_m": [201, 203, 205],
}
CODES = {"uint64_t": "Q", "int32_t": "i", "uint8_t": "B", "bool": "B", "float": "f", "double": "d"}


def write_ulog(path, topics):
    messages = [(b"F", f"{name}:{';'.join(fields)};".encode()) for name, fields in topics.items()]
    for number, (name, fields) in enumerate(topics.items()):
        layout = "<H" + "".join(CODES[field.split()[0]] for field in fields)
        messages.append((b"A", struct.pack("<BH", 0, number) + name.encode()))
        messages += [(b"D", struct.pack(layout, number, *row)) for row in zip(*fields.values(), strict=True)]
    body = b"".join(struct.pack("<H", len(data)) + kind + data for kind, data in messages)
    path.write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + body)
    return path


def write_gpx(path, inside):
    points = [
        f'<trkpt lat="{45 + 4 * i / 111_132}" lon="{7 + 3 * i / 78_847}">{inside.format(i=i)}</trkpt>'
        for i in range(3)
    ]
    segments = f"<trkseg>{points[0]}</trkseg><trkseg>{points[1]}{points[2]}</trkseg>"
    path.write_text(
        f'<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1"><trk>{segments}</trk></gpx>'
    )
    return path


def assert_flies_north_east(track, heights):
    np.testing.assert_allclose(track.seconds, [0, 1, 2])
    np.testing.assert_allclose(np.diff(track.positions[:2]), [[3, 3], [4, 4]], atol=0.02)
    np.testing.assert_allclose(track.positions[2], heights, atol=1e-6)


@pytest.mark.parametrize(
    ("topics", "heights", "start_s"),
    [
        ({"vehicle_local_position": LOCAL}, [1, 3, 5], 5),
        ({"vehicle_local_position": REFERENCED}, [1, 3, 5], 5),
        ({"vehicle_local_position": LOCAL | {"float z": [20, 18, 16]}}, [0, 2, 4], 5),
        (
            {"vehicle_local_position": LOCAL | {"bool xy_valid": [0] * 3}, "sensor_gps": NEW_GPS},
            [1, 3, 5],
            1.7e9,
        ),
        ({"vehicle_gps_position": OLD_GPS}, [0, 2, 4], 1.7e9),
        ({"vehicle_gps_position": NEW_GPS}, [0, 2, 4], 1.7e9),
    ],
)
def test_ulog(tmp_path, topics, heights, start_s):
    path = write_ulog(tmp_path / "log.bin", topics)
    assert is_flight_log(path)
    assert_flies_north_east(track := load_track(path, DEFAULTS), heights)
    assert track.start_s == start_s


def test_ulog_without_a_position_is_refused(tmp_path):
    path = write_ulog(tmp_path / "log.ulg", {"vehicle_local_position": LOCAL | {"bool xy_valid": [0] * 3}})
    with pytest.raises(InputError, match="no valid position"):
        load_track(path, DEFAULTS)


def test_gpx(tmp_path):
    path = write_gpx(tmp_path / "log.xml", "<ele>20{i}</ele><time>2024-02-01T10:00:0{i}Z</time>")
    assert is_flight_log(path)
    assert_flies_north_east(load_track(path, DEFAULTS), [0, 1, 2])


def test_gpx_without_times_or_elevations_needs_settings(tmp_path):
    path = write_gpx(tmp_path / "log.gpx", "")
    with pytest.raises(InputError, match=r"scenario\.flights\.rate_hz"):
        load_track(path, DEFAULTS)
    with pytest.raises(InputError, match=r"scenario\.flights\.start_height_m"):
        load_track(path, FlightSettings(rate_hz=1))
    assert_flies_north_east(load_track(path, FlightSettings(rate_hz=1, start_height_m=30)), [30] * 3)


@pytest.mark.parametrize(("name", "message"), [("a.gpx", "not valid GPX"), ("a.ulg", "not a readable ULog")])
def test_damaged_files(tmp_path, name, message):
    (tmp_path / name).write_text("<gpx><trk>")
    with pytest.raises(InputError, match=message):
        load_track(tmp_path / name, DEFAULTS)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "seconds", "rate_hz", "extent_m"),
    [
        ("aerpaw-a.txt", 1662, 1, [274, 216, 25.2]),
        ("aerpaw-b.txt", 1657, 1, [270, 216, 25.7]),
        ("dji-airdata.csv", 357, 10, [3.6, 11.3, 6.3]),
        ("px4.ulg", 6.2, 5, [0.62, 1.84, 1.05]),
    ],
)
def test_real_logs(name, seconds, rate_hz, extent_m):
    path = Path(os.environ["RAYJAM_TEST_FIELD"], "flights", name)
    assert is_flight_log(path)
    described = describe_flight(path, FlightSettings(columns={"lon": 2, "lat": 3, "height": 4, "time": 7}))
    measured = [described["seconds"], described["rate_hz"], *described["extent_m"]]
    assert measured == pytest.approx([seconds, rate_hz, *extent_m], rel=0.01)
    assert described["gaps"] == sum(described["dropped_rows"].values()) == 0


@pytest.mark.real_data
def test_real_spectrum_captures_are_not_flights():
    captures = list(Path(os.environ["RAYJAM_TEST_FIELD"], "spectrum").iterdir())
    assert captures
    assert not any(map(is_flight_log, captures))
