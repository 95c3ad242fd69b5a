"""Reads a table's times: numbers, ISO 8601 or times of day."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from rayjam.errors import InputError
from rayjam.jamming.recordings.flights.table import CLOCK, Table
from rayjam.jamming.recordings.flights.units import SCALES, stated_unit, unit_error

DAY_S = 86400
UNIX_TIMES_S = (9e8, 4e9)  # the years 1998 to 2096
# Beyond either of these, a time without a unit is as likely to count milliseconds as seconds.
LONGEST_PLAIN_STEP, LONGEST_PLAIN_LOG = 10, 3 * 3600


class Times(NamedTuple):
    seconds: np.ndarray
    column: int
    unit: str


def read_times(table: Table, candidates: list[int], given_unit: str | None) -> Times:
    """The candidate that resolves the rows best, moved to Unix time if another one gives the date."""
    readings, errors = [], []
    for column in candidates:
        try:
            readings.append(_read_column(table, column, given_unit))
        except InputError as error:
            errors.append(error)
    if not readings:
        raise errors[0]
    readings.sort(key=lambda times: "assumed" in times.unit)
    distinct = [len(_distinct(times.seconds)) for times in readings]
    best = next(
        times for times, count in zip(readings, distinct, strict=True) if count >= 0.9 * max(distinct)
    )
    dated = next(
        (times for times in (best, *readings) if np.nanmedian(times.seconds) > UNIX_TIMES_S[0]), best
    )
    offsets = _distinct(dated.seconds - best.seconds)
    return best._replace(seconds=best.seconds + (np.median(offsets) if offsets.size else 0))


def unix_seconds(moment: datetime) -> float:
    """A time without a zone is taken as UTC, so that the machine's own zone plays no part."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _read_column(table: Table, column: int, given_unit: str | None) -> Times:
    name, cells = table.name(column), table.cells(column)
    if any(CLOCK.search(cell) for cell in cells):
        seconds, unit = np.array([_iso_seconds(cell) for cell in cells]), "ISO 8601"
        if np.isnan(seconds).all():
            # Leaving the date out spares the question of whether the day or the month comes first.
            seconds, unit = np.array([_seconds_of_day(cell) for cell in cells]), "time of day"
            seconds[~np.isnan(seconds)] = np.unwrap(seconds[~np.isnan(seconds)], period=DAY_S)
        return Times(seconds, column, unit)
    values = table.numbers(column)
    if len(_distinct(values)) < 2:
        raise InputError(
            f"'{name}' holds no times that advance, as numbers or with hh:mm:ss; it starts with "
            f"'{cells[0]:.40}'. Choose another column with scenario.flights.columns.time"
        )
    if not stated_unit(name, "time", given_unit) and (unpacked := _packed_clock(values)) is not None:
        return Times(unpacked, column, "hhmmss, assumed")
    unit = stated_unit(name, "time", given_unit) or _evident_unit(name, _distinct(values)) + ", assumed"
    return Times(values * SCALES["time"][unit.partition(",")[0]], column, unit)


def _packed_clock(values: np.ndarray) -> np.ndarray | None:
    """NMEA's hhmmss.ss in seconds, if the values skip from 59 to the next hundred as only those do."""
    known = ~np.isnan(values)
    hours, minutes, seconds = values[known] // 10_000, values[known] // 100 % 100, values[known] % 100
    rolls_over = np.any((np.diff(seconds) < 0) & (seconds[:-1] >= 50) & (seconds[1:] < 10))
    if not rolls_over or hours.min() < 0 or hours.max() > 23 or max(minutes.max(), seconds.max()) >= 60:
        return None
    unpacked = values.copy()
    unpacked[known] = np.unwrap(3600 * hours + 60 * minutes + seconds, period=DAY_S)
    return unpacked


def _evident_unit(name: str, values: np.ndarray) -> str:
    middle, step = np.median(values), np.median(np.diff(values))
    for unit in ("s", "ms", "us", "ns"):
        scale = SCALES["time"][unit]
        if UNIX_TIMES_S[0] < middle * scale < UNIX_TIMES_S[1] and step * scale <= 60:
            return unit
    if step < LONGEST_PLAIN_STEP and step * len(values) < LONGEST_PLAIN_LOG:
        return "s"
    raise unit_error("time", f"'{name}' has no unit, and advances by {step:g} a row")


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.unique(values[~np.isnan(values)])


def _iso_seconds(cell: str) -> float:
    try:
        return unix_seconds(datetime.fromisoformat(cell))
    except ValueError:
        return np.nan


def _seconds_of_day(cell: str) -> float:
    if not (match := CLOCK.search(cell)):
        return np.nan
    hours, minutes, seconds, half = match.groups()
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    return 3600 * hour + 60 * int(minutes) + float(seconds.replace(",", "."))
