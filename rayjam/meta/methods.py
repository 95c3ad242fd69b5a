"""Each meta-method's gradient for one task. A result depends only on (task, seed, weights, target)."""

import torch

from rayjam.meta.adaptation import adapt_weights
from rayjam.meta.inner import inner_step, network_weights
from rayjam.meta.learners import Learner
from rayjam.meta.online import Curve
from rayjam.meta.problem import Problem, Task, Weights
from rayjam.meta.weights import as_leaves, checked_loss, collected, gradient


def task_gradient(
    problem: Problem, weights: Weights, target: Weights, task: Task, seed: int, lr_share: float = 1.0
) -> tuple[Weights, Curve]:
    """The direction that the outer update descends for this task.

    maml         d/dθ L_query(θ'), where θ' = θ - α d/dθ L_support(θ)
    first-order  the same, with the support gradient held constant
    joint        d/dθ of the mean loss on the same amount of data, with no inner step
    reptile      θ - θ', where θ' comes from online learning at `lr_share` of its step size

    With `meta.start_loss`, the first two descend the mean of L_support(θ) and L_query(θ').
    """
    meta, learner = problem.config.meta, problem.learner
    if meta.method == "reptile":
        adapted, curve = adapt_weights(problem, weights, task, seed, meta.online_steps, lr_share)
        return {name: weights[name] - adapted[name] for name in weights}, curve

    leaves, target, second_order = as_leaves(weights), network_weights(target), meta.method == "maml"
    adapted = _fitted(learner, network_weights(leaves), task, seed, second_order)
    losses = []
    if meta.inner_steps:
        support = learner.stream(task, seed, "support")
    for step in range(meta.inner_steps):
        loss = learner.loss(adapted, target, collected(support, adapted))
        if meta.method == "joint" or (meta.start_loss and step == 0):
            losses.append(loss)
        if meta.method != "joint":
            adapted = inner_step(meta, leaves, adapted, loss, second_order)

    query = collected(learner.stream(task, seed, "query"), adapted)
    loss = torch.stack([*losses, learner.loss(adapted, target, query)]).mean()
    curve = Curve(losses=[checked_loss(loss, meta.max_loss)])
    curve.add_reward(query)
    return gradient(loss, leaves), curve


def _fitted(learner: Learner, leaves: Weights, task: Task, seed: int, differentiate: bool) -> Weights:
    if differentiate:
        return learner.fit(leaves, task, seed)
    with torch.no_grad():
        fitted = learner.fit(leaves, task, seed)
    return {
        name: tensor if tensor is leaves[name] else tensor.detach().requires_grad_()
        for name, tensor in fitted.items()
    }
