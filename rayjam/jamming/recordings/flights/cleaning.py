"""Turns a log's rows into a track: drops those that are no real position, and finds the ground."""

import numpy as np
import pymap3d

from rayjam.config.flights import FlightSettings
from rayjam.errors import InputError
from rayjam.jamming.recordings.flights.track import RawLog, Track

LONGEST_GAP_S = 600  # a longer one separates two flights, or a row whose clock was not yet set
LONGEST_LOG_S = 48 * 3600
SHORTEST_FIX_INTERVAL_S = 0.25  # logs repeat a fix until the next, which then arrives in one short step
MOST_JUMPS = 0.2  # of the rows


def clean(log: RawLog, settings: FlightSettings) -> Track:
    seconds = _seconds(log, settings)
    has_fix = np.isfinite(log.horizontal).all(axis=0)
    if log.geodetic:
        lon, lat = np.abs(log.horizontal)
        has_fix &= (lat <= 90) & (lon <= 360) & (lat + lon > 1e-4)
    rows = np.flatnonzero(has_fix & np.isfinite(seconds))
    dropped = {"no_fix": int((~has_fix).sum()), "no_time": int(has_fix.sum() - rows.size)}
    _require_two(rows, dropped)
    xy = _metres(log, rows)
    repaired = {"out_of_order": int((np.diff(seconds[rows]) < 0).sum())}

    def keep(cause: str, kept: np.ndarray) -> np.ndarray:
        dropped[cause] = rows.size - kept.size
        _require_two(kept, dropped)
        return rows[kept]

    rows = keep("repeated_time", _in_time_order(seconds[rows], xy[:, rows]))
    rows = keep("beyond_long_gap", _longest_flight(seconds[rows]))
    vertical = np.full(seconds.size, np.nan) if log.vertical is None else log.vertical
    known = rows[np.isfinite(vertical[rows])]
    repaired["missing_height"] = rows.size - known.size if known.size else 0
    up = np.interp(seconds, seconds[known], vertical[known]) if known.size else np.zeros(seconds.size)
    points = np.array([*xy, up])
    reachable = _without_jumps(seconds[rows], points[:, rows], settings.max_speed_m_s)
    if reachable.size < (1 - MOST_JUMPS) * rows.size:
        speeds = _steps(points[:, rows]) / np.diff(seconds[rows])
        raise _too_fast(log, np.median(speeds[speeds > settings.max_speed_m_s]), settings)
    rows = keep("jump", reachable)

    positions, origin = points[:, rows], None
    if log.geodetic:
        positions[:2] -= points[:2, rows[:1]]
        origin = float(log.horizontal[1, rows[0]]), float(log.horizontal[0, rows[0]])
    ground_m = _ground(positions, bool(known.size), log.is_altitude, settings.start_height_m)
    repaired["below_ground"] = int((positions[2] < ground_m).sum())
    positions[2] = np.maximum(positions[2] - ground_m, 0)
    start_s = float(seconds[rows[0]])
    track = Track(
        log.format,
        log.columns,
        log.units,
        start_s,
        seconds[rows] - start_s,
        positions,
        origin,
        ground_m,
        dropped,
        repaired,
    )
    if track.top_speed_m_s > settings.max_speed_m_s:
        raise _too_fast(log, track.top_speed_m_s, settings)
    return track


def _seconds(log: RawLog, settings: FlightSettings) -> np.ndarray:
    if log.seconds is not None:
        return log.seconds
    if settings.rate_hz is None:
        column = ", or their column as scenario.flights.columns.time" * (log.format == "csv")
        raise InputError(f"has no times. Give its samples a second as scenario.flights.rate_hz{column}")
    return np.arange(log.horizontal.shape[1]) / settings.rate_hz


def _require_two(rows: np.ndarray, dropped: dict[str, int]) -> None:
    if rows.size < 2:
        causes = "".join(f"; {cause.replace('_', ' ')}: {count}" for cause, count in dropped.items() if count)
        raise InputError(f"has fewer than two rows with a position and a time of their own{causes}")


