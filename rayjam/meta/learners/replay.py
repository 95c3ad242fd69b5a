"""A ring buffer of experience."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rayjam.meta.problem import Batch
from rayjam.meta.weights import Arrays, prefixed, to_arrays, to_tensors, under


class Replay:
    """Keeps the newest `capacity` samples. A tensor's last axis may grow; older samples get zeros there."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.added = 0
        self._tensors: Batch = {}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, batch: Batch) -> None:
        count = min(len(next(iter(batch.values()))), self.capacity)
        start = self.added % self.capacity
        fits = min(count, self.capacity - start)
        for name, new in batch.items():
            stored, new = self._room_for(name, new.detach())
            if fits == len(new):
                stored[start : start + fits] = new
            else:
                stored[start : start + fits], stored[: count - fits] = new[-count:].split(
                    [fits, count - fits]
                )
        self.added += count

    def sample(self, size: int, rng: np.random.Generator) -> Batch:
        """`size` samples, drawn with replacement."""
        rows = torch.from_numpy(rng.integers(len(self), size=size))
        return {
            name: tensor.index_select(0, rows.to(tensor.device)) for name, tensor in self._tensors.items()
        }

    def minibatches(self, size: int, count: int, rng: np.random.Generator) -> list[Batch]:
        return [self.sample(size, rng) for _ in range(count)] if len(self) >= size else []

    def state(self) -> Arrays:
        filled = {name: tensor[: len(self)].clone() for name, tensor in self._tensors.items()}
        return prefixed(to_arrays(filled), "samples") | {"added": np.array(self.added)}

    def load_state(self, state: Arrays, device: str) -> None:
        self._tensors = {}
        for name, filled in to_tensors(under(state, "samples"), device).items():
            self._room_for(name, filled)[0][: len(filled)] = filled
        self.added = int(state["added"].item())

    def _room_for(self, name: str, new: Tensor) -> tuple[Tensor, Tensor]:
        if name not in self._tensors:
            self._tensors[name] = new.new_empty((self.capacity, *new.shape[1:]))
        stored = self._tensors[name]
        if new.shape[1:] != stored.shape[1:]:
            width = max(new.shape[-1], stored.shape[-1])
            stored, new = (_padded(tensor, width) for tensor in (stored, new))
            self._tensors[name] = stored
        return stored, new


def joined(batches: Sequence[Batch]) -> Batch:
    """One batch of all their samples, with zeros where a tensor's last axis has grown."""
    if len(batches) == 1:
        return batches[0]
    columns = {name: [batch[name] for batch in batches] for name in batches[0]}
    for name, parts in columns.items():
        if parts[0].ndim > 1:
            width = max(part.shape[-1] for part in parts)
            columns[name] = [_padded(part, width) for part in parts]
    return {name: torch.cat(parts) for name, parts in columns.items()}


def _padded(tensor: Tensor, width: int) -> Tensor:
    return (
        tensor
        if tensor.shape[-1] == width
        else torch.nn.functional.pad(tensor, (0, width - tensor.shape[-1]))
    )
