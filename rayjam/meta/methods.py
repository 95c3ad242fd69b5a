"""Each meta-method's gradient for one task. A result depends only on (task, seed, weights, target)."""

import torch

from rayjam.meta.online import Curve, adapt_weights
from rayjam.meta.problem import Batch, Problem, Stream, Task, Weights
from rayjam.meta.weights import checked_loss, detached, gradient


def task_gradient(
    problem: Problem, weights: Weights, target: Weights, task: Task, seed: int, lr_share: float = 1.0
) -> tuple[Weights, Curve]:
    """The direction that the outer update descends for this task.

    maml         d/dθ L_query(θ'), where θ' = θ - α d/dθ L_support(θ)
    first-order  d/dθ' L_query(θ')
    joint        d/dθ of the mean loss on the same amount of data, with no inner step
    reptile      θ - θ', where θ' comes from online learning at `lr_share` of its step size
    """
    meta = problem.config.meta
    if meta.method == "reptile":
        adapted, curve = adapt_weights(problem, weights, task, seed, meta.online_steps, lr_share)
        return {name: weights[name] - adapted[name] for name in weights}, curve

    leaves = {name: tensor.requires_grad_() for name, tensor in detached(weights).items()}
    second_order = meta.method == "maml"
    adapted = _fitted(problem, leaves, task, seed, second_order)
    losses = []
    if meta.inner_steps:
        support = problem.stream(task, seed, "support")
    for _ in range(meta.inner_steps):
        loss = problem.loss(adapted, target, _collect(support, adapted))
        if meta.method == "joint":
            losses.append(loss)
        else:
            slope = gradient(loss, adapted, create_graph=second_order)
            adapted = {name: torch.add(adapted[name], slope[name], alpha=-meta.inner_lr) for name in adapted}

    query = _collect(problem.stream(task, seed, "query"), adapted)
    loss = torch.stack([*losses, problem.loss(adapted, target, query)]).mean()
    rewards = [query["reward"].mean().item()] if "reward" in query else []
    curve = Curve(rewards, [checked_loss(loss, meta.max_loss)])
    return gradient(loss, leaves), curve


def _fitted(problem: Problem, leaves: Weights, task: Task, seed: int, differentiate: bool) -> Weights:
    if differentiate:
        return problem.fit(leaves, task, seed)
    with torch.no_grad():
        fitted = problem.fit(leaves, task, seed)
    return {
        name: tensor if tensor is leaves[name] else tensor.detach().requires_grad_()
        for name, tensor in fitted.items()
    }


def _collect(stream: Stream, weights: Weights) -> Batch:
    with torch.no_grad():
        return stream.collect(detached(weights))
