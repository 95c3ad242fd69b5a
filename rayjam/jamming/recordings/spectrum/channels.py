"""From a capture's bins to the scenario's channels."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from rayjam.errors import InputError
from rayjam.jamming.recordings.spectrum.capture import KEY, Capture

MIN_COVERAGE = 0.499


class Band(NamedTuple):
    """The scenario's band: carrier_hz ± channels × bandwidth_hz / 2."""

    channels: int
    bandwidth_hz: float
    """Of one channel."""
    carrier_hz: float
    noise_floor_dbm: float
    """The receiver's, in one channel."""
    slot_s: float

    @property
    def edges_hz(self) -> np.ndarray:
        """(channels + 1,)"""
        return self.carrier_hz + self.bandwidth_hz * (np.arange(self.channels + 1) - self.channels / 2)


def overlaps(bins: np.ndarray, edges: np.ndarray) -> csr_array:
    """(channels, bins): the width that each bin (2, bins) shares with each channel between `edges`."""
    first = np.maximum(np.searchsorted(edges, bins[0], "right") - 1, 0)
    counts = np.maximum(np.minimum(np.searchsorted(edges, bins[1]), len(edges) - 1) - first, 0)
    index = np.repeat(np.arange(bins.shape[1]), counts)
    channel = first[index] + np.arange(len(index)) - (counts.cumsum() - counts)[index]
    shared = np.minimum(bins[1, index], edges[channel + 1]) - np.maximum(bins[0, index], edges[channel])
    # A sliver from rounding must not stand in for a channel whose own bins are missing.
    shared[shared < 1e-6 * (edges[1] - edges[0]) * (counts[index] > 1)] = 0
    return csr_array((shared, (channel, index)), (len(edges) - 1, bins.shape[1]))


def channel_weights(capture: Capture, band: Band) -> csr_array:
    """(channels, bins). Refuses a capture that misses the band."""
    if capture.edges_hz is None:
        if capture.bins != band.channels:
            raise InputError(
                f"the table has {capture.bins} channel columns, and the scenario {band.channels} channels; "
                f"give scenario.channels={capture.bins}, or {KEY}.skip_columns if leading columns were "
                "misread, or head the columns with frequencies such as 2405MHz"
            )
        return overlaps(np.arange(band.channels) + np.array([[0.0], [1.0]]), np.arange(band.channels + 1))
    # Segments may overlap, and each hertz counts once towards coverage.
    low, high = capture.edges_hz[:, capture.edges_hz[0].argsort()]
    high = np.maximum.accumulate(high)
    low[1:] = np.maximum(low[1:], high[:-1])
    coverage = overlaps(np.stack([low, high]), band.edges_hz).sum(axis=1) / band.bandwidth_hz
    if missed := int(np.sum(coverage < MIN_COVERAGE)):
        raise InputError(_missed_band(low, high, band, missed))
    return overlaps(capture.edges_hz, band.edges_hz)


def channel_means(power: np.ndarray, weights: csr_array) -> np.ndarray:
    """(sweeps, channels): the weighted mean of the known bins' linear power; NaN where none is known."""
    known = ~np.isnan(power)
    with np.errstate(invalid="ignore"):
        if known.all():
            return (weights @ power.T).T / weights.sum(axis=1)
        return ((weights @ np.where(known, power, 0).T) / (weights @ known.T)).T


def _missed_band(low: np.ndarray, high: np.ndarray, band: Band, missed: int) -> str:
    breaks = np.flatnonzero(low[1:] - high[:-1] > band.bandwidth_hz / 2)
    starts, ends = low[np.append(0, breaks + 1)], high[np.append(breaks, -1)]
    ranges = [_megahertz(*pair) for pair in zip(starts[:4], ends[:4], strict=True)]
    widest = np.argmax(ends - starts)
    width = ends[widest] - starts[widest]
    advice = f"scenario.radio.carrier_hz={starts[widest] + width / 2:.0f}"
    if band.channels * band.bandwidth_hz > width:
        advice += f" with scenario.radio.bandwidth_hz={width // band.channels:.0f}"
        if (channels := int(width // band.bandwidth_hz)) >= 2:
            advice += f" or scenario.channels={channels}"
    covered = ", ".join(ranges) + " and more" * (len(starts) > 4)
    return (
        f"the capture covers {covered}, and misses {missed} of the {band.channels} channels in the "
        f"scenario's {_megahertz(*band.edges_hz[[0, -1]])}; give {advice}"
    )


def _megahertz(low_hz: float, high_hz: float) -> str:
    return f"{low_hz / 1e6:.7g}-{high_hz / 1e6:.7g} MHz"
