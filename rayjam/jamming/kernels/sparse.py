"""Products with a few rows of each pair's weight table, differentiable to any order.

All three operations are derivatives of one sum, over pairs n, samples s and list entries k:

    Σ values[s, n, k] × (table[n, columns[s, n, k]] · vectors[n, s])

Each leaves out one of its three factors, so the derivatives of any one are the other two.
`table` is (pairs, rows, width), `vectors` (pairs, samples, width), and the lists (samples, pairs, k).
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayjam.jamming.kernels.dense import contiguous_arrays
from rayjam.jamming.kernels.fastmath import kernel
from rayjam.jamming.kernels.lanes import add_scaled, filled, load, prefetch, store, summed_product

TABLE, VECTORS, VALUES = range(3)


def weighted_rows(table: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """out[n, s] = Σ_k values[s, n, k] table[n, columns[s, n, k]]: a layer with a sparse input."""
    if not table.is_cpu:
        return indexed_weighted_rows(table, columns, values)
    return _leave_out(VECTORS, columns, table.shape[1], table, values)


def row_products(table: Tensor, columns: Tensor, vectors: Tensor) -> Tensor:
    """out[s, n, k] = table[n, columns[s, n, k]] · vectors[n, s]: a few of a layer's outputs."""
    if not table.is_cpu:
        return indexed_row_products(table, columns, vectors)
    return _leave_out(VALUES, columns, table.shape[1], table, vectors)


def indexed_weighted_rows(table: Tensor, columns: Tensor, values: Tensor) -> Tensor:
    """In plain torch, for a GPU."""
    return torch.einsum("snkw,snk->nsw", _rows(table, columns), values)


def indexed_row_products(table: Tensor, columns: Tensor, vectors: Tensor) -> Tensor:
    """In plain torch, for a GPU."""
    return torch.einsum("snkw,nsw->snk", _rows(table, columns), vectors)


def _rows(table: Tensor, columns: Tensor) -> Tensor:
    return table[torch.arange(len(table), device=table.device)[:, None], columns.long()]


def _leave_out(factor: int, columns: Tensor, rows: int, first: Tensor, second: Tensor) -> Tensor:
    """The sum's derivative by one factor, given the other two in their order."""
    if torch.is_grad_enabled() and (first.requires_grad or second.requires_grad):
        return _LeaveOut.apply(factor, columns, rows, first, second)
    return torch.from_numpy(
        _kernels(first.shape[2])[factor](*contiguous_arrays(columns, first, second), rows)
    )


class _LeaveOut(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, factor: int, columns: Tensor, rows: int, first: Tensor, second: Tensor) -> Tensor:
        ctx.factor, ctx.columns, ctx.rows = factor, columns, rows
        ctx.save_for_backward(first, second)
        return _leave_out(factor, columns, rows, first, second)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        factors = list(ctx.saved_tensors)
        factors.insert(ctx.factor, grads[0])
        given = [index for index in range(3) if index != ctx.factor]
        slopes = [
            _leave_out(index, ctx.columns, ctx.rows, *factors[:index], *factors[index + 1 :])
            if needed
            else None
            for index, needed in zip(given, ctx.needs_input_grad[3:], strict=True)
        ]
        return None, None, None, *slopes


@cache
def _kernels(width: int) -> tuple[Any, Any, Any]:
    """Compiled for one width: a row is then a few vector registers."""

    @kernel
    def to_table(columns: np.ndarray, vectors: np.ndarray, values: np.ndarray, rows: int) -> np.ndarray:
        samples, pairs, entries = columns.shape
        table = np.empty((pairs, rows, width), vectors.dtype)
        for n in range(pairs):
            for row in range(rows):
                store(table, (n * rows + row) * width, filled(vectors.dtype.type(0), width))
            for s in range(samples):
                vector = load(vectors, (n * samples + s) * width, width)
                for k in range(entries):
                    if values[s, n, k] != 0:
                        start = (n * rows + columns[s, n, k]) * width
                        store(table, start, add_scaled(load(table, start, width), values[s, n, k], vector))
        return table

    @kernel
    def to_vectors(columns: np.ndarray, table: np.ndarray, values: np.ndarray, rows: int) -> np.ndarray:
        samples, pairs, entries = columns.shape
        vectors = np.empty((pairs, samples, width), table.dtype)
        for n in range(pairs):
            for s in range(samples):
                total = filled(table.dtype.type(0), width)
                # The tables do not fit the cache, so the next pair's arrives while this one's is used.
                for ahead in range(s * rows // samples, (s + 1) * rows // samples if samples > 4 else 0):
                    prefetch(table, ((n + 1) * rows + ahead) * width, width)
                for k in range(entries):
                    row = load(table, (n * rows + columns[s, n, k]) * width, width)
                    total = add_scaled(total, values[s, n, k], row)
                store(vectors, (n * samples + s) * width, total)
        return vectors

    @kernel
    def to_values(columns: np.ndarray, table: np.ndarray, vectors: np.ndarray, rows: int) -> np.ndarray:
        samples, pairs, entries = columns.shape
        values = np.empty(columns.shape, table.dtype)
        for n in range(pairs):
            for s in range(samples):
                vector = load(vectors, (n * samples + s) * width, width)
                for k in range(entries):
                    values[s, n, k] = summed_product(
                        load(table, (n * rows + columns[s, n, k]) * width, width), vector
                    )
        return values

    return to_table, to_vectors, to_values
