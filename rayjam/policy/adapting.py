"""`rayjam adapt`: a new policy for one task, which is never worse there than the one it came from."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from rayjam.config import Overrides, override
from rayjam.meta import Task, Weights, one_thread
from rayjam.meta.pool import blend
from rayjam.meta.weights import copied
from rayjam.policy.baselines import baselines_of
from rayjam.policy.policy import Policy
from rayjam.policy.reports import report
from rayjam.policy.scoring import episodes, score_episode
from rayjam.policy.storage import load_policy


def adapt(source: str | Path | Policy, overrides: Overrides = ()) -> tuple[Policy, dict[str, Any]]:
    """A new policy, adapted to the first held-out task or to `task`, and its scores before and after.

    The weights after the inner steps and after the last step are tried on fresh episodes. The better is kept
    if it beats the start there and is no worse in the reported episode. The report's `check` has the trial.
    """
    policy = (
        source.with_overrides(overrides) if isinstance(source, Policy) else load_policy(source, overrides)
    )
    problem = policy.problem
    problem.check()
    task, seed = episodes(problem, "test")[0]
    problem.prepare(["test"])
    with one_thread():
        candidates = _candidates(policy, task, seed)
        checked = {steps: _fresh_score(one, task, seed) for steps, one in candidates.items()}
    best = max(checked, key=lambda steps: checked[steps])
    start = score_episode(candidates[0], (task, seed), baselines=baselines_of(problem))
    outcome, kept = start, 0
    if best:
        after = score_episode(candidates[best], (task, seed), compare=False).after
        if after.metrics[problem.objective] >= start.after.metrics[problem.objective]:
            by_step = start.by_step | {max(start.by_step) + best: after}
            outcome, kept = replace(start, after=after, by_step=by_step), best
    check = {
        "episodes": policy.config.adapt.checks,
        "scores": [{"steps": steps, problem.objective: score} for steps, score in checked.items()],
        "kept_steps": kept,
    }
    result = replace(candidates[kept], adapted_to=[*policy.adapted_to, task["name"]])
    return result, report(problem, policy.config.name, "test", [outcome]) | {"check": check}


def _candidates(policy: Policy, task: Task, seed: int) -> dict[int, Policy]:
    """By their steps, from 0. Each is scored, exported and served as it is, with no further step."""
    config, pool = policy.config, policy.pool
    steps = config.adaptation_steps or config.adapt.steps_on_request
    settled = override(config, {"adapt.steps": 0, "adapt.steps_on_request": steps})
    entry = pool.match(policy.problem, task, seed)
    candidates = {}

    def watch(taken: int, weights: Weights) -> None:
        if taken not in (0, config.meta.trained_steps, steps):
            return
        slots = [copied(one) for one in pool.slots]
        if taken:
            share = config.meta.pool_blend if len(slots) > 1 else 1.0
            slots[entry] |= blend({name: slots[entry][name] for name in weights}, [weights], share)
        candidates[taken] = replace(policy, config=settled, pool=replace(pool, slots=slots))

    policy.adapted_weights(task, seed, on_request=True, watch=watch)
    return candidates


def _fresh_score(policy: Policy, task: Task, seed: int) -> float:
    problem, weights = policy.problem, policy.adapted_weights(task, seed)[0]
    scores = [
        problem.score_afresh(weights, task, seed, repeat) for repeat in range(policy.config.adapt.checks)
    ]
    return fmean(one.metrics[problem.objective] for one in scores)
