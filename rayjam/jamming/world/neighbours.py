"""Neighbours (Eq. 4) and their mean action (Eq. 17), found with a grid."""

import math

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32, kernel


@kernel
def _mean_actions(
    tx: np.ndarray, rx: np.ndarray, actions: np.ndarray, channels: int, grid: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, bool]:
    reach, per_metre, columns, rows = grid[0], grid[1], int(grid[2]), int(grid[3])
    envs, pairs = actions.shape
    used, shares = np.zeros((envs, pairs, width), np.int16), np.zeros((envs, pairs, width), F32)
    # A margin of empty cells on every side lets each receiver read a whole 2 × 2 block.
    stride = columns + 2
    starts = np.empty(stride * (rows + 2) + 2, np.int32)
    cells, corners = np.empty(pairs, np.int32), np.empty(pairs, np.int32)
    order, near = np.empty(pairs, np.int32), np.empty(pairs + 1, np.int32)
    xs, ys = np.empty(pairs, F32), np.empty(pairs, F32)
    for env in range(envs):
        for n in range(pairs):
            cell_y, cell_x = np.int32(tx[1, env, n] * per_metre), np.int32(tx[0, env, n] * per_metre)
            cells[n] = (cell_y + 1) * stride + cell_x + 1
            top = min(max((rx[1, env, n] - reach) * per_metre + F32(1), F32(0)), F32(rows))
            left = min(max((rx[0, env, n] - reach) * per_metre + F32(1), F32(0)), F32(columns))
            corners[n] = np.int32(top) * stride + np.int32(left)
        starts[:] = 0
        for n in range(pairs):
            starts[cells[n]] += 1
        for cell in range(1, starts.size):
            starts[cell] += starts[cell - 1]
        for n in range(pairs):
            starts[cells[n]] -= 1
            place = starts[cells[n]]
            order[place], xs[place], ys[place] = n, tx[0, env, n], tx[1, env, n]
        for n in range(pairs):
            x, y, corner = rx[0, env, n], rx[1, env, n], corners[n]
            upper, lower = starts[corner], starts[corner + stride]
            in_upper = starts[corner + 2] - upper
            found = 0
            # One loop over both rows, with no branch inside: mispredictions are most of the cost here.
            for step in range(in_upper + starts[corner + stride + 2] - lower):
                place = upper + step if step < in_upper else lower + step - in_upper
                near[found] = order[place]
                found += ((xs[place] - x) ** 2 + (ys[place] - y) ** 2 <= reach * reach) & (order[place] != n)
            filled = 0
            for i in range(found):
                channel, column = actions[env, near[i]], 0
                if channel == channels:
                    continue
                while column < filled and used[env, n, column] != channel:
                    column += 1
                if column == width:
                    return used, shares, False
                filled = max(filled, column + 1)
                used[env, n, column] = channel
                shares[env, n, column] += F32(1) / F32(found)
    return used, shares, True


class Neighbourhood:
    """Pair i neighbours pair n when i's transmitter is within range of n's receiver."""

    def __init__(self, scenario: Scenario) -> None:
        (width, depth), reach = scenario.area_m, scenario.neighbour_range_m
        cell_m = max(2.001 * reach, math.sqrt(width * depth / scenario.pairs / 2), max(width, depth) / 1000)
        self._grid = np.array([reach, 1 / cell_m, width / cell_m + 1.001, depth / cell_m + 1.001], F32)
        self._channels = scenario.channels
        self._width = 4

    def mean_actions(
        self, tx: np.ndarray, rx: np.ndarray, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the neighbours' one-hot actions, as channels and their shares, padded with zeros.

        Both are (environments, pairs, width). An idle neighbour counts, and adds to no channel.
        """
        while True:
            used, shares, fitted = _mean_actions(tx, rx, actions, self._channels, self._grid, self._width)
            if fitted:
                return used, shares
            self._width += self._width // 2
