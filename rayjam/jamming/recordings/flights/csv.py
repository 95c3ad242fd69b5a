"""Flight logs written as tables."""

import numpy as np

from rayjam.config.flights import FlightSettings, FlightUnits
from rayjam.errors import InputError
from rayjam.jamming.recordings.flights.columns import find_columns, named_in_header
from rayjam.jamming.recordings.flights.table import Table, split_table
from rayjam.jamming.recordings.flights.times import read_times
from rayjam.jamming.recordings.flights.track import RawLog
from rayjam.jamming.recordings.flights.units import SCALES, stated_unit, unit_error

HIGHEST_PLAIN_HEIGHT = 1000  # above this, a height without a unit may well be in millimetres
HIGHEST_START_M = 150  # a GPS height that never comes lower may well be above sea level


def read_csv(text: str, settings: FlightSettings) -> RawLog:
    table = split_table(text)
    found = find_columns(table, settings.columns)
    log = RawLog("csv", geodetic="lat" in found)
    if "time" in found:
        log.seconds, column, log.units["time"] = read_times(table, found.pop("time"), settings.units.time)
        log.columns["time"] = table.name(column)
    values = {}
    for role, (column,) in found.items():
        name, numbers = table.name(column), table.numbers(column)
        if np.isnan(numbers).all():
            if role in ("lat", "lon", "x", "y") or settings.start_height_m is None:
                raise InputError(
                    f"'{name}' holds no numbers; it starts with '{table.cells(column)[0]:.40}'. "
                    f"Choose another column for {role} with scenario.flights.columns"
                )
            continue
        log.columns[role] = name
        quantity, unit, is_assumed = _unit(role, name, numbers, settings.units, log.units)
        values[role], log.units[role] = numbers * SCALES[quantity][unit], unit + ", assumed" * is_assumed
    log.horizontal = np.array([values[role] for role in (("lon", "lat") if log.geodetic else ("x", "y"))])
    log.vertical = -values["down"] if "down" in values else values.get("height", values.get("altitude"))
    log.is_altitude = "altitude" in values
    _check_axes(log, settings)
    return log


def looks_like_log(table: Table) -> bool:
    """Whether the header names positions, or the columns change smoothly as levels and flags do not."""
    if named_in_header(table.header, "position") or "gps" in map(str.casefold, table.header or ()):
        return True
    columns = [numbers[~np.isnan(numbers)] for numbers in map(table.numbers, range(min(table.width, 64)))]
    varying = [numbers for numbers in columns if numbers.size and np.ptp(numbers) > 0]
    degrees = sum(bool(np.ptp(v) < 0.05 and 1 < abs(v[0]) <= 180 and v[0] != round(v[0], 4)) for v in varying)
    smooth = sum(bool(np.abs(np.diff(v)).max() <= np.ptp(v) / 3) for v in varying)
    return degrees == 2 or smooth >= max(2, len(varying) / 2)


def _unit(
    role: str, name: str, numbers: np.ndarray, given: FlightUnits, earlier: dict[str, str]
) -> tuple[str, str, bool]:
    """The column's key in `scenario.flights.units`, its unit, and whether that is only assumed."""
    if role in ("lat", "lon"):
        size, limit = np.nanpercentile(np.abs(numbers), 90), 90 if role == "lat" else 360
        # Plain degrees are another file of the list than the one that degE7 was given for.
        unit = stated_unit(name, "angle", "deg" if given.angle == "degE7" and size <= 360 else given.angle)
        if size * SCALES["angle"][unit or "deg"] <= limit:
            return "angle", unit or "deg", False
        if size <= 360:
            raise InputError(
                f"'{name}' reaches {size:.4f}, beyond 90°. Check lat and lon in scenario.flights.columns"
            )
        raise unit_error("angle", f"'{name}' reaches {size:.0f}, which is not in degrees")
    if role in ("x", "y"):
        unit = stated_unit(name, "xy", given.xy)
        return "xy", unit or "m", unit is None
    unit = stated_unit(name, "height", given.height)
    if unit is None and earlier.get("x") in SCALES["xy"]:
        unit = earlier["x"]
    low, high = np.nanpercentile(numbers, [5, 95])
    size = high - low if role == "altitude" and high < 9000 else max(high, -low)
    if unit is None and size > HIGHEST_PLAIN_HEIGHT:
        raise unit_error("height", f"'{name}' has no unit, and reaches {max(high, -low):.0f}")
    return "height", unit or "m", unit is None


def _check_axes(log: RawLog, settings: FlightSettings) -> None:
    if "assumed" in log.units.get("x", ""):
        spread = np.max(np.nanmax(log.horizontal, axis=1) - np.nanmin(log.horizontal, axis=1))
        if 0 < spread < 0.05 and 5 < np.nanmax(np.abs(log.horizontal)) <= 180:
            raise InputError(
                f"'{log.columns['x']}' and '{log.columns['y']}' look like degrees. Name them as lon and lat "
                "in scenario.flights.columns, or give scenario.flights.units.xy=m"
            )
    if "height" in log.columns and log.vertical is not None:
        low, high = np.nanpercentile(log.vertical, [5, 95])
        column = log.columns["height"].removeprefix("column ")
        column = column if column.isalnum() else f'"{column}"'
        if log.geodetic and np.nanmin(log.vertical) > HIGHEST_START_M and "height" not in settings.columns:
            raise InputError(
                f"'{log.columns['height']}' is never below {np.nanmin(log.vertical):.0f} m. Give "
                f"'scenario.flights.columns.altitude={column}' if it is above sea level, or "
                f"'scenario.flights.columns.height={column}' if it is above the ground"
            )
        if -low > max(2 * high, 5 if log.geodetic else 0.2):  # a barometer drifts by metres
            raise InputError(
                f"'{log.columns['height']}' is mostly negative, to {low:.1f} m. In place of a height, give "
                f"'scenario.flights.columns.down={column}' if it points down, or "
                f"'scenario.flights.columns.altitude={column}' if it points up"
            )
