"""Each table here holds the same flight: 3 m east, 4 m north and 2 m up in each of two seconds."""

import numpy as np
import pytest

from rayjam.config.flights import FlightSettings
from rayjam.config.settings import validate
from rayjam.errors import InputError
from rayjam.jamming.recordings.flights import describe_flight, is_flight_log, load_track, load_tracks

# At 45° N, a degree is 111,132 m to the north and 78,847 m to the east.
CELLS = {
    "t": [0, 1, 2],
    "ms": [0, 1000, 2000],
    "us": [1_200_000_000, 1_201_000_000, 1_202_000_000],
    "unix": [1_700_000_000, 1_700_000_001, 1_700_000_002],
    "iso": ["2024-02-01 23:59:59", "2024-02-02 00:00:00", "2024-02-02 00:00:01"],
    "clock": ["2/1/2024 11:59:59 PM", "2/2/2024 12:00:00 AM", "2/2/2024 12:00:01 AM"],
    "x": [0, 3, 6],
    "y": [0, 4, 8],
    "z": [1, 3, 5],
    "ft": [z / 0.3048 for z in (1, 3, 5)],
    "lat": [45 + y / 111_132 for y in (0, 4, 8)],
    "lon": [-70 + x / 78_847 for x in (0, 3, 6)],
}
CELLS |= {f"{name}7": [round(value * 1e7) for value in CELLS[name]] for name in ("lat", "lon")}
XYZ, GEO = "{t},{x},{y},{z}", "{t},{lat},{lon},{z}"


@pytest.fixture
def table(tmp_path):
    def write(header, row, name="log.csv"):
        rows = [row.format(**{key: values[i] for key, values in CELLS.items()}) for i in range(3)]
        (tmp_path / name).write_text("\n".join([header, *rows]), encoding="utf-8")
        return str(tmp_path / name)

    return write


def assert_is_the_flight(track):
    np.testing.assert_allclose(track.seconds, [0, 1, 2], atol=1e-5)
    np.testing.assert_allclose(
        track.positions[:2] - track.positions[:2, :1], [[0, 3, 6], [0, 4, 8]], atol=0.02
    )
    np.testing.assert_allclose(track.positions[2], [1, 3, 5], atol=1e-6)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("t,x,y,z", XYZ),
        ("\ufeffTime (s);X (m);Y (m);Z (m)\r", "{t},0;{x},0;{y},0;{z},0\r"),
        ("Trial 3\nhome,45,70\n\nseconds,east,north,up", XYZ),
        ("t,x,y,z\n,-,-,ft", "{t},{x},{y},{ft}"),
        ("t\tx\ty\tz\tmode", "{t}\t{x}\t{y}\t{z}\tleg 1"),
        ("time,x,y,z\ns,mm,mm,mm", "{t},{x}000,{y}000,{z}000"),
        ("t_ms,x_cm,y_cm,z", '"{t},000",{x}00.0,{y}00.0,{z}00.0'),
        ("# time [s] x [m] y [m] z [m]", "{t}\t{x}  {y} \t{z}"),
        ("# t x y z", "{t}\t{x}\t{y}\t{z}"),
        ("date time x y z", "{iso} {x} {y} {z}"),
        ("# ground truth\n# timestamp tx ty tz qx qy qz qw", "{unix} {x} {y} {z} 0 0 0 1"),
        (
            "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], v_RS_R_x [m s^-1]",
            "{unix}000000000,{x},{y},{z},9",
        ),
        ("%time,field.pose.position.x,field.pose.position.y,field.pose.position.z", "{unix}000,{x},{y},{z}"),
        ("host_time_s,stateEstimate.x,stateEstimate.y,stateEstimate.z,acc.x,gyro.y", XYZ + ",9,9"),
        ("t,x_north,y_east,z_down", "{t},{y},{x},-{z}"),
        ("t,pos_n,pos_e,pos_d", "{t},{y},{x},-{z}"),
        (
            "latitude,longitude,altitude(feet),ascent(feet),max_ascent(feet),time(millisecond),home_latitude",
            "{lat},{lon},700,{ft},9,{ms},1",
        ),
        ("time,pos_ned_x,pos_ned_y,pos_ned_z", "{t},{x},{y},-{z}"),
        ("TimeUS,Lat,Lng,Alt,RelHomeAlt,RelOriginAlt", "{us},{lat},{lon},90,{z},7"),
        ("time,lat (degE7),lon (degE7),height (mm)", "{t},{lat7},{lon7},{z}000"),
        ("time,Longitude (°),Latitude (°),alt_agl_m,home_lat,home_lon", "{clock},{lon},{lat},{z},1,2"),
        (
            "OSD.flyTime,OSD.flyTime [s],OSD.latitude,OSD.longitude,OSD.height [ft],OSD.altitude [ft],"
            "OSD.vpsHeight [ft],HOME.latitude,HOME.longitude,HOME.height [ft]",
            "0m {t}s,{t},{lat},{lon},{ft},700,1,1,2,3",
        ),
        (
            "time(millisecond),datetime(utc),latitude,longitude,height_above_ground_at_drone_location(feet),"
            "height_above_takeoff(feet),altitude_above_seaLevel(feet),sonar(feet), xSpeed(mph),message",
            '{ms},2024-02-01 10:00:00,{lat},{lon},Subscribe,{ft},700,1,0,"Fly low, with care"',
        ),
    ],
)
def test_headers_give_columns_and_units(table, header, row):
    path = table(header, row)
    assert is_flight_log(path)
    assert_is_the_flight(load_track(path, FlightSettings()))


