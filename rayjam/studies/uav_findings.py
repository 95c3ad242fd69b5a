"""Figures that `reproduce uav` works out from its learning curves."""

import numpy as np

from rayjam.studies.results import Results
from rayjam.studies.statistics import estimate, interquartile_mean
from rayjam.studies.tables import Cell, Table

WINDOW_SLOTS, TOLERANCE = 200, 0.01


def while_learning(results: Results) -> Table:
    """What Figs. 4, 5 and 8 are said to show, as numbers."""
    rows: list[list[Cell]] = []
    for label in results.labels:
        rewards, losses = (results.curves(label, series) for series in ("rewards", "losses"))
        if rewards is None or losses is None:
            continue
        throughput = rewards.values * results.ratio(label, "throughput_mbit_s", "success_rate")
        tenth = max(1, len(losses.steps) // 10)
        figures = [
            throughput.mean(axis=-1),
            1000 * slopes(rewards.steps, throughput),
            losses.values[..., :tenth].mean(axis=-1),
            losses.values[..., -tenth:].mean(axis=-1),
        ]
        rows.append([label, *map(estimate, figures)])
    headers = ["subject", "Mbit/s", "Mbit/s gained in 1,000 slots", "loss, first tenth", "loss, last tenth"]
    note = "The gain is the slope of a straight line through the whole curve."
    return Table("while-learning", "Figs. 5 and 8: while learning a new task", headers, rows, note)


def slots_to_match_fixed(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for point, place in enumerate(results.grid.design.axis.points):
        fixed, curves = (
            results.scores("fixed", "success_rate", point),
            results.curves("mfq", "rewards", point),
        )
        if fixed is None or curves is None:
            continue
        goal = float(interquartile_mean(fixed)) - TOLERANCE
        slots = sorted(first_reaching(curves.steps, curve, goal) for curve in curves.values.mean(axis=1))
        found = [slots[(len(slots) - 1) // 2], slots[0], slots[-1]]
        beyond = f"over {curves.steps[-1]}"
        rows.append([place.value, round(goal, 3), *(int(one) if one < np.inf else beyond for one in found)])
    note = (
        f"The first slot at which the mean of the last {WINDOW_SLOTS} slots of learning, exploration "
        f"included, is within {TOLERANCE} of the score of fixed."
    )
    headers = ["scenario", "goal", "median seed", "fastest", "slowest"]
    return Table("slots-to-match", "Slots that MFQ needs to match a fixed assignment", headers, rows, note)


def slopes(steps: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(..., steps) to (...), by least squares."""
    centred = steps - steps.mean()
    return values @ centred / (centred @ centred)


def first_reaching(steps: np.ndarray, curve: np.ndarray, goal: float) -> float:
    """The step at which the mean over the last window first reaches the goal; infinity if it never does."""
    width = int(np.searchsorted(steps, min(WINDOW_SLOTS, steps[-1]))) + 1
    reached = np.flatnonzero(np.convolve(curve, np.ones(width) / width, "valid") >= goal)
    return float(steps[reached[0] + width - 1]) if len(reached) else np.inf
