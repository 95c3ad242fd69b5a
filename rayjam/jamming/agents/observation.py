"""A pair's observation as one vector. Few entries are non-zero, so it is built as (column, value) lists.

| Columns  | Content                                                                                   |
|----------|-------------------------------------------------------------------------------------------|
| 1        | The last slot's ACK                                                                       |
| channels | 1 where a jammer was sensed at the end of the last slot                                   |
| 2 J      | The transmitter's, then the receiver's, distance to each jammer, over the area's diagonal |
| channels | The neighbours' mean action, unless `mean_action` is off                                  |
| channels | With sensing: the last slot's energy on each channel, in units of 100 dB over the noise   |
| 1        | With sensing: the own link's mean SNR over the threshold, in units of 100 dB              |
"""

import math
from dataclasses import dataclass

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32, kernel
from rayjam.jamming.world.simulator import Simulator
from rayjam.jamming.world.sinr import squared_to_jammer

DB_UNIT = 100


@kernel
def _paper_lists(
    delivered: np.ndarray,
    jammed: np.ndarray,
    ends: tuple[np.ndarray, np.ndarray],
    jammers: np.ndarray,
    neighbours: tuple[np.ndarray, np.ndarray],
    diagonal_m: float,
    constant_column: int,
) -> tuple[np.ndarray, np.ndarray]:
    (envs, pairs), (_, views, channels), count = delivered.shape, jammed.shape, jammers.shape[2]
    used, shares = neighbours
    lists, lengths = np.empty((envs, views, channels + 1), np.int16), np.zeros((envs, views), np.int64)
    for env in range(envs):
        for view in range(views):
            length = 0
            for channel in range(channels):
                lists[env, view, length] = 1 + channel
                length += jammed[env, view, channel]
            lengths[env, view] = length
    first_jammed = 1 + 2 * count
    first_neighbour = first_jammed + lengths.max()
    width = first_neighbour + used.shape[2] + 1
    columns, values = np.zeros((envs, pairs, width), np.int16), np.zeros((envs, pairs, width), F32)
    for env in range(envs):
        for end in range(2):
            xy = ends[end]
            for j in range(count):
                place = 1 + end * count + j
                for n in range(pairs):
                    columns[env, n, place] = channels + place
                    values[env, n, place] = np.sqrt(squared_to_jammer(xy, env, n, jammers, j)) * F32(
                        1 / diagonal_m
                    )
        for n in range(pairs):
            values[env, n, 0] = F32(delivered[env, n] > 0.5)
            columns[env, n, width - 1], values[env, n, width - 1] = constant_column, 1
            view = n if views > 1 else 0
            for i in range(lengths[env, view]):
                columns[env, n, first_jammed + i], values[env, n, first_jammed + i] = lists[env, view, i], 1
        for i in range(used.shape[2]):
            for n in range(pairs):
                columns[env, n, first_neighbour + i] = channels + first_jammed + used[env, n, i]
                values[env, n, first_neighbour + i] = shares[env, n, i]
    return columns, values


@kernel
def densify(columns: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """(environments, pairs, width) lists as (environments, pairs, size) vectors."""
    dense = np.zeros((*columns.shape[:2], size), F32)
    for env in range(columns.shape[0]):
        for n in range(columns.shape[1]):
            for i in range(columns.shape[2]):
                dense[env, n, columns[env, n, i]] += values[env, n, i]
    return dense


def link_margin_db(world: Simulator) -> np.ndarray:
    """How far each pair's own mean SNR is above the threshold."""
    return 10 * np.log10(world.wanted / world.law.threshold)


@dataclass(frozen=True)
class Observer:
    scenario: Scenario
    mean_action: bool = True
    sensing: bool = False

    @property
    def size(self) -> int:
        channels = self.scenario.channels
        return (
            1
            + channels
            + 2 * self.scenario.jammers
            + self.mean_action * channels
            + self.sensing * (channels + 1)
        )

    def lists(self, world: Simulator) -> tuple[np.ndarray, np.ndarray]:
        """Columns and values, (environments, pairs, width); the padding has the value 0.

        Column `size` holds a constant 1, which makes a layer's bias one more row of its weights.
        """
        shape = world.actions.shape
        neighbours = (
            world.mean_actions()
            if self.mean_action
            else (np.zeros((*shape, 0), np.int16), np.zeros((*shape, 0), F32))
        )
        columns, values = _paper_lists(
            *(world.delivered, world.sensor.jammed, (world.tx, world.rx), world.jammers.positions),
            *(neighbours, math.hypot(*self.scenario.area_m), self.size),
        )
        if not self.sensing:
            return columns, values
        extra = np.dstack([np.asarray(world.sensor.energy_db), link_margin_db(world)]) / F32(DB_UNIT)
        places = np.arange(self.size - extra.shape[2], self.size, dtype=np.int16)
        return np.dstack([columns, np.broadcast_to(places, extra.shape)]), np.dstack([values, extra])

    def vectors(self, world: Simulator) -> np.ndarray:
        """(environments, pairs, size)."""
        return densify(*self.lists(world), self.size + 1)[..., :-1]
