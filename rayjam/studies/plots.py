"""A comparison's plots. Bars and bands are the tables' intervals. Users' text is never read as TeX."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rayjam.studies.design import Curves
from rayjam.studies.raw import SERIES
from rayjam.studies.results import Results
from rayjam.studies.statistics import Estimate, estimate

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C564B", "#7B52AB")
RULE_COLOURS = ("#777777", "#A08C5B", "#5F8787")
MARKERS, DASHES = "osD^vP*X<>", ("--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5)))
PANELS_ACROSS, CURVE_POINTS = 3, 60
PLAIN: dict[str, Any] = {"parse_math": False}


def plot_scores(results: Results, metrics: Sequence[str], title: str) -> Figure:
    """A panel for each metric: a line for each subject along the axis, or without one a dot."""
    axis, labels = results.grid.design.axis, results.labels
    height = max(3.3, 0.21 * len(labels) + 0.8) if axis.label else 1.2 + 0.32 * len(labels)
    figure, panels = _figure(title, len(metrics), height, sharey=not axis.label)
    lines: dict[str, Any] = {}
    for panel, metric in zip(panels, metrics, strict=True):
        if axis.label:
            lines |= _along_axis(panel, results, metric)
        else:
            _dots(panel, results, metric)
    _legend(figure, lines)
    return figure


def plot_curves(results: Results, curves: Curves) -> Figure | None:
    """None if no subject adapts by steps."""
    axis = results.grid.design.axis
    points = [
        point
        for point in range(len(axis.points))
        if any(results.curves(label, curves.series, point) is not None for label in results.labels)
    ]
    if not points:
        return None
    figure, panels = _figure(curves.title, len(points), 3.6, sharey=True)
    lines: dict[str, Any] = {}
    for panel, point in zip(panels, points, strict=True):
        lines |= _curves_at(panel, results, curves, point)
        panel.set_title(f"{axis.label}: {axis.points[point].value}" * bool(axis.label), fontsize=10, **PLAIN)
        panel.set_xlabel(curves.x_label, **PLAIN)
        panel.set_yscale("log" if curves.logarithmic else "linear")
        if curves.series not in SERIES:
            panel.set_xscale("symlog", linthresh=1, linscale=0.5)  # step 0 has no logarithm
            panel.xaxis.set_major_formatter("{x:g}")
        panel.margins(x=0)
    panels[0].set_ylabel(curves.y_label, **PLAIN)
    _legend(figure, lines)
    return figure


def encode(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse the default Type 3 fonts
        figure.savefig(content, format=kind, dpi=130)
    return content.getvalue()


def _figure(title: str, count: int, height: float, sharey: bool) -> tuple[Figure, list[Any]]:
    across = 2 if count == 4 else min(count, PANELS_ACROSS)
    down, width = math.ceil(count / across), max(7.2, 2 + 3.5 * across)
    figure = Figure(figsize=(width, 0.3 + height * down), layout="constrained")
    figure.suptitle(textwrap.fill(title, int(10 * width)), **PLAIN)
    panels = list(figure.subplots(down, across, squeeze=False, sharey=sharey).flat)
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    for panel in panels[count:]:
        panel.remove()
    return figure, panels[:count]


def _legend(figure: Figure, lines: dict[str, Any]) -> None:
    if lines:
        names = [_wrapped(label) for label in lines]
        legend = figure.legend(lines.values(), names, loc="outside right center", frameon=False, fontsize=9)
        for text in legend.get_texts():
            text.set_parse_math(False)


def _wrapped(label: str) -> str:
    return textwrap.fill(label, 28, max_lines=3, placeholder="...")


def _style(results: Results, label: str) -> dict[str, Any]:
    """Learners are solid and in colour; baselines are broken and muted."""
    is_rule = [bool(entry.baseline) for entry in results.grid.columns[0].entries]
    index = results.labels.index(label)
    place = is_rule[:index].count(is_rule[index])
    if is_rule[index] and not all(is_rule):
        colour, dashes = RULE_COLOURS[place % len(RULE_COLOURS)], DASHES[place % len(DASHES)]
        return {"color": colour, "linestyle": dashes, "linewidth": 1.1, "marker": "."}
    return {"color": COLOURS[place % len(COLOURS)], "linewidth": 1.6, "marker": MARKERS[place % len(MARKERS)]}


def _spread(estimates: Sequence[Estimate | None]) -> np.ndarray:
    """The rows value, low and high; NaN draws nothing."""
    return np.array([(one.value, one.low, one.high) if one else (None,) * 3 for one in estimates], float).T


def _estimate(results: Results, label: str, metric: str, point: int) -> Estimate | None:
    scores = results.scores(label, metric, point)
    return None if scores is None else estimate(scores)


def _dots(panel: Any, results: Results, metric: str) -> None:
    for row, label in enumerate(results.labels):
        value, low, high = _spread([_estimate(results, label, metric, 0)])
        colour = _style(results, label)["color"]
        panel.errorbar(value, row, xerr=[value - low, high - value], fmt="o", color=colour, capsize=3)
    panel.set_yticks(range(len(results.labels)), map(_wrapped, results.labels), fontsize=9, **PLAIN)
    panel.set_ylim(len(results.labels) - 0.5, -0.5)
    panel.set_xlabel(metric, **PLAIN)


def _along_axis(panel: Any, results: Results, metric: str) -> dict[str, Any]:
    axis = results.grid.design.axis
    values = [point.value for point in axis.points]
    named = any(isinstance(value, str) for value in values)
    places = np.arange(len(values)) if named else np.array(values)
    order, lines = places.argsort(), {}
    for label in results.labels:
        value, low, high = _spread([_estimate(results, label, metric, point) for point in order])
        style = _style(results, label) | ({"linestyle": ""} if named else {})
        # Names have no order to draw a line through, so each subject stands a little to one side.
        aside = named * 0.7 * ((results.labels.index(label) + 0.5) / len(results.labels) - 0.5)
        errors = [value - low, high - value]
        lines[label] = panel.errorbar(
            places[order] + aside, value, errors, markersize=4, elinewidth=0.8, **style
        )
    if not named and places.min() > 0 and places.max() / places.min() >= 50:
        panel.set_xscale("log")
    if named or len(values) <= 8:
        panel.set_xticks(
            places, [_wrapped(one) if isinstance(one, str) else f"{one:g}" for one in values], **PLAIN
        )
    panel.set_xlabel(axis.label, **PLAIN)
    panel.set_ylabel(metric, **PLAIN)
    return lines


def _curves_at(panel: Any, results: Results, curves: Curves, point: int) -> dict[str, Any]:
    lines = {}
    for label in results.labels:
        style, found = _style(results, label) | {"marker": ""}, results.curves(label, curves.series, point)
        if found is not None:
            steps = found.steps
            if curves.series in SERIES:
                found = found.thinned(CURVE_POINTS)
                steps = found.steps - (np.diff(found.steps, prepend=0) - 1) / 2  # the middle of each stretch
            scale = results.ratio(label, *curves.scale, point) if curves.scale else 1
            value, low, high = _spread([estimate(one * scale) for one in np.moveaxis(found.values, -1, 0)])
            (lines[label],) = panel.plot(steps, value, **style)
            low = np.maximum(low, value / 3) if curves.logarithmic else low
            panel.fill_between(steps, low, high, color=style["color"], alpha=0.15, linewidth=0)
        elif curves.level and (level := _estimate(results, label, curves.level, point)):
            lines[label] = panel.axhline(level.value, **style)
    return lines
