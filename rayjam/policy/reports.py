"""From scored episodes to a report, as JSON data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from rayjam.meta import Curve, Problem, Scores, Split


@dataclass
class Outcome:
    """One episode of one task."""

    task: str
    after: Scores
    before: Scores | None = None
    """`after` itself if adapting changed nothing."""
    by_step: dict[int, Scores] = field(default_factory=dict)
    """The scores after so many steps of adaptation."""
    baselines: dict[str, Scores] = field(default_factory=dict)
    curve: Curve = field(default_factory=Curve)
    pool_entry: int | None = None


def report(problem: Problem, name: str, split: Split, outcomes: list[Outcome]) -> dict[str, Any]:
    """The metrics after adaptation, `before`, `baselines`, and the same by task and group.

    If anything adapted, `adapted` is true and `adaptation` holds the metrics against `adaptation_steps`.
    """
    settings = {name: outcomes[0].after.settings} | {
        key: one.settings for key, one in outcomes[0].baselines.items()
    }
    adapted = any(one.before and one.before is not one.after for one in outcomes)
    data = {
        "policy": name,
        "split": split,
        "objective": problem.objective,
        "headline": list(problem.headline),
        "also_shown": list(problem.also_shown),
        **_summary(problem, outcomes),
        "adapted": adapted,
        "adaptation": [
            {"adaptation_steps": steps, **problem.summarise([one.by_step[steps] for one in outcomes])}
            for steps in outcomes[0].by_step
            if adapted
        ],
        "baseline_settings": {key: values for key, values in settings.items() if values},
        "tasks": {
            task: {**some[0].after.facts, **_summary(problem, some), **_pool_entries(some)}
            for task, some in _grouped(outcomes, lambda one: one.task).items()
        },
    }
    if key := problem.grouped_by:
        groups = _grouped(outcomes, lambda one: one.after.facts[key])
        data |= {
            "grouped_by": key,
            f"by_{key}": {label: _summary(problem, some) for label, some in groups.items()},
        }
    return data


def _grouped(outcomes: list[Outcome], label_of: Callable[[Outcome], str]) -> dict[str, list[Outcome]]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(label_of(outcome), []).append(outcome)
    return groups


def _pool_entries(outcomes: list[Outcome]) -> dict[str, list[int | None]]:
    """The entry that each episode started from."""
    return {} if outcomes[0].pool_entry is None else {"pool_entries": [one.pool_entry for one in outcomes]}


def _summary(problem: Problem, outcomes: list[Outcome]) -> Mapping[str, Any]:
    summary: dict[str, Any] = dict(problem.summarise([one.after for one in outcomes]))
    if before := [one.before for one in outcomes if one.before]:
        summary["before"] = dict(problem.summarise(before))
    summary["baselines"] = {
        name: dict(problem.summarise([one.baselines[name] for one in outcomes]))
        for name in outcomes[0].baselines
    }
    return summary
