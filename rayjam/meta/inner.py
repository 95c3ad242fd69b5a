"""MAML's inner step, which training differentiates through and adaptation repeats."""

from fnmatch import fnmatchcase

import torch
from torch import Tensor

from rayjam.config import MetaSettings, suggestion
from rayjam.errors import InputError
from rayjam.meta.problem import Problem, Weights
from rayjam.meta.weights import gradient

STEP_SIZE = "step_size:"
"""A learnt step size is kept among the weights, under this and the name of the tensor that it moves."""
STEP_SIZE_PACE = 5.0
"""α = inner_lr × exp(pace × s). Adam moves s no faster than a weight, and α has decades to cover."""
MOST_GROWTH = 100.0
"""Of α. A Q-learner's can else grow until one batch decides a weight: the loss falls, and the return too."""


def chosen_names(meta: MetaSettings, key: str, weights: Weights) -> list[str]:
    """The tensors that `meta.inner_weights` or `meta.pool_weights` chooses, with any step sizes of theirs."""
    return matching_names(getattr(meta, key) or ["*"], weights, f"meta.{key}")


def matching_names(patterns: list[str], weights: Weights, key: str) -> list[str]:
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in weights):
            raise InputError(
                f"{key}: no weights match '{pattern}'{suggestion(pattern, weights)}. "
                f"The network has {', '.join(network_weights(weights))}"
            )
    return [
        name for name in weights if any(fnmatchcase(name.removeprefix(STEP_SIZE), one) for one in patterns)
    ]


def starting_weights(problem: Problem, seed: int) -> Weights:
    """The network's fresh weights and, if they are learnt, a step size for each row of the inner ones."""
    meta, weights = problem.config.meta, problem.initial_weights(seed)
    names = chosen_names(meta, "inner_weights", weights)
    if not (meta.learn_inner_lr and meta.method in ("maml", "first-order")):
        return weights
    shapes = {name: (*weights[name].shape[:1], *[1] * (weights[name].ndim - 1)) for name in names}
    return weights | {STEP_SIZE + name: torch.zeros(shape) for name, shape in shapes.items()}


def network_weights(weights: Weights) -> Weights:
    """Without the learnt step sizes, which a problem never sees."""
    return {name: tensor for name, tensor in weights.items() if not name.startswith(STEP_SIZE)}


def inner_step(
    meta: MetaSettings, start: Weights, weights: Weights, loss: Tensor, second_order: bool = False
) -> Weights:
    """θ' = θ - α dL/dθ on the chosen tensors, with the step sizes of `start`."""
    chosen = {name: weights[name] for name in chosen_names(meta, "inner_weights", weights)}
    slopes = gradient(loss, chosen, second_order, keep_graph=meta.start_loss)
    for name, slope in slopes.items():
        if meta.learn_inner_lr and STEP_SIZE + name in start:
            slopes[name] = slope * (STEP_SIZE_PACE * start[STEP_SIZE + name]).exp().clamp(max=MOST_GROWTH)
    return weights | {
        name: torch.add(weights[name], slope, alpha=-meta.inner_lr) for name, slope in slopes.items()
    }
