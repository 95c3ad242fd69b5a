"""Weights between tensors, arrays and devices."""

import math
import warnings
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from rayjam.errors import InputError, RunError
from rayjam.meta.problem import Batch, Stream, Weights

Arrays = dict[str, np.ndarray]


def to_arrays(weights: Weights) -> Arrays:
    """NumPy views of CPU tensors, and copies of the others."""
    return {name: tensor.detach().cpu().numpy() for name, tensor in weights.items()}


def to_tensors(arrays: Mapping[str, np.ndarray], device: str = "cpu") -> Weights:
    """Copies as tensors: arrays that came through Ray are read-only."""
    return {name: torch.from_numpy(np.array(array)).to(device) for name, array in arrays.items()}


def viewed(arrays: Mapping[str, np.ndarray], device: str) -> Weights:
    """Tensors that are only to be read. On the CPU they are the arrays' own memory."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # torch has no read-only tensor
        return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}


def copied(weights: Weights, device: str | None = None) -> Weights:
    """Detached copies, on `device` if one is given."""
    return {name: tensor.detach().to(device or tensor.device, copy=True) for name, tensor in weights.items()}


def detached(weights: Weights) -> Weights:
    return {name: tensor.detach() for name, tensor in weights.items()}


def as_leaves(weights: Weights) -> Weights:
    """The same memory, as the start of a new graph."""
    return {name: tensor.detach().requires_grad_() for name, tensor in weights.items()}


def collected(stream: Stream, weights: Weights) -> Batch:
    """A batch that no gradient flows through."""
    with torch.no_grad():
        return stream.collect(detached(weights))


def gradient(loss: Tensor, weights: Weights, create_graph: bool = False, keep_graph: bool = False) -> Weights:
    """d loss / d weights, with zeros for the weights that the loss does not use."""
    parts = torch.autograd.grad(
        loss,
        list(weights.values()),
        retain_graph=create_graph or keep_graph,
        create_graph=create_graph,
        materialize_grads=True,
    )
    return dict(zip(weights, parts, strict=True))


def checked_loss(loss: Tensor, limit: float) -> float:
    """The loss as a number; a diverging one fails the run."""
    value = loss.item()
    if not math.isfinite(value) or abs(value) > limit:
        raise RunError(
            f"training diverged: the loss reached {value:.3g} (meta.max_loss is {limit:g}). "
            "Lower meta.outer_lr, meta.inner_lr or adapt.lr"
        )
    return value


def check_device(device: str) -> None:
    """Refuse a GPU that this machine does not have."""
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise InputError(f"device={device}, but torch finds {torch.cuda.device_count()} CUDA devices here")


def under(state: Arrays, prefix: str) -> Arrays:
    """The entries named `prefix/...`, without the prefix."""
    return {
        key.removeprefix(prefix + "/"): value for key, value in state.items() if key.startswith(prefix + "/")
    }


def prefixed(state: Arrays, prefix: str) -> Arrays:
    return {f"{prefix}/{key}": value for key, value in state.items()}