@pytest.mark.parametrize(
    ("header", "row", "named", "fix"),
    [
        (
            "",
            "1,{lon},{lat},{z},{iso}",
            "columns={lon",
            {"columns": {"Longitude": 2, "lat": 3, "z": 4, "t": 5}},
        ),
        ("t,a,b,c", XYZ, "columns={lon", {"columns": {"x": "A", "y": "b", "z": 4}}),
        (
            "t,GPS.Lat,GPS.Lng,height,POS.Lat,POS.Lng",
            GEO + ",1,1",
            "columns",
            {"columns": {"lat": 2, "lon": 3}},
        ),
        ("t,x,y,z", "{t},{lon},{lat},{z}", "columns", {"columns": {"lon": "x", "lat": "y"}}),
        ("t,x,y,z", "{t},{x},{y},-{z}", "columns.down=z", {"columns": {"down": "z"}}),
        ("t,x,y,z", "{t},{x},{y},-{z}", "columns.down=z", {"columns": {"down": 4}}),
        ("timestamp,x,y,z", "{ms},{x},{y},{z}", "units.time", {"units": {"time": "ms"}}),
        ("timestamp,x,y,z", "{us},{x},{y},{z}", "units.time", {"units": {"time": "us"}}),
        ("t,x,y,z", "{t},{x}00,{y}00,{z}00", "units", {"units": {"xy": "cm"}}),
        ("t,lat,lon,relative_alt", GEO + "000", "units.height", {"units": {"height": "mm"}}),
        ("t,x,y,z (pieds)", "{t},{x},{y},{ft}", "units.height", {"units": {"height": "ft"}}),
        ("t,lat,lon,height", "{t},{lat7},{lon7},{z}", "units.angle", {"units": {"angle": "degE7"}}),
        ("x,y,z", "{x},{y},{z}", "rate_hz", {"rate_hz": 1}),
    ],
)
def test_an_ambiguous_table_names_the_setting_that_reads_it(table, header, row, named, fix):
    path = table(header, row)
    with pytest.raises(InputError) as refusal:
        load_track(path, FlightSettings())
    assert str(refusal.value).startswith(path)
    assert f"scenario.flights.{named}" in str(refusal.value)
    assert_is_the_flight(load_track(path, FlightSettings(**fix)))


