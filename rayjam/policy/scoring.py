"""Scoring policies and baselines on held-out tasks, with the same seeds for each."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from rayjam.config import DEFAULT_PRESET, Overrides, RunConfig, load_config, override
from rayjam.meta import Curve, Pool, Problem, Scores, Split, Task, one_thread
from rayjam.meta.pool import blend
from rayjam.meta.weights import copied
from rayjam.policy.policy import Policy, chosen_tasks, episode_seed
from rayjam.policy.registry import baseline_presets, make_problem
from rayjam.policy.storage import load_policy

Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
"""Like `map`: results in order. The function and its arguments pickle, so they may run elsewhere."""


@dataclass
class Baseline:
    """A rule that needs no training, by name or import path, and the settings that it is scored under."""

    name: str
    config: RunConfig

    @property
    def problem(self) -> Problem:
        return make_problem(self.config)


@dataclass
class Outcome:
    """One episode of one task."""

    task: str
    after: Scores
    before: Scores | None = None
    baselines: dict[str, Scores] = field(default_factory=dict)
    curve: Curve = field(default_factory=Curve)


def resolve(source: str | Path | Policy | Baseline, overrides: Overrides = ()) -> Policy | Baseline:
    """A policy or baseline from a folder, a name or an import path."""
    if isinstance(source, Policy):
        return source.with_overrides(overrides)
    if isinstance(source, Baseline):
        return Baseline(source.name, override(source.config, overrides))
    if isinstance(source, str):
        preset = baseline_presets().get(source)
        if preset or (":" in source and "/" not in source and not Path(source).exists()):
            return Baseline(source, load_config(preset or DEFAULT_PRESET, overrides))
    return load_policy(source, overrides)


def score_episode(subject: Policy | Baseline, job: tuple[Task, int], compare: bool = True) -> Outcome:
    """Adapt to (task, seed) and score; with `compare`, also score the unadapted weights and the baselines."""
    task, seed = job
    problem = subject.problem
    with one_thread():
        if isinstance(subject, Baseline):
            return Outcome(task["name"], problem.score_baseline(subject.name, task, seed))
        adapted, curve = subject.adapted_weights(task, seed)
        outcome = Outcome(task["name"], problem.score(adapted, task, seed), curve=curve)
        if compare:
            start = subject.weights_for(task, seed)
            unchanged = all(start[name].equal(adapted[name]) for name in start)
            outcome.before = outcome.after if unchanged else problem.score(start, task, seed)
            outcome.baselines = {
                name: problem.score_baseline(name, task, seed) for name in problem.baselines()
            }
    return outcome


def episodes(problem: Problem, split: Split) -> list[tuple[Task, int]]:
    """The (task, seed) of every episode that scoring a split takes."""
    config = problem.config
    return [
        (task, episode_seed(config, task, episode))
        for task in chosen_tasks(problem, split)
        for episode in range(config.episodes)
    ]


def evaluate(
    source: str | Path | Policy | Baseline,
    overrides: Overrides = (),
    *,
    split: Split = "test",
    compare: bool = True,
    mapper: Mapper = map,
) -> dict[str, Any]:
    """Score on a split's tasks; see `report` for the result."""
    subject = resolve(source, overrides)
    problem = subject.problem
    problem.check()
    jobs = episodes(problem, split)
    problem.prepare([split])
    outcomes = list(mapper(partial(score_episode, subject, compare=compare), jobs))
    name = subject.name if isinstance(subject, Baseline) else subject.config.name
    return report(problem, name, split, outcomes)


def adapt(source: str | Path | Policy, overrides: Overrides = ()) -> tuple[Policy, dict[str, Any]]:
    """A new policy, adapted to the first held-out task or to `task`, and its scores before and after.

    A single set of weights is replaced by the adapted ones; a pool blends them into the matching slot.
    """
    policy = (
        source.with_overrides(overrides) if isinstance(source, Policy) else load_policy(source, overrides)
    )
    problem = policy.problem
    problem.check()
    task, seed = episodes(problem, "test")[0]
    problem.prepare(["test"])
    with one_thread():
        adapted, _ = policy.adapted_weights(task, seed, on_request=True)
        before, after = (problem.score(one, task, seed) for one in (policy.weights_for(task, seed), adapted))
        baselines = {name: problem.score_baseline(name, task, seed) for name in problem.baselines()}
    slots = [copied(weights) for weights in policy.pool.slots]
    slot = policy.pool.match(problem, task, seed)
    slots[slot] = blend(slots[slot], [adapted], policy.config.meta.pool_blend if len(slots) > 1 else 1.0)
    pool = Pool(policy.config.meta, slots, **policy.pool.index())
    result = replace(policy, pool=pool, adapted_to=[*policy.adapted_to, task["name"]])
    return result, report(
        problem, policy.config.name, "test", [Outcome(task["name"], after, before, baselines)]
    )


def report(problem: Problem, name: str, split: Split, outcomes: list[Outcome]) -> dict[str, Any]:
    """JSON data: the metrics after adaptation, `before`, `baselines`, and the same by task and group."""
    by_task = _grouped(outcomes, lambda one: one.task)
    settings = {name: outcomes[0].after.settings} | {
        key: one.settings for key, one in outcomes[0].baselines.items()
    }
    data = {
        "policy": name,
        "split": split,
        "objective": problem.objective,
        "headline": list(problem.headline),
        "also_shown": list(problem.also_shown),
        **_summary(problem, outcomes),
        "baseline_settings": {key: values for key, values in settings.items() if values},
        "tasks": {task: {**some[0].after.facts, **_summary(problem, some)} for task, some in by_task.items()},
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


def _summary(problem: Problem, outcomes: list[Outcome]) -> Mapping[str, Any]:
    summary: dict[str, Any] = dict(problem.summarise([one.after for one in outcomes]))
    if before := [one.before for one in outcomes if one.before]:
        summary["before"] = dict(problem.summarise(before))
    summary["baselines"] = {
        name: dict(problem.summarise([one.baselines[name] for one in outcomes]))
        for name in outcomes[0].baselines
    }
    return summary
