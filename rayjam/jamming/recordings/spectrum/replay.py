"""One pass over a capture, which gives its description and, for a band, its interference."""

from pathlib import Path
from typing import Any

import numpy as np

from rayjam.config.spectrum import SpectrumSettings
from rayjam.errors import InputError
from rayjam.jamming.recordings.spectrum.capture import KEY, Capture
from rayjam.jamming.recordings.spectrum.channels import Band, channel_means, channel_weights
from rayjam.jamming.recordings.spectrum.levels import (
    BUSY_INR,
    FLAGS,
    LevelHistogram,
    fill_gaps,
    from_db,
    levels,
)
from rayjam.jamming.recordings.spectrum.sweeps import SweepFile, first_sweep_line
from rayjam.jamming.recordings.spectrum.table import Table
from rayjam.jamming.recordings.spectrum.text import TextFile
from rayjam.jamming.recordings.spectrum.time import MIN_SWEEPS, SPLIT_FIFTHS, stretch, timing

DEFAULT_BUSY_DB = 100
MAX_INR = 1e20
"""Leaves room for sums and products in single precision."""


def open_capture(path: Path, settings: SpectrumSettings) -> Capture:
    text = TextFile(path)
    first_line = first_sweep_line(text)
    capture = SweepFile(text, first_line) if first_line else Table(text, settings.skip_columns)
    has_flags, is_table = settings.values in FLAGS, not first_line
    for key, applies, subject in (
        ("skip_columns", is_table, "tables"),
        ("values", is_table or not has_flags, "tables, when it is good or busy"),
        ("busy_db", has_flags or (capture.doubt and not settings.values), "tables of 0 and 1"),
        ("floor_db", not has_flags, "power levels"),
        ("offset_db", not has_flags, "power levels"),
    ):
        if getattr(settings, key) is not None and not applies:
            raise InputError(
                f"{KEY}.{key} has no effect on this file, as it is for {subject}; set it to null"
            )
    return capture


def read_capture(
    path: Path, settings: SpectrumSettings, band: Band | None
) -> tuple[dict[str, Any], np.ndarray]:
    """The description, and (sweeps, channels) interference-to-noise ratios; empty without a band."""
    capture = open_capture(path, settings)
    meaning = settings.values or (None if capture.doubt else "db")
    if band and not meaning:
        raise InputError(str(capture.doubt))
    weights = channel_weights(capture, band) if band else None
    is_power, histogram = meaning in ("db", "linear"), LevelHistogram()
    # A bytearray grows in place, where joining blocks would hold the result twice.
    times, channels, sweeps, missing = bytearray(), bytearray(), 0, 0
    for block_times, values in capture.blocks():
        block = levels(values, meaning)
        times += block_times.tobytes()
        sweeps, missing = sweeps + len(block), missing + int(np.isnan(block).sum())
        if is_power:
            histogram.add(block)
        if weights is not None:
            channels += channel_means(from_db(block) if is_power else block, weights).astype("f4").tobytes()
    floor_db, doubt = settings.floor_db, None if meaning else capture.doubt
    if floor_db is None and is_power and missing < sweeps * capture.bins:
        floor_db = histogram.floor_db()
        doubt = histogram.doubt(floor_db) if settings.offset_db is None else None
    if band and doubt:
        raise InputError(doubt)
    edges = capture.edges_hz
    report = {
        "kind": "spectrum",
        "format": capture.format,
        "sweeps": sweeps,
        "bins": capture.bins,
        "low_hz": None if edges is None else round(float(edges.min()), 3),
        "high_hz": None if edges is None else round(float(edges.max()), 3),
        "bin_hz": None if edges is None else round(float(np.median(edges[1] - edges[0])), 3),
        "values": meaning,
        "ambiguous": doubt,
        "floor_db": floor_db,
        "missing": missing,
        "incomplete_last_sweep": capture.incomplete_last_sweep,
    } | _describe_time(capture, np.frombuffer(times))
    inr = np.frombuffer(channels, np.float32).reshape(-1, band.channels if band else 1)
    return (report | _replay(inr, report, capture, settings, band) if band else report), inr


def _describe_time(capture: Capture, times: np.ndarray) -> dict[str, Any]:
    in_seconds = capture.clock == "seconds"
    period, median_step, pauses, paused, steps_back = timing(times, rounding=1 if in_seconds else 0)
    return {
        "missing_rows": capture.missing_rows + (round(paused / period) if period and not in_seconds else 0),
        "clock": capture.clock,
        "sweep_period_s": period if in_seconds else None,
        "median_time_step_s": median_step if in_seconds else None,
        "pauses": pauses,
        "paused_s": round(paused, 3) if in_seconds else None,
        "clock_steps_back": steps_back,
    }


def _replay(
    power: np.ndarray, report: dict[str, Any], capture: Capture, settings: SpectrumSettings, band: Band
) -> dict[str, Any]:
    """Turn each channel's mean power into its interference-to-noise ratio, in place, and describe that."""
    if len(power) < MIN_SWEEPS:
        raise InputError(
            f"too short to split into training, validation and test: that takes {MIN_SWEEPS} complete "
            f"sweeps or rows, and it has {len(power)}"
        )
    if report["missing"] == len(power) * capture.bins:
        raise InputError("every value is missing")
    if settings.values in FLAGS:
        gap_inr = float(from_db(DEFAULT_BUSY_DB if settings.busy_db is None else settings.busy_db))
        power *= gap_inr
    else:
        gap_inr, floor_db = BUSY_INR, report["floor_db"]
        if settings.offset_db is not None:
            bins_per_channel = band.bandwidth_hz / (report["bin_hz"] or band.bandwidth_hz)
            floor_db = band.noise_floor_dbm - settings.offset_db - 10 * np.log10(bins_per_channel)
        floor = np.float32(from_db(np.clip(floor_db, -300, 300)))
        np.clip(power, floor, min(float(floor) * MAX_INR, 1e38), out=power)
        power -= floor
        power /= floor
    unknown = np.array([np.isnan(series).sum() for series in power.T])
    busy = np.array([np.sum(series >= min(BUSY_INR, gap_inr)) for series in power.T])
    fill_gaps(power, gap_inr)
    stretches = {split: stretch(len(power), split) for split in SPLIT_FIFTHS}
    return {
        "channels": band.channels,
        "busy_share": (busy / (len(power) - unknown)).round(4).tolist(),
        "filled": int(unknown.sum()),
        "slots_per_sweep": settings.slots_per_sweep or _real_time_slots(report, band),
        "stretches": {split: [sweeps.start, sweeps.stop] for split, sweeps in stretches.items()},
    }


def _real_time_slots(report: dict[str, Any], band: Band) -> float:
    if report["clock"] in (None, "index"):
        return 1.0
    if report["sweep_period_s"] is None:
        cause = (
            "do not advance" if report["clock"] == "seconds" else "have no unit in the header, as in time_ms"
        )
        raise InputError(f"its times {cause}; give the slots in a sweep, such as {KEY}.slots_per_sweep=1")
    return report["sweep_period_s"] / band.slot_s