def test_settings_apply_only_to_the_files_that_need_them(table):
    files = [
        table("", "{lon7},{lat7},{ft},{ms}", "bare.txt"),
        table("time_s,lat,lon,height_m", GEO, "named.csv"),
        table("time_s,x_m,y_m,z_m", XYZ, "local.csv"),
    ]
    columns, units = (
        {"lon": 1, "lat": 2, "height": 3, "time": 4},
        {"time": "ms", "height": "ft", "angle": "degE7"},
    )
    for track in load_tracks(FlightSettings(files=files, columns=columns, units=units)):
        assert_is_the_flight(track)


def test_elapsed_time_takes_its_date_from_another_column(table):
    track = load_track(table("time(ms),datetime(utc),x,y,z", "{ms},{iso},{x},{y},{z}"), FlightSettings())
    assert track.start_s == 1_706_831_999


def test_an_altitude_becomes_height_above_the_lowest_point_or_the_given_start(table):
    path = table("t,lat,lon,altitude_msl,x,y,z", "{t},{lat},{lon},20{z},0,0,9.8")
    described = describe_flight(path, FlightSettings())
    assert (described["ground_m"], described["height_m"]) == (201, [0, 4])
    assert described["units"]["altitude"] == "m, assumed"
    assert_is_the_flight(load_track(path, FlightSettings(start_height_m=1)))


@pytest.mark.parametrize(
    ("header", "row", "settings", "message"),
    [
        ("t,x,y", "{t},{x},{y}", {}, "no heights.*scenario.flights.start_height_m"),
        ("t,x,y,alt", "{t},{x}0,{y}0,30", {}, "level.*scenario.flights.start_height_m"),
        ("t,x,y,height", "{t},{x},{y},Subscribe", {}, "holds no numbers.*'Subscribe'"),
        ("t,lat,lon,height", "{t},{lat},{lon},27{z}", {}, "never below 271 m.*columns.altitude=height"),
        ("t,lat,lon,height", "{t},120.5,45.1,{z}", {}, "beyond 90"),
        ("t,lat,lon,height", "{t},0,0,{z}", {}, "fewer than two rows.*no fix: 3"),
        ("t,x,y,z", "59:0{t}.0,{x},{y},{z}", {}, "no times.*scenario.flights.columns.time"),
        ("t,x,y,z", XYZ, {"columns": {"height": "zz"}}, "no column 'zz'"),
        ("", XYZ, {"columns": {"x": 2, "y": 9}}, "has 4 columns"),
        ("t,drone_id,x,y,z", "{t},a,{x},{y},{z}\n{t},b,{y},{x},{z}", {}, "tells 2 flights apart"),
        ("t,x,y,z", "", {}, "no rows of numbers"),
        ("t\0i\0m\0e\0,\0" * 3, "", {}, "UTF-8"),
    ],
)
def test_refusals(table, header, row, settings, message):
    with pytest.raises(InputError, match=message):
        load_tracks(FlightSettings(files=table(header, row), **settings))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"lat": 2}, "lat and lon, or x and y"),
        ({"lat": 0, "lon": 1}, "count from 1"),
        ({"lat": 2, "lon": 2}, "each column one role"),
        ({"height": 2, "down": 3}, "height, or down"),
        ({"speed": 2}, "unknown role 'speed'"),
    ],
)
def test_bad_columns(columns, message):
    with pytest.raises(InputError, match=message):
        validate(FlightSettings, {"columns": columns})


def test_headerless_logs_are_told_from_levels_and_flags(tmp_path):
    rng, t = np.random.default_rng(0), np.arange(100)
    levels = rng.normal(-90, 1, (100, 4)) + 40 * (t[:, None] // 25 == np.arange(4))
    tables = [
        (True, np.c_[t, 9 * np.sin(t / 9), 9 * np.cos(t / 9), 0 * t + 5]),
        (True, np.c_[t, rng.normal([-78.69612, 35.72731, 0], [1e-6, 1e-6, 0.1], (100, 3))]),
        (False, levels),
        (False, np.c_[t, levels]),
        (False, np.c_[t, rng.normal(-90, 2, (100, 2))]),
        (False, np.c_[t, levels > -70]),
    ]
    for expected, values in tables:
        np.savetxt(tmp_path / "table.txt", values)
        assert is_flight_log(tmp_path / "table.txt") == expected
    assert not is_flight_log(tmp_path)
