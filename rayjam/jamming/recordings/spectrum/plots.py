"""Waterfalls of a capture as it was read, and of its channels as they are replayed."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from rayjam.config.spectrum import SpectrumSettings
from rayjam.jamming.recordings.spectrum import capture_path, describe_capture, load_interference
from rayjam.jamming.recordings.spectrum.channels import Band, channel_means, overlaps
from rayjam.jamming.recordings.spectrum.levels import FLAGS, from_db, levels
from rayjam.jamming.recordings.spectrum.replay import open_capture
from rayjam.jamming.recordings.spectrum.text import naming

# Fewer cells than the axes have pixels, so that none is lost in drawing.
MAX_ROWS, MAX_COLUMNS = 400, 600
MISSING, NOT_CAPTURED, MARK = "#ff2fd0", "#d9d9d9", "#d55e00"


def draw_capture(settings: SpectrumSettings, band: Band | None, folder: Path) -> list[Path]:
    """Write `capture.png` and, with a band, `channels.png`."""
    report = describe_capture(settings, band)
    if not report["sweeps"]:
        return []
    figures = {"capture.png": _capture_figure(settings, band, report)}
    if band:
        figures["channels.png"] = _channels_figure(load_interference(settings, band).inr, report)
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / name)
    return [folder / name for name in figures]


def _capture_figure(settings: SpectrumSettings, band: Band | None, report: dict[str, Any]) -> Figure:
    path, meaning = capture_path(settings), report["values"]
    is_power = meaning in ("db", "linear")
    with naming(path):
        capture = open_capture(path, settings)
        has_hz = capture.edges_hz is not None
        bins = np.arange(capture.bins) + np.array([[-0.5], [0.5]])
        bins = bins if capture.edges_hz is None else capture.edges_hz / 1e6
        columns = min(MAX_COLUMNS, round(np.ptp(bins) / np.min(bins[1] - bins[0])))
        weights = overlaps(bins, np.linspace(bins.min(), bins.max(), columns + 1))
        blocks = (levels(values, meaning) for _, values in capture.blocks())
        pairs = ((from_db(block) if is_power else block, np.isnan(block)) for block in blocks)
        layers = (np.hstack([channel_means(layer, weights) for layer in pair]) for pair in pairs)
        image, missing = np.hsplit(_mean_rows(layers, report["sweeps"], 2 * columns), 2)
    label = (
        "power in a bin (dB, as recorded)"
        if is_power
        else "busy (1) or good (0)"
        if meaning in FLAGS
        else "value"
    )
    axes = _waterfall(10 * np.log10(image) if is_power else image, bins.min(), bins.max(), report, label)
    axes.set_xlabel("frequency (MHz)" if has_hz else "channel")
    axes.set_title(f"{path.name} ({report['format']})", parse_math=False)
    # One missing value marks its whole cell, unless that would hide the picture.
    marked = missing > (0 if np.mean(missing > 0) < 0.2 else 0.5)
    extent = axes.images[0].get_extent()
    axes.imshow(marked, ListedColormap(["none", MISSING]), vmin=0, vmax=1, **_placed(extent))
    legend = [Patch(color=MISSING, label=f"missing ({report['missing']:,} values)")]
    if np.isnan(missing).any():
        legend.append(Patch(color=NOT_CAPTURED, label="not captured"))
    if band and has_hz:
        low, high = band.edges_hz[[0, -1]] / 1e6
        legend.append(axes.axvspan(low, high, fill=False, color=MARK, linewidth=2, label="scenario's band"))
    axes.figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
    return axes.get_figure(root=True)  # type: ignore[return-value]


def _channels_figure(inr: np.ndarray, report: dict[str, Any]) -> Figure:
    step = max(1, 2**20 // inr.shape[1])
    blocks_db = (10 * np.log10(1 + inr[start : start + step]) for start in range(0, len(inr), step))
    image = _mean_rows(blocks_db, *inr.shape)
    label = "interference and noise (dB over the noise floor)"
    axes = _waterfall(image, -0.5, inr.shape[1] - 0.5, report, label)
    axes.set(xlabel="channel", title=f"As replayed (slots_per_sweep = {report['slots_per_sweep']:.4g})")
    for split, (start, stop) in report["stretches"].items():
        axes.axhline(start, color=MARK, linewidth=2 * bool(start))
        middle = (start + stop) / 2
        axes.text(1.01, middle, split, transform=axes.get_yaxis_transform(), rotation=90, va="center")
    return axes.get_figure(root=True)  # type: ignore[return-value]


def _mean_rows(blocks: Iterable[np.ndarray], sweeps: int, columns: int) -> np.ndarray:
    """The means of the known values in at most MAX_ROWS runs of sweeps."""
    rows, done = min(sweeps, MAX_ROWS), 0
    totals, counts = np.zeros((2, rows, columns))
    for block in blocks:
        row = np.minimum((done + np.arange(len(block))) * rows // sweeps, rows - 1)
        touched, starts = np.unique(row, return_index=True)
        totals[touched] += np.add.reduceat(np.nan_to_num(block), starts, dtype=float)
        counts[touched] += np.add.reduceat(~np.isnan(block), starts, dtype=float)
        done += len(block)
    return totals / np.where(counts, counts, np.nan)


def _waterfall(image: np.ndarray, left: float, right: float, report: dict[str, Any], label: str) -> Axes:
    figure = Figure(figsize=(8, 5), dpi=130, layout="constrained")
    period = report["sweep_period_s"]
    axes = figure.add_subplot(
        facecolor=NOT_CAPTURED, ylabel=f"sweep (every {period:.3g} s)" if period else "sweep"
    )
    figure.colorbar(axes.imshow(image, **_placed((left, right, report["sweeps"], 0))), label=label)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.ticklabel_format(useOffset=False)
    return axes


def _placed(extent: tuple[float, ...]) -> dict[str, Any]:
    return {"extent": extent, "aspect": "auto", "interpolation": "nearest"}
