"""The localization paper's Figs. 9 to 11."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rayjam.config.localization import CategorySettings
from rayjam.studies.design import Axis, Comparison, Curves, Subject

if TYPE_CHECKING:
    import numpy as np

    from rayjam.studies.results import Results
    from rayjam.studies.tables import Table

FIG11_CATEGORIES = ["bird", "motorbike", "diningtable", "train"]
SMOOTHING_UPDATES = 25

SCRATCH = Subject(source="voc-scratch", overrides={"name": "scratch", "iterations": 0})
JOINT = Subject(source="voc-maml", overrides={"name": "joint", "meta.method": "joint"})
MAML = Subject(source="voc-maml", overrides={"name": "maml"})
POOL = Subject(source="voc-pool", overrides={"name": "pool"})
BASELINES = [Subject(source="centre-box"), Subject(source="probe")]


def comparisons(full: bool) -> list[Comparison]:
    """The full schedule has the paper's 2,000 updates, ten times the meta-training, and every image."""
    budget: dict[str, Any] = {"episodes": 1, "adapt.steps": 1000}
    if full:
        budget = {
            "episodes": 5,
            "adapt.steps": 2000,
            "iterations": 4000,
            "max_images": None,
            "negatives": None,
        }
    held_out = {"categories.test": FIG11_CATEGORIES + CategorySettings().test}
    pool = POOL if full else Subject(source=POOL.source, overrides=POOL.overrides | held_out, training="once")
    return [
        Comparison(
            name="fig9",
            title="Figs. 9 and 10: learning a held-out category from ten images",
            subjects=[SCRATCH, JOINT, MAML, POOL, *BASELINES],
            overrides=budget,
            curves=[
                Curves(
                    name="loss",
                    title="Fig. 9: loss on a held-out category",
                    series="losses",
                    x_label="update",
                    y_label="loss",
                )
            ],
        ),
        Comparison(
            name="fig11",
            title="Fig. 11: AP and recall against the share of random actions",
            note="These four categories are held out as well, which leaves ten to train on.",
            subjects=[pool.model_copy(update={"training": "each-seed"}) if full else pool],
            overrides=budget | held_out | ({} if full else {"adapt.steps": 300}),
            axis=Axis.of("search.test_epsilon", [0.1, 0.2, 0.3, 0.4, 0.5], "ε"),
            tasks=len(FIG11_CATEGORIES),
            metrics=["ap50", "recall", "accuracy"],
            curves=[],
        ),
    ]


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
    from rayjam.studies.statistics import estimate
    from rayjam.studies.tables import Table

    if "fig9" not in results:
        return []
    found = {label: results["fig9"].curves(label, "losses") for label in results["fig9"].labels}
    losses = {label: series.values for label, series in found.items() if series}
    if SCRATCH.label not in losses:
        return []
    points, level = updates_to_common_level(losses)
    steps = next(series.steps for series in found.values() if series)
    updates = {label: steps[index].astype(float) for label, index in points.items()}
    rows: list[list[Any]] = [
        [
            label,
            estimate(curves[..., :SMOOTHING_UPDATES].mean(-1)),
            estimate(curves[..., -SMOOTHING_UPDATES:].mean(-1)),
            estimate(updates[label]),
            estimate(updates[SCRATCH.label] / updates[label]),
        ]
        for label, curves in losses.items()
    ]
    note = (
        f"Losses are means of {SMOOTHING_UPDATES} updates. The level is the lowest that all reach on a "
        f"seed and category: {level.mean():.2f} on average. The paper reports 2 times fewer for MAML and 4 "
        "for the pool."
    )
    headers = ["start", "first loss", "last loss", "updates to the level", "times fewer than scratch"]
    return [Table("fig9-updates", "Fig. 9: updates to a common loss level", headers, rows, note)]
