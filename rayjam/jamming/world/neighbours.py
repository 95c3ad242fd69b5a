"""Neighbours (Eq. 4) and their mean action (Eq. 17), found with a grid."""

import math

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32, kernel, mix, uniform


@kernel
def _mean_actions(
    tx: np.ndarray,
    rx: np.ndarray,
    actions: np.ndarray,
    channels: int,
    grid: np.ndarray,
    width: int,
    lost_share: float,
    key: int,
) -> tuple[np.ndarray, np.ndarray, bool]:
    reach, per_metre, columns, rows = grid[0], grid[1], int(grid[2]), int(grid[3])
    envs, pairs = actions.shape
    used, shares = np.zeros((envs, pairs, width), np.int16), np.zeros((envs, pairs, width), F32)
    # A margin of empty cells on every side lets each receiver read a whole 2 × 2 block.
    stride = columns + 2
    starts = np.empty(stride * (rows + 2) + 2, np.int32)
    cells, corners = np.empty(pairs, np.uint32), np.empty(pairs, np.uint32)
    announced, near = np.empty(pairs, np.uint32), np.empty(pairs + 1, np.uint32)
    places = np.empty(pairs, np.uint32)
    last_heard_by, column_of = np.full(channels + 1, -1, np.int32), np.zeros(channels + 1, np.int32)
    xs, ys, zs = np.empty(pairs, F32), np.empty(pairs, F32), np.empty(pairs, F32)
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
            places[n] = place = np.uint32(starts[cells[n]])
            announced[place] = actions[env, n]
            xs[place], ys[place], zs[place] = tx[0, env, n], tx[1, env, n], tx[2, env, n]
        for n in range(pairs):
            x, y, z, corner = rx[0, env, n], rx[1, env, n], rx[2, env, n], corners[n]
            upper, lower = starts[corner], starts[np.uint32(corner + stride)]
            in_upper = starts[np.uint32(corner + 2)] - upper
            # One loop over both rows, with no branch inside: mispredictions are most of the cost here.
            found, gap = np.uint32(0), lower - upper - in_upper
            for step in range(in_upper + starts[np.uint32(corner + stride + 2)] - lower):
                place = np.uint32(upper + step + gap * (step >= in_upper))
                near[found] = announced[place]
                squared_m = (xs[place] - x) ** 2 + (ys[place] - y) ** 2 + (zs[place] - z) ** 2
                found = np.uint32(found + ((squared_m <= reach * reach) & (place != places[n])))
            if lost_share:
                in_range, found, stream = found, np.uint32(0), mix(key, env * pairs + n)
                for i in range(in_range):
                    near[found] = near[i]
                    found = np.uint32(found + (uniform(mix(stream, i)) >= lost_share))
            filled, share = 0, F32(1) / F32(found)
            for i in range(found):
                channel, is_new = near[i], last_heard_by[near[i]] != env * pairs + n
                column = np.uint32(column_of[channel] + is_new * (filled - column_of[channel]))
                filled += is_new & (channel < channels)
                if filled > width:
                    return used, shares, False
                if channel < channels:
                    last_heard_by[channel], column_of[channel] = env * pairs + n, column
                    used[env, n, column] = channel
                    shares[env, n, column] += share
    return used, shares, True


class Neighbourhood:
    """Pair i neighbours pair n when i's transmitter is within range of n's receiver."""

    def __init__(self, scenario: Scenario, tx: np.ndarray, rx: np.ndarray, seed: int) -> None:
        self._ends, self._seed, self._lost_share = (tx, rx), seed, F32(scenario.sensing.lost_announcements)
        (width, depth), reach = scenario.area_m, scenario.neighbour_range_m
        cell_m = max(2.001 * reach, math.sqrt(width * depth / scenario.pairs / 2), max(width, depth) / 1000)
        self._grid = np.array([reach, 1 / cell_m, width / cell_m + 1.001, depth / cell_m + 1.001], F32)
        self._channels = scenario.channels
        self._width = 4

    def mean_actions(self, actions: np.ndarray, slot: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the neighbours' one-hot actions, as channels and their shares, padded with zeros.

        Both are (environments, pairs, width). An idle neighbour counts, and adds to no channel. One whose
        announcement is lost in this slot does not count.
        """
        while True:
            used, shares, fitted = _mean_actions(
                *self._ends,
                actions,
                self._channels,
                self._grid,
                self._width,
                self._lost_share,
                self._seed ^ slot,
            )
            if fitted:
                return used, shares
            self._width += self._width // 2