def _metres(log: RawLog, rows: np.ndarray) -> np.ndarray:
    """East and north, on the plane that touches the Earth at a fix in the midst of the others."""
    if not log.geodetic:
        return log.horizontal
    lon, lat = log.horizontal[:, rows]
    middle = np.argsort(lat)[rows.size // 2]
    xy = np.full_like(log.horizontal, np.nan)
    xy[:, rows] = pymap3d.geodetic2enu(lat, lon, 0 * lat, lat[middle], lon[middle], 0)[:2]
    return xy


def _steps(points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(points), axis=0)


def _in_time_order(seconds: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """The first row of each time. Sorting that lengthens the path a lot has shuffled two flights together."""
    if _steps(xy[:, np.argsort(seconds, kind="stable")]).sum() > 3 * _steps(xy).sum():
        raise InputError(
            "its time starts again, as if it held several flights. Save each in a file of its own, "
            "or choose another column with scenario.flights.columns.time"
        )
    return np.unique(seconds, return_index=True)[1]


def _longest_flight(seconds: np.ndarray) -> np.ndarray:
    steps = np.diff(seconds)
    rows = max(np.split(np.arange(seconds.size), np.flatnonzero(steps > LONGEST_GAP_S) + 1), key=len)
    if np.median(steps) > LONGEST_GAP_S or np.ptp(seconds[rows]) > LONGEST_LOG_S:
        raise InputError(
            f"lasts {np.ptp(seconds) / 3600:.1f} hours, at {np.median(steps):g} s a row. "
            "Check scenario.flights.units.time and scenario.flights.columns.time"
        )
    return rows


def _without_jumps(seconds: np.ndarray, points: np.ndarray, max_speed: float) -> np.ndarray:
    """The longest run of rows without a jump, and the runs on both sides that can be reached from it."""

    def too_far(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        allowed = max_speed * np.maximum(np.abs(seconds[a] - seconds[b]), SHORTEST_FIX_INTERVAL_S)
        return np.linalg.norm(points[:, a] - points[:, b], axis=0) > allowed

    rows = np.arange(seconds.size)
    runs = np.split(rows, np.flatnonzero(too_far(rows[:-1], rows[1:])) + 1)
    longest = max(range(len(runs)), key=lambda index: runs[index].size)
    kept = [runs[longest]]
    for side in (runs[longest:], [run[::-1] for run in runs[longest::-1]]):
        edge = side[0][-1]
        for run in side[1:]:
            if not too_far(edge, run[0]):
                kept.append(run)
                edge = run[-1]
    return np.sort(np.concatenate(kept))


def _too_fast(log: RawLog, speed: float, settings: FlightSettings) -> InputError:
    units = ", ".join(f"{role} in {unit}" for role, unit in log.units.items())
    check = (
        "Check scenario.flights.units and scenario.flights.columns, or raise"
        if log.format == "csv"
        else "Raise"
    )
    return InputError(
        f"moves at {speed:.0f} m/s when read with {units}. "
        f"{check} scenario.flights.max_speed_m_s from {settings.max_speed_m_s:g}"
    )


def _ground(positions: np.ndarray, has_heights: bool, is_altitude: bool, start_height: float | None) -> float:
    """The ground's level on the log's own vertical axis."""
    up = positions[2]
    if has_heights and not is_altitude:
        return 0.0
    if start_height is not None:
        return float(up[0] - start_height)
    advice = "Give its first height above the ground as scenario.flights.start_height_m"
    if not has_heights:
        raise InputError(f"has no heights. {advice}, or a table's column as scenario.flights.columns.height")
    if np.ptp(up) < 2 < abs(up[0]) and np.ptp(positions[:2], axis=1).max() > 20:
        raise InputError(f"flies level at an altitude of {up[0]:.0f} m, so the ground's is unknown. {advice}")
    return float(up.min())
