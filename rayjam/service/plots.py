"""The plots of a run folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from rayjam.service.scores import BEST_RULE, has_adapted, score_rows

OURS, BEFORE, OTHERS = "#0072B2", "#56B4E9", "#999999"


def _fitted(label: str, length: int) -> str:
    return label if len(label) <= length else f"{label[: length // 2 - 1]}…{label[-length // 2 :]}"


def _figure(title: str, panels: int, height: float, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(1.5 + 3.6 * panels, height), layout="constrained")
    figure.suptitle(_fitted(title, 50 * panels), parse_math=False)  # a name may hold dollar signs
    axes = figure.subplots(1, panels, squeeze=False, **options)[0]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _title(report: Mapping[str, Any]) -> str:
    count = len(report["tasks"])
    return f"{report['policy']} on {count} {report['split']} task{'s' * (count > 1)}"


def plot_curve(name: str, rows: Sequence[Mapping[str, float]], objective: str, path: Path) -> None:
    """Reward, loss and the validation objective against the iteration. Nothing if nothing was measured."""
    wanted = ("train/episode_return", "train/reward", "train/loss", f"validation/{objective}")
    series = {key: [(row["iteration"], row[key]) for row in rows if key in row] for key in wanted}
    series = {key: points for key, points in series.items() if points}
    if not series:
        return
    levels = [row[BEST_RULE] for row in rows if BEST_RULE in row]
    if levels:  # the reward and the loss of a batch then depend mostly on the worlds that it drew
        series = {wanted[-1]: series[wanted[-1]]}
    figure, axes = _figure(f"{name}: learning curve", len(series), 3.4)
    for panel, (key, points) in zip(axes, series.items(), strict=True):
        panel.plot(*zip(*points, strict=True), color=OURS, marker="o" if len(points) < 20 else "")
        panel.set_title(key, parse_math=False, fontsize=10)
        panel.set_xlabel("iteration")
        panel.grid(alpha=0.3)
    if levels:
        axes[0].axhline(levels[0], color=OTHERS, linestyle="--", label="the best rule of each task")
        axes[0].legend(frameon=False, fontsize=8)
    figure.savefig(path, dpi=120)


def plot_scores(report: Mapping[str, Any], path: Path) -> None:
    """A bar for the policy, before and after adaptation, and for each baseline; a panel for each metric."""
    rows = score_rows(report)
    colours = [OURS, *[BEFORE] * has_adapted(report), *[OTHERS] * len(report["baselines"])]
    figure, axes = _figure(_title(report), len(report["headline"]), 1.3 + 0.33 * len(rows), sharey=True)
    for panel, metric in zip(axes, report["headline"], strict=True):
        bars = panel.barh(range(len(rows)), [scores[metric] for _, scores in rows], color=colours)
        panel.bar_label(bars, fmt="%.3f", padding=3, fontsize=8)
        panel.set_xlabel(metric, parse_math=False)
        panel.margins(x=0.18)
        panel.locator_params(axis="x", nbins=4)
    axes[0].set_yticks(range(len(rows)), [_fitted(label, 36) for label, _ in rows], parse_math=False)
    axes[0].invert_yaxis()
    figure.savefig(path, dpi=120)


def plot_adaptation(report: Mapping[str, Any], path: Path) -> None:
    """The objective against the steps of adaptation, and the best baseline. Nothing if nothing adapts."""
    if not report["adaptation"]:
        return
    objective, steps = report["objective"], [point["adaptation_steps"] for point in report["adaptation"]]
    figure, (panel,) = _figure(_title(report), 1, 3.4)
    panel.plot(steps, [point[objective] for point in report["adaptation"]], color=OURS, marker="o")
    if levels := {name: scores[objective] for name, scores in report["baselines"].items()}:
        best = max(levels, key=lambda name: levels[name])
        panel.axhline(levels[best], color=OTHERS, linestyle="--")
        label, place = (
            f"best baseline: {_fitted(best, 36)}",
            {"xycoords": ("axes fraction", "data"), "ha": "right"},
        )
        panel.annotate(label, (0.99, levels[best]), va="bottom", fontsize=8, parse_math=False, **place)
        panel.margins(y=0.1)
    panel.set_xscale("symlog", linthresh=1, linscale=0.3)
    panel.set_xticks(steps, map(str, steps))
    panel.minorticks_off()
    panel.set_xlabel("steps of adaptation")
    panel.set_ylabel(objective, parse_math=False)
    panel.grid(alpha=0.3)
    figure.savefig(path, dpi=120)


def plot_ranking(summary: Mapping[str, Any], path: Path, most: int = 25) -> None:
    """A sweep's best points: a dot for each seed, and a mark at their mean."""
    points = [point for point in summary["ranking"] if point["score"] is not None][:most]
    figure, (panel,) = _figure(f"{summary['name']}: sweep", 1, 1.4 + 0.33 * len(points))
    figure.set_figwidth(10)
    for row, point in enumerate(points):
        colour = OURS if point["status"] == "finished" else OTHERS
        panel.plot(point["scores"], [row] * len(point["scores"]), "o", color=colour, alpha=0.5)
        panel.plot(point["score"], row, "|", color=colour, markersize=14)
    panel.set_yticks(
        range(len(points)), [_fitted(point["label"], 80) for point in points], parse_math=False, fontsize=8
    )
    panel.set_xlabel(f"validation {summary['objective']} (grey: stopped early)", parse_math=False)
    panel.invert_yaxis()
    panel.grid(alpha=0.3)
    figure.savefig(path, dpi=120)
