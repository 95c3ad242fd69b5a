"""A batched matrix product whose input is a few (column, value) pairs, differentiable to any order."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayjam.jamming.dense import contiguous_arrays
from rayjam.jamming.fastmath import kernel
from rayjam.jamming.lanes import add_scaled, filled, load, store


def sparse_product(table: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """out[n, s] = Σ_k values[s, n, k] table[n, columns[s, n, k]].

    `table` is (pairs, rows, width), the lists are (samples, pairs, k), and the result is (pairs, samples, width).
    """
    if table.is_cpu:
        return (
            _Gather.apply(table, columns, values) if table.requires_grad else _gather(table, columns, values)
        )
    return indexed_product(table, columns, values)


def indexed_product(table: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """The same in plain torch, for a GPU."""
    pairs = torch.arange(len(table), device=table.device)[:, None]
    return torch.einsum("snk,snkw->nsw", values.to(table.dtype), table[pairs, columns.long()])


@cache
def _kernels(width: int) -> tuple[Any, Any]:
    """Compiled for one width: a row is then a few vector registers."""

    @kernel
    def gather(table: np.ndarray, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        (samples, pairs, entries), rows = columns.shape, table.shape[1]
        out = np.empty((pairs, samples, width), table.dtype)
        for n in range(pairs):
            for s in range(samples):
                total = filled(table.dtype.type(0), width)
                for k in range(entries):
                    if values[s, n, k] != 0:
                        row = load(table, (n * rows + columns[s, n, k]) * width, width)
                        total = add_scaled(total, values[s, n, k], row)
                store(out, (n * samples + s) * width, total)
        return out

    @kernel
    def scatter(out: np.ndarray, columns: np.ndarray, values: np.ndarray, rows: int) -> np.ndarray:
        samples, pairs, entries = columns.shape
        table = np.empty((pairs, rows, width), out.dtype)
        for n in range(pairs):
            for row in range(rows):
                store(table, (n * rows + row) * width, filled(out.dtype.type(0), width))
            for s in range(samples):
                slope = load(out, (n * samples + s) * width, width)
                for k in range(entries):
                    if values[s, n, k] != 0:
                        start = (n * rows + columns[s, n, k]) * width
                        store(table, start, add_scaled(load(table, start, width), values[s, n, k], slope))
        return table

    return gather, scatter


def _gather(table: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    return torch.from_numpy(_kernels(table.shape[2])[0](*contiguous_arrays(table, columns, values)))


class _Gather(torch.autograd.Function):
    """Linear in the table, so its derivative is its transpose, `_Scatter`, and the other way round."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        ctx.lists, ctx.rows = (columns, values), table.shape[1]
        return _gather(table, columns, values)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        return _Scatter.apply(grads[0], *ctx.lists, ctx.rows), None, None


class _Scatter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, out: Tensor, columns: Tensor, values: Tensor, rows: int) -> Tensor:
        ctx.lists = columns, values
        return torch.from_numpy(_kernels(out.shape[2])[1](*contiguous_arrays(out, columns, values), rows))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None, None]:
        return _Gather.apply(grads[0], *ctx.lists), None, None, None
