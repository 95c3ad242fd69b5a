"""A sweep's outcome: its points in order, by their mean score on the validation tasks."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from rayjam.service.folders import State
from rayjam.service.trials import Trial, label

WORST_FIRST: tuple[State, ...] = ("failed", "running", "killed", "pruned", "finished")


def by_point(trials: Sequence[Trial]) -> dict[int, list[Trial]]:
    points: dict[int, list[Trial]] = {}
    for trial in trials:
        points.setdefault(trial.record.point, []).append(trial)
    return points


def rank(trials: Sequence[Trial], seeds: int) -> list[dict[str, Any]]:
    """Best first. Points whose seeds all finished come before those cut short, and failed ones come last."""
    points = [_describe(point, its_trials, seeds) for point, its_trials in by_point(trials).items()]
    return sorted(
        points,
        key=lambda point: (
            point["score"] is None,
            point["status"] == "failed",
            point["status"] != "finished",
            -(point["score"] or 0),
        ),
    )


def _describe(point: int, trials: Sequence[Trial], seeds: int) -> dict[str, Any]:
    records = [trial.record for trial in trials]
    latest = [record.score for record in records if record.status != "failed"]
    scores = [score for score in latest if score is not None and math.isfinite(score)]
    states: list[State] = [record.status for record in records] + ["killed"] * (seeds - len(records))
    status = min(states, key=WORST_FIRST.index)
    return {
        "point": point,
        "values": records[0].values,
        "label": label(records[0].values),
        "score": fmean(scores) if scores else None,
        "spread": stdev(scores) if len(scores) > 1 else None,
        "scores": scores,
        "status": "unfinished" if status in ("running", "killed") else status,
        "iterations": min(record.iteration for record in records),
        "trials": [trial.folder.name for trial in trials],
        "error": next((record.error for record in records if record.error), ""),
    }
