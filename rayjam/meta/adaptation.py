"""Adapting to a task as in training: the closed-form fit, the inner steps, then any longer fine-tuning."""

from collections.abc import Callable

import torch

from rayjam.meta.inner import inner_step, network_weights
from rayjam.meta.online import Curve, FineTuner
from rayjam.meta.problem import Problem, Task, Weights
from rayjam.meta.weights import as_leaves, checked_loss, collected, detached

Watcher = Callable[[int, Weights], None]
"""Called with the steps taken so far, from 0, and weights that a later step may overwrite."""


def unwatched(steps: int, weights: Weights) -> None:
    pass


def adapt_weights(
    problem: Problem,
    start: Weights,
    task: Task,
    seed: int,
    steps: int,
    lr_share: float | None = None,
    watch: Watcher = unwatched,
) -> tuple[Weights, Curve]:
    """The network's weights after `steps` steps, of which the first are the inner ones. `start` is kept.

    Training gives the `lr_share` of its own schedule, which takes the place of `adapt.final_lr_share`.
    """
    meta, learner, curve = problem.config.meta, problem.learner, Curve()
    target = network_weights(start)
    with torch.no_grad():
        weights = learner.fit(target, task, seed)
    watch(0, weights)

    if inner_steps := min(steps, meta.trained_steps):
        support = learner.stream(task, seed, "support")
    for step in range(1, inner_steps + 1):
        batch, leaves = collected(support, weights), as_leaves(weights)
        loss = learner.loss(leaves, target, batch)
        curve.add_reward(batch)
        curve.losses.append(checked_loss(loss, meta.max_loss))
        weights = detached(inner_step(meta, start, leaves, loss))
        watch(step, weights)

    if steps > inner_steps:
        tuner = FineTuner(problem, weights)
        weights = tuner.weights
        shares = (1.0, problem.config.adapt.final_lr_share) if lr_share is None else (lr_share, lr_share)
        for step in tuner.steps(task, seed, steps - inner_steps, shares, curve):
            watch(inner_steps + step, weights)
    return weights, curve
