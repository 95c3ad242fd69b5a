"""Flight logs in any format, read into tracks."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from rayjam.config.flights import FlightSettings
from rayjam.errors import InputError
from rayjam.jamming.recordings.flights.cleaning import clean
from rayjam.jamming.recordings.flights.csv import looks_like_log, read_csv
from rayjam.jamming.recordings.flights.gpx import read_gpx
from rayjam.jamming.recordings.flights.table import SAMPLE_LINES, split_table
from rayjam.jamming.recordings.flights.track import Track
from rayjam.jamming.recordings.flights.ulog import read_ulog

HEAD_CHARACTERS = 100_000


def load_tracks(settings: FlightSettings) -> tuple[Track, ...]:
    """Every file's track. A file is read again only when it or the settings change."""
    if not settings.files:
        raise InputError("scenario.flights.files lists no flight logs")
    tracks = tuple(load_track(file, settings) for file in settings.files)
    used = {name.casefold() for track in tracks for name in track.columns.values()}
    for role, column in settings.columns.items():
        if isinstance(column, str) and column.casefold() not in used:
            raise InputError(
                f"scenario.flights.columns.{role}: no column '{column}' in {', '.join(settings.files)}"
            )
    if settings.rate_hz and all("time" in track.columns for track in tracks):
        raise InputError("scenario.flights.rate_hz would have no effect: every log has its own times")
    for quantity, unit in settings.units:
        if unit and not any(unit in track.units.values() for track in tracks):
            raise InputError(
                f"scenario.flights.units.{quantity} would have no effect: the logs state other units"
            )
    return tracks


def load_track(path: str | Path, settings: FlightSettings) -> Track:
    try:
        status = (file := Path(path).expanduser().absolute()).stat()
        return _read(file, (status.st_size, status.st_mtime_ns), settings.model_dump_json(exclude={"files"}))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check scenario.flights.files") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def describe_flight(path: str | Path, settings: FlightSettings) -> dict[str, Any]:
    """How the log was read, as JSON data."""
    track = load_track(path, settings)
    gaps = np.column_stack([track.seconds[track.gaps], np.diff(track.seconds)[track.gaps]])
    return {
        "kind": "flight",
        "format": track.format,
        "columns": dict(track.columns),
        "units": dict(track.units),
        "samples": track.seconds.size,
        "seconds": round(float(track.seconds[-1]), 3),
        "rate_hz": round(1 / track.step_s, 3),
        "origin_lat_lon": list(track.origin) if track.origin else None,
        "extent_m": np.ptp(track.positions, axis=1).round(2).tolist(),
        "ground_m": round(track.ground_m, 2),
        "height_m": np.percentile(track.positions[2], [0, 100]).round(2).tolist(),
        "top_speed_m_s": round(track.top_speed_m_s, 2),
        "dropped_rows": dict(track.dropped),
        "repaired_rows": dict(track.repaired),
        "gaps": len(gaps),
        "gap_seconds": round(float(gaps[:, 1].sum()), 3),
        "longest_gap_s": round(float(gaps[:, 1].max(initial=0)), 3),
    }


def is_flight_log(path: str | Path) -> bool:
    """A quick look at the start of a file. It may still be refused when it is read."""
    file = Path(path).expanduser()
    try:
        head = _text(file, HEAD_CHARACTERS)
        lines = head.splitlines()[:SAMPLE_LINES]
        return _format(file, head) != "csv" or looks_like_log(
            split_table("\n".join(lines[:-1] if len(head) == HEAD_CHARACTERS else lines))
        )
    except (OSError, InputError):
        return False


@lru_cache(maxsize=1024)
def _read(path: Path, version: tuple[int, int], settings_json: str) -> Track:
    settings = FlightSettings.model_validate_json(settings_json)
    match _format(path, _text(path, HEAD_CHARACTERS)):
        case "ulog":
            return clean(read_ulog(path), settings)
        case "gpx":
            return clean(read_gpx(_text(path)), settings)
    return clean(read_csv(_text(path), settings), settings)


def _format(path: Path, head: str) -> str:
    if head.startswith("ULog\x01") or path.suffix.lower() == ".ulg":
        return "ulog"
    return "gpx" if "<gpx" in head or path.suffix.lower() == ".gpx" else "csv"


def _text(path: Path, characters: int = -1) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(characters)
