"""A capture's timestamps, its sweep period, and its division into training, validation and test."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SPLIT_FIFTHS = {"train": (0, 3), "validation": (3, 4), "test": (4, 5)}
MIN_SWEEPS = 10
DAY_S = 86_400
TIME_OF_DAY = r"(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?P<half>[AP]M)?(?:[^.:\d]|$)"


def stretch(sweeps: int, split: str) -> range:
    first, last = SPLIT_FIFTHS[split]
    return range(sweeps * first // 5, sweeps * last // 5)


def clock_seconds(*columns: pa.Array) -> np.ndarray:
    """The seconds in a column of timestamps, or in one of dates and one of times. NaN where unreadable.

    Dates other than ISO 8601 are ambiguous, so then only the time of day is read.
    """
    stamps = pc.binary_join_element_wise(*columns, " ")
    try:
        return stamps.cast(pa.timestamp("ns")).cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e9
    except pa.ArrowInvalid:
        *fields, half = pc.extract_regex(pc.ascii_upper(stamps), TIME_OF_DAY).flatten()
    hours, minutes, seconds = (
        pc.ascii_lpad(field, 1, "0").cast(pa.float64()).to_numpy(zero_copy_only=False) for field in fields
    )
    halves = half.to_numpy(zero_copy_only=False)
    hours = np.select([halves == "AM", halves == "PM"], [hours % 12, hours % 12 + 12], hours)
    return hours * 3600 + minutes * 60 + seconds


class Timing(NamedTuple):
    period: float | None = None
    """The mean time from one sweep to the next, pauses apart. None if time never advances."""
    median_step: float | None = None
    """Between timestamps that differ."""
    pauses: int = 0
    paused: float = 0
    """The time that the pauses add."""
    steps_back: int = 0


def timing(times: np.ndarray, rounding: float) -> Timing:
    """From the time of each sweep. Whole-numbered times may be off by `rounding`."""
    steps = np.diff(times)
    if not np.any(times >= DAY_S):
        steps[steps < -DAY_S / 2] += DAY_S  # times of day pass midnight
    steps_back = int(np.sum(steps < 0))
    # Several sweeps may share a timestamp, so count the sweeps from each tick of the clock to the next.
    ticks = np.flatnonzero(steps != 0)
    spans, sweeps = steps[ticks], np.diff(ticks, prepend=-1)
    if not np.any(spans > 0):
        return Timing(steps_back=steps_back)
    usual, long = np.quantile(spans[spans > 0], [0.5, 0.9], method="lower")
    is_pause = spans > min(2.5 * usual, 1.5 * long) + (0 if np.any(times % 1 > 0) else rounding)
    counted = (spans > 0) & ~is_pause
    if sweeps.max() > 1 and counted[1:].any():
        counted[0] = False  # the capture began between two ticks
    period = float(spans[counted].sum() / sweeps[counted].sum())
    paused = float(np.sum((spans - period * sweeps)[is_pause]))
    return Timing(period, float(usual), int(is_pause.sum()), paused, steps_back)
