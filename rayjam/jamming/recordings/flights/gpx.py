"""GPX tracks."""

from collections.abc import Sequence
from typing import Any

import gpxpy
import numpy as np
from gpxpy.gpx import GPXException

from rayjam.errors import InputError
from rayjam.jamming.recordings.flights.times import unix_seconds
from rayjam.jamming.recordings.flights.track import RawLog


def read_gpx(text: str) -> RawLog:
    try:
        gpx = gpxpy.parse(text.lstrip())
    except (GPXException, ValueError) as error:
        raise InputError(f"is not valid GPX: {error}") from None
    points: Sequence[Any] = (
        [point for track in gpx.tracks for segment in track.segments for point in segment.points]
        or [point for route in gpx.routes for point in route.points]
        or gpx.waypoints
    )
    if not points:
        raise InputError("has no GPX track, route or waypoints")
    log = RawLog(
        "gpx", geodetic=True, columns={"lat": "lat", "lon": "lon"}, units={"lat": "deg", "lon": "deg"}
    )
    log.horizontal = np.array([(point.longitude, point.latitude) for point in points], float).T
    log.horizontal[:, [point.type_of_gpx_fix == "none" for point in points]] = np.nan
    if any(point.time for point in points):
        log.seconds = np.array([unix_seconds(point.time) if point.time else np.nan for point in points])
        log.columns["time"], log.units["time"] = "time", "ISO 8601"
    log.vertical, log.is_altitude = np.array([point.elevation for point in points], float), True
    if not np.isnan(log.vertical).all():
        log.columns["altitude"], log.units["altitude"] = "ele", "m"
    return log
