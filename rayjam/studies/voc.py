"""The localization paper's Figs. 9 to 11."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rayjam.config.localization import CategorySettings
from rayjam.studies.design import Axis, Comparison, Curves, Point, Subject

if TYPE_CHECKING:
    import numpy as np

    from rayjam.studies.raw import Series
    from rayjam.studies.results import Results
    from rayjam.studies.tables import Table

FIG11_CATEGORIES = ["bird", "motorbike", "diningtable", "train"]
SMOOTHING_UPDATES = 5
SGD_STEPS = 100
SCORED_STEPS = [1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 70, 100, 200, 500, 1000]
SHOWN_STEPS, LEVELS = (0, 1, 10, 100), (0.5, 0.55, 0.6)

SCRATCH = Subject(source="voc-scratch", overrides={"name": "scratch", "iterations": 0})
JOINT = Subject(
    source="voc-maml",
    # Its own best step sizes on the validation categories. MAML's would wreck it.
    overrides={"name": "joint", "meta.method": "joint", "meta.outer_lr": 0.00025, "meta.inner_lr": 0.03},
    training="each-seed",
)
MAML = Subject(source="voc-maml", overrides={"name": "maml"}, training="each-seed")
POOL = Subject(source="voc-pool", overrides={"name": "pool"}, training="each-seed")
BASELINES = [Subject(source="centre-box"), Subject(source="probe")]


def comparisons(full: bool) -> list[Comparison]:
    """The full schedule has the paper's 2,000 updates, more draws of examples, and every image."""
    budget: dict[str, Any] = {"episodes": 5, "negatives": None} if full else {"episodes": 3}
    held_out = {"categories.test": FIG11_CATEGORIES + CategorySettings().test}
    pool = POOL if full else Subject(source=POOL.source, overrides=POOL.overrides | held_out, training="once")
    return [
        Comparison(
            name="fig9",
            title="Figs. 9 and 10: learning a held-out category from ten images",
            note="Scores are after the last gradient step.",
            subjects=[SCRATCH, JOINT, MAML, POOL, *BASELINES],
            overrides=budget
            | {"adapt.steps": 2000 if full else SGD_STEPS, "adapt.scored_steps": SCORED_STEPS},
            # Training does not see the axis, so each start is trained for its preset's one inner step.
            axis=Axis(points=[Point(value="", overrides={"meta.inner_steps": SGD_STEPS})]),
            curves=[
                Curves(
                    name="accuracy",
                    title="Accuracy on a held-out category, from ten images",
                    series="accuracy",
                    x_label="gradient steps",
                    y_label="accuracy (interquartile mean)",
                    level="accuracy",
                ),
                Curves(
                    name="loss",
                    title="Fig. 9: loss on a held-out category",
                    series="losses",
                    x_label="update",
                    y_label="loss",
                ),
            ],
        ),
        Comparison(
            name="fig11",
            title="Fig. 11: AP and recall against the share of random actions",
            note="These four categories are held out as well, which leaves ten to train on.",
            subjects=[pool],
            overrides=budget | held_out,
            axis=Axis.of("search.test_epsilon", [0.1, 0.2, 0.3, 0.4, 0.5], "ε"),
            tasks=len(FIG11_CATEGORIES),
            metrics=["ap50", "recall", "accuracy"],
            curves=[],
        ),
    ]


def steps_to_reach(level: float, steps: np.ndarray, scores: np.ndarray) -> int | str:
    """The first of the scored steps with a score at the level, or how many were tried."""
    reached = steps[scores >= level]
    return int(reached[0]) if len(reached) else f"over {steps[-1]}"


def updates_to_common_level(losses: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """From (seeds, tasks, updates) losses, where each first reaches the level, and the level.

    The level of a seed and task is the lowest smoothed loss that every subject reaches.
    """
    import numpy as np
    from scipy.ndimage import uniform_filter1d

    smooth = {
        name: uniform_filter1d(curve, SMOOTHING_UPDATES, mode="reflect") for name, curve in losses.items()
    }
    level = np.max([curve.min(-1) for curve in smooth.values()], 0)
    return {name: (curve <= level[..., None]).argmax(-1) for name, curve in smooth.items()}, level


def findings(results: dict[str, Results]) -> list[Table]:
    if "fig9" not in results:
        return []
    fig9 = results["fig9"]
    accuracies, losses = (
        {label: found for label in fig9.labels if (found := fig9.curves(label, series))}
        for series in ("accuracy", "losses")
    )
    if SCRATCH.label not in losses:
        return []
    return [_steps_table(accuracies), _loss_table(losses)]


def _steps_table(accuracies: dict[str, Series]) -> Table:
    from rayjam.studies.tables import Table

    rows: list[list[Any]] = []
    for label, curve in accuracies.items():
        by_seed = curve.values.mean(1)
        after = dict(zip(curve.steps.tolist(), by_seed.mean(0).round(3).tolist(), strict=True))
        needed = [steps_to_reach(level, curve.steps, by_seed.mean(0)) for level in LEVELS]
        each = ", ".join(str(steps_to_reach(LEVELS[0], curve.steps, one)) for one in by_seed)
        rows.append([label, *map(after.get, SHOWN_STEPS), *needed, each])
    headers = [
        "start",
        *(f"after {steps}" for steps in SHOWN_STEPS),
        *(f"steps to {level:.2f}" for level in LEVELS),
        f"to {LEVELS[0]:.2f}, by seed",
    ]
    note = (
        "Plain means over seeds and categories, as `rayjam evaluate` gives them. Every gradient step takes a "
        f"batch of the same size. Scored after 0, {', '.join(map(str, curve.steps[1:]))} steps."
    )
    return Table("fig9-steps", "Accuracy against gradient steps", headers, rows, note)


def _loss_table(found: dict[str, Series]) -> Table:
    from rayjam.studies.statistics import estimate
    from rayjam.studies.tables import Table

    losses = {label: series.values for label, series in found.items()}
    points, level = updates_to_common_level(losses)
    updates = {label: found[label].steps[index].astype(float) for label, index in points.items()}
    rows: list[list[Any]] = [
        [
            label,
            estimate(curves[..., 0]),
            estimate(curves[..., -SMOOTHING_UPDATES:].mean(-1)),
            estimate(updates[label]),
            estimate(updates[SCRATCH.label] / updates[label]),
        ]
        for label, curves in losses.items()
    ]
    note = (
        f"Losses are on the examples; all but the first are means of {SMOOTHING_UPDATES} updates. The level "
        f"is the lowest that all reach on a seed and category: {level.mean():.2f} on average. The paper "
        "reports 2 times fewer for MAML and 4 for the pool."
    )
    headers = ["start", "first loss", "last loss", "updates to the level", "times fewer than scratch"]
    return Table("fig9-updates", "Fig. 9: updates to a common loss level", headers, rows, note)
