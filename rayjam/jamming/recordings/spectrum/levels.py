"""Power levels: what the values mean, the noise floor, and what stands in for an unknown value."""

import numpy as np

from rayjam.errors import InputError
from rayjam.jamming.recordings.spectrum.capture import KEY
from rayjam.jamming.recordings.spectrum.time import SPLIT_FIFTHS, stretch

FLAGS = ("good", "busy")
BUSY_INR = 3.0
"""Interference and noise together are then 6 dB over the floor."""
LIMIT_DB, STEPS_PER_DB = 300, 100
QUIETEST_SHARE, LEAST_QUIET_SHARE, MARGIN_DB = 0.02, 0.15, (2.5, 6)
# Unaveraged noise is exponential: its median is this far above its 16th percentile, and below its mean.
EXPONENTIAL_SPREAD_DB, EXPONENTIAL_SKEW_DB = 6.0, 1.6


def from_db(level_db: np.ndarray | float) -> np.ndarray:
    return np.exp(level_db * (np.log(10) / 10))


def levels(values: np.ndarray, meaning: str | None) -> np.ndarray:
    """dB, or for flags 1 where busy. NaN where unknown, which includes markers such as -999."""
    if meaning in FLAGS:
        if (others := values[np.isfinite(values) & (values != 0) & (values != 1)]).size:
            raise InputError(f"{KEY}.values={meaning} is for a table of 0 and 1, but it holds {others[0]:g}")
        values = 1 - values if meaning == "good" else values
    elif meaning == "linear":
        if (negative := values[values < 0]).size:
            raise InputError(f"linear power cannot be {negative[0]:g}; give {KEY}.values=db")
        with np.errstate(divide="ignore", invalid="ignore"):
            values = 10 * np.log10(values)
    return np.where(np.abs(values) < (LIMIT_DB if meaning else np.inf), values, np.nan)


class LevelHistogram:
    """Of all bins in all sweeps."""

    def __init__(self) -> None:
        self._counts = np.zeros(2 * LIMIT_DB * STEPS_PER_DB + 1, np.int64)

    def add(self, levels_db: np.ndarray) -> None:
        steps = np.rint((levels_db[~np.isnan(levels_db)] + LIMIT_DB) * STEPS_PER_DB).astype(np.intp)
        self._counts += np.bincount(steps, minlength=len(self._counts))

    def doubt(self, floor_db: float) -> str | None:
        """A few values far below the rest may be the noise of a busy band, or a recorder's placeholders."""
        count = self._counts.cumsum()
        quiet = (
            count[min(round((floor_db + MARGIN_DB[1] + LIMIT_DB) * STEPS_PER_DB), len(count) - 1)] / count[-1]
        )
        if quiet >= LEAST_QUIET_SHARE:
            return None
        typical_db = np.searchsorted(count, count[-1] / 2) / STEPS_PER_DB - LIMIT_DB
        return (
            f"only {quiet:.0%} of its values lie at the lowest level, {floor_db:g} dB, and their median is "
            f"{typical_db:g} dB; give the noise's level as {KEY}.floor_db, and write invalid readings as nan"
        )

    def floor_db(self) -> float:
        """The mean power of the noise, by forward consecutive excision.

        The noise starts as the quietest values, and takes in every value within a margin of its mean until
        it stops growing. A fixed percentile would lie far below the mean of unaveraged noise, and inside
        the signals of a busy band. The mean is inferred from the median, which weak signals move less.
        """
        level_db = np.arange(len(self._counts)) / STEPS_PER_DB - LIMIT_DB
        count = self._counts.cumsum()
        noise = max(QUIETEST_SHARE * count[-1], min(12, count[-1] / 5))  # a few values show no spread
        while True:
            low_db, median_db = level_db[np.searchsorted(count, [0.16 * noise, 0.5 * noise])]
            spread_db = median_db - low_db
            mean_db = median_db + EXPONENTIAL_SKEW_DB * min(spread_db / EXPONENTIAL_SPREAD_DB, 1) ** 2
            within = count[np.searchsorted(level_db[:-1], mean_db + np.clip(2 * spread_db, *MARGIN_DB))]
            if within <= noise:
                return round(float(mean_db), 2)
            noise = within


def fill_gaps(inr: np.ndarray, at_least: float) -> None:
    """Replace each NaN of (sweeps, channels), from the same channel and split alone.

    It becomes the loudest of the known sweeps before and after it, their mean power, and `at_least`.
    """
    for split in SPLIT_FIFTHS:
        sweeps = stretch(len(inr), split)
        for channel, series in enumerate(inr[sweeps.start : sweeps.stop].T):
            if not (gaps := np.flatnonzero(np.isnan(series))).size:
                continue
            if not (known := np.delete(series, gaps)).size:
                raise InputError(
                    f"channel {channel} has no known value in the {split} stretch (sweeps {sweeps.start} to "
                    f"{sweeps.stop - 1}); move or widen it with scenario.radio.carrier_hz or "
                    "scenario.radio.bandwidth_hz, or remove its column from a table"
                )
            after = gaps - np.arange(len(gaps))
            neighbours = np.maximum(known.take(after - 1, mode="clip"), known.take(after, mode="clip"))
            series[gaps] = np.maximum(neighbours, max(float(known.mean(dtype=float)), at_least))
