"""A dense layer for small matrices, where acting and target networks spend their time."""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayjam.jamming.kernels.fastmath import F32, kernel
from rayjam.jamming.kernels.lanes import add_scaled, at_least, filled, load, store, summed_product

TILE = 32


def dense_layer(matrix: Tensor, bias: Tensor, inputs: Tensor, relu: bool = False) -> Tensor:
    """matrix @ inputs + bias, for (batch, out, in), (batch, out, 1) and (batch, in, columns)."""
    needs_torch = torch.compiler.is_exporting() or (torch.is_grad_enabled() and matrix.requires_grad)
    if needs_torch or not matrix.is_cpu or matrix.dtype != torch.float32:
        outputs = torch.baddbmm(bias, matrix, inputs)
        return outputs.relu_() if relu else outputs
    layer, columns = (_tiled, inputs) if inputs.shape[2] >= TILE else (_narrow(inputs.shape[1]), inputs.mT)
    return torch.from_numpy(layer(*contiguous_arrays(matrix, bias, columns), F32(0 if relu else -math.inf)))


def contiguous_arrays(*tensors: Tensor) -> list[np.ndarray]:
    """For tensors that autograd is not following."""
    return [tensor.contiguous().numpy() for tensor in tensors]


@cache
def _narrow(depth: int) -> Any:
    @kernel
    def by_dot_products(
        matrix: np.ndarray, bias: np.ndarray, vectors: np.ndarray, floor: float
    ) -> np.ndarray:
        (batch, rows, _), columns = matrix.shape, vectors.shape[1]
        out = np.empty((batch, rows, columns), F32)
        for n in range(batch):
            for column in range(columns):
                x = load(vectors, (n * columns + column) * depth, depth)
                for row in range(rows):
                    total = summed_product(load(matrix, (n * rows + row) * depth, depth), x)
                    out[n, row, column] = max(total + bias[n, row, 0], floor)
        return out

    return by_dot_products


@kernel
def _tiled(matrix: np.ndarray, bias: np.ndarray, inputs: np.ndarray, floor: float) -> np.ndarray:
    """Four rows by 32 columns at a time. A last tile that would not fit overlaps the one before."""
    batch, rows, depth = matrix.shape
    columns = inputs.shape[2]
    out = np.empty((batch, rows, columns), F32)
    for n in range(batch):
        for tile in range(0, columns, TILE):
            column = min(tile, columns - TILE)
            for a in range(0, rows, 4):
                b, c, d = min(a + 1, rows - 1), min(a + 2, rows - 1), min(a + 3, rows - 1)
                sum_a, sum_b = filled(bias[n, a, 0], TILE), filled(bias[n, b, 0], TILE)
                sum_c, sum_d = filled(bias[n, c, 0], TILE), filled(bias[n, d, 0], TILE)
                for k in range(depth):
                    x = load(inputs, (n * depth + k) * columns + column, TILE)
                    sum_a, sum_b = (
                        add_scaled(sum_a, matrix[n, a, k], x),
                        add_scaled(sum_b, matrix[n, b, k], x),
                    )
                    sum_c, sum_d = (
                        add_scaled(sum_c, matrix[n, c, k], x),
                        add_scaled(sum_d, matrix[n, d, k], x),
                    )
                for row, total in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d)):
                    store(out, (n * rows + row) * columns + column, at_least(total, floor))
    return out


def rows_layer(rows: Any, matrix: Any, bias: Any, relu: bool) -> Any:
    """rows @ matrix + bias, on tensors or on arrays. For a hundred rows, arrays take half the time."""
    if isinstance(rows, np.ndarray):
        return _by_rows(min(matrix.shape[1], 2 * TILE))(rows, matrix, bias, 0.0 if relu else -math.inf)
    outputs = torch.addmm(bias, rows, matrix)
    return outputs.relu_() if relu else outputs


@cache
def _by_rows(tile: int) -> Any:
    @kernel
    def four_at_a_time(rows: np.ndarray, matrix: np.ndarray, bias: np.ndarray, floor: float) -> np.ndarray:
        count, (depth, columns) = len(rows), matrix.shape
        out = np.empty((count, columns), F32)
        for start in range(0, columns, tile):
            column = min(start, columns - tile)
            for a in range(0, count, 4):
                b, c, d = min(a + 1, count - 1), min(a + 2, count - 1), min(a + 3, count - 1)
                sum_a = sum_b = sum_c = sum_d = load(bias, column, tile)
                for k in range(depth):
                    x = load(matrix, k * columns + column, tile)
                    sum_a, sum_b = add_scaled(sum_a, rows[a, k], x), add_scaled(sum_b, rows[b, k], x)
                    sum_c, sum_d = add_scaled(sum_c, rows[c, k], x), add_scaled(sum_d, rows[d, k], x)
                for row, total in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d)):
                    store(out, row * columns + column, at_least(total, floor))
        return out

    return four_at_a_time
