"""Scoring policies and baselines on held-out tasks, with the same seeds for each."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from rayjam.config import Overrides, RunConfig
from rayjam.meta import ClosedFormFit, Problem, Split, Task, Weights, one_thread
from rayjam.policy.baselines import Baseline, baselines_of, find_baseline
from rayjam.policy.policy import Policy, chosen_tasks, episode_seed
from rayjam.policy.reports import Outcome, report
from rayjam.policy.storage import load_policy

Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]
"""Like `map`: results in order. The function and its arguments pickle, so they may run elsewhere."""


def resolve(source: str | Path | Policy | Baseline, overrides: Overrides = ()) -> Policy | Baseline:
    """A policy or baseline from a folder, a name or an import path."""
    if isinstance(source, Policy | Baseline):
        return source.with_overrides(overrides)
    return find_baseline(source, overrides) or load_policy(source, overrides)


def scored_steps(config: RunConfig) -> set[int]:
    """The points of the adaptation curve. By default: a few of the inner steps, and of those after them."""
    last, inner, chosen = config.adaptation_steps, config.meta.trained_steps, config.adapt.scored_steps
    if chosen is None:
        chosen = [min(inner, 1), (inner + 1) // 2, inner, last // 16, last // 4]
    return {0, last, *(step for step in chosen if step < last)}


def score_episode(
    subject: Policy | Baseline,
    job: tuple[Task, int],
    compare: bool = True,
    baselines: Mapping[str, Baseline] | None = None,
) -> Outcome:
    """Adapt to (task, seed) and score. With `compare`, also score the weights before and on the way."""
    task, seed = job
    problem = subject.problem
    with one_thread():
        if isinstance(subject, Baseline):
            return Outcome(task["name"], subject.score(problem, task, seed))
        if compare or subject.config.adapt.scored_steps:
            outcome = _score_on_the_way(subject, task, seed)
        else:
            adapted, curve = subject.adapted_weights(task, seed)
            outcome = Outcome(task["name"], problem.score(adapted, task, seed), curve=curve)
        if len(subject.pool.slots) > 1:
            outcome.pool_entry = subject.pool.match(problem, task, seed)
        outcome.baselines = {name: one.score(problem, task, seed) for name, one in (baselines or {}).items()}
    return outcome


def _score_on_the_way(policy: Policy, task: Task, seed: int) -> Outcome:
    problem, wanted, start = policy.problem, scored_steps(policy.config), policy.weights_for(task, seed)
    before = problem.score(start, task, seed)
    fit_steps = int(isinstance(problem.learner, ClosedFormFit))  # the curve counts a fit as its first step
    by_step = {0: before}

    def watch(steps: int, weights: Weights) -> None:
        if steps in wanted:
            is_start = all(start[name].equal(weights[name]) for name in start)
            by_step[fit_steps + steps] = before if is_start else problem.score(weights, task, seed)

    _, curve = policy.adapted_weights(task, seed, watch=watch)
    return Outcome(task["name"], by_step[max(by_step)], before, by_step, curve=curve)


def episodes(problem: Problem, split: Split) -> list[tuple[Task, int]]:
    """The (task, seed) of every episode that scoring a split takes."""
    config = problem.config
    return [
        (task, episode_seed(config, task, episode))
        for task in chosen_tasks(problem, split)
        for episode in range(config.episodes)
    ]


def _best_rule(policy: Policy, job: tuple[Task, int]) -> float | None:
    with one_thread():
        return policy.problem.best_rule(*job)


def best_rule(policy: Policy, split: Split, mapper: Mapper = map) -> float | None:
    """The mean of `Problem.best_rule` over a split's episodes, if the problem has one."""
    scores = list(mapper(partial(_best_rule, policy), episodes(policy.problem, split)))
    return None if None in scores else fmean(scores)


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
    if isinstance(subject, Baseline):
        name, score = subject.name, partial(score_episode, subject.ready())
    else:
        baselines = baselines_of(problem) if compare else {}
        name, score = (
            subject.config.name,
            partial(score_episode, subject, compare=compare, baselines=baselines),
        )
    return report(problem, name, split, list(mapper(score, jobs)))
