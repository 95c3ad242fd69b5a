"""Arithmetic on rows that are padded to whole vectors, since the compiler leaves short rows scalar."""

from typing import Any

import numpy as np

from rayjam.jamming.kernels.fastmath import F32, inline
from rayjam.jamming.kernels.lanes import add_scaled, filled, load, store

VECTOR = 16


@inline
def padded(length: int) -> int:
    return (length + VECTOR - 1) // VECTOR * VECTOR


@inline
def squared_distances(out: np.ndarray, row: int, points: np.ndarray, source: int) -> None:
    """out[row, n] = |points[:, n] - points[:, source]|², for points (3, width)."""
    width = points.shape[1]
    for start in range(0, width, VECTOR):
        total = filled(F32(0), VECTOR)
        for axis in range(3):
            apart = add_scaled(
                filled(-points[axis, source], VECTOR), F32(1), load(points, axis * width + start, VECTOR)
            )
            total = add_scaled(total, apart, apart)
        store(out, row * width + start, total)


@inline
def add_rows(totals: np.ndarray, to: int, scale: Any, values: np.ndarray, row: int, count: int) -> None:
    """totals[to : to + count] += scale × values[row : row + count]."""
    width = totals.shape[1]
    for start in range(0, count * width, VECTOR):
        place, more = to * width + start, load(values, row * width + start, VECTOR)
        store(totals, place, add_scaled(load(totals, place, VECTOR), scale, more))


@inline
def clear(rows: np.ndarray) -> None:
    for start in range(0, rows.size, VECTOR):
        store(rows, start, filled(F32(0), VECTOR))
