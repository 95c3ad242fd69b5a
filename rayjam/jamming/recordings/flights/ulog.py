"""PX4 ULog files: the estimator's local position, or the GPS where the estimator has none."""

import contextlib
import io
from pathlib import Path

import numpy as np
import pymap3d
from pyulog import ULog

from rayjam.errors import InputError
from rayjam.jamming.recordings.flights.track import RawLog

LOCAL, GPS = "vehicle_local_position", ("vehicle_gps_position", "sensor_gps")
FIX_3D = 3
DEEPEST_DRIFT_M = 5

Topic = dict[str, np.ndarray]


def read_ulog(path: Path) -> RawLog:
    try:
        # pyulog prints its warnings, which would spoil a command's JSON.
        with path.open("rb") as file, contextlib.redirect_stdout(io.StringIO()):
            datasets = ULog(file, [LOCAL, *GPS]).data_list
        return _read_topics({dataset.name: dataset.data for dataset in reversed(datasets)})
    except InputError:
        raise
    except Exception as error:  # what pyulog raises depends on its version and on the damage
        raise InputError(f"is not a readable ULog file: {error}") from None


def _read_topics(topics: dict[str, Topic]) -> RawLog:
    local, gps = topics.get(LOCAL), next((name for name in GPS if name in topics), None)
    if local and local["xy_valid"].any():
        log = _local_position(local)
    elif gps:
        log = _gps_position(gps, topics[gps])
    else:
        raise InputError(f"has no valid position in {LOCAL}, {' or '.join(GPS)}")
    assert log.seconds is not None
    if local and (valid := local["z_valid"] > 0).any():
        log.vertical = np.interp(log.seconds, local["timestamp"][valid] / 1e6, -local["z"][valid])
        # The estimator's origin is the take-off point, unless the drone is found well below it.
        log.is_altitude = bool(log.vertical.min() < -DEEPEST_DRIFT_M)
        log.columns.pop("altitude", None)
        log.units.pop("altitude", None)
        log.columns["down"], log.units["down"] = f"{LOCAL}.z", "m"
    if gps and (dated := topics[gps]["time_utc_usec"] > 0).any():
        boot_s = topics[gps]["time_utc_usec"][dated] / 1e6 - topics[gps]["timestamp"][dated] / 1e6
        log.seconds = log.seconds + np.median(boot_s)
    return log


def _local_position(local: Topic) -> RawLog:
    """PX4's x points north and its y east."""
    log = RawLog("ulog", geodetic=bool(local["xy_global"].any()), seconds=local["timestamp"] / 1e6)
    log.columns = {"time": f"{LOCAL}.timestamp", "x": f"{LOCAL}.y", "y": f"{LOCAL}.x"}
    log.units = {"time": "us", "x": "m", "y": "m"}
    log.horizontal = np.where(local["xy_valid"], np.array([local["y"], local["x"]], float), np.nan)
    if log.geodetic:
        # Each sample has its own origin, which the estimator may move in flight.
        east, north = np.where(local["xy_global"], log.horizontal, np.nan)
        lat, lon, _ = pymap3d.enu2geodetic(east, north, 0 * east, local["ref_lat"], local["ref_lon"], 0)
        log.horizontal = np.array([lon, lat])
    return log


def _gps_position(name: str, gps: Topic) -> RawLog:
    log = RawLog("ulog", geodetic=True, seconds=gps["timestamp"] / 1e6, is_altitude=True)
    if "latitude_deg" in gps:  # since PX4 1.15
        fields, units, scales = (
            ("longitude_deg", "latitude_deg", "altitude_msl_m"),
            ("deg", "deg", "m"),
            (1.0, 1.0, 1.0),
        )
    else:
        fields, units, scales = ("lon", "lat", "alt"), ("degE7", "degE7", "mm"), (1e-7, 1e-7, 1e-3)
    roles = ("time", "lon", "lat", "altitude")
    log.columns = {role: f"{name}.{field}" for role, field in zip(roles, ("timestamp", *fields), strict=True)}
    log.units = dict(zip(roles, ("us", *units), strict=True))
    values = np.array([gps[field] * scale for field, scale in zip(fields, scales, strict=True)])
    values[:, gps["fix_type"] < FIX_3D] = np.nan
    log.horizontal, log.vertical = values[:2], values[2]
    return log
