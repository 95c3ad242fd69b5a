"""A pair's observation as one vector. Few entries are non-zero, so it is built as (column, value) lists.

| Columns  | Content                                                                                   |
|----------|-------------------------------------------------------------------------------------------|
| 1        | The last slot's ACK                                                                       |
| channels | The jammed flags                                                                          |
| 2 J      | The transmitter's, then the receiver's, distance to each jammer, over the area's diagonal |
| channels | The neighbours' mean action, unless `mean_action` is off                                  |
| channels | With sensing: the last slot's energy on each channel, in units of 100 dB over the noise   |
| 1        | With sensing: the own link's mean SNR over the threshold, in units of 100 dB              |
| channels | With `reading_ages`: 1 / (1 + the age of each channel's reading, in slots)                |
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rayjam.config.jamming import AgentSettings
from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32, kernel
from rayjam.jamming.world.readings import Readings

DB_UNIT = 100


@kernel
def _paper_lists(
    delivered: np.ndarray,
    jammed: np.ndarray,
    distances: np.ndarray,
    diagonal_m: float,
    neighbours: tuple[np.ndarray, np.ndarray],
    constant_column: int,
) -> tuple[np.ndarray, np.ndarray]:
    (envs, pairs), (_, views, channels), count = delivered.shape, jammed.shape, len(distances)
    used, shares = neighbours
    most_jammed = 0
    for env in range(envs):
        for view in range(views):
            length = 0
            for channel in range(channels):
                length += jammed[env, view, channel]
            most_jammed = max(most_jammed, length)
    first_jammed = 1 + 2 * count
    first_neighbour = first_jammed + most_jammed
    width = first_neighbour + used.shape[2] + 1
    columns, values = np.zeros((envs, pairs, width), np.int16), np.zeros((envs, pairs, width), F32)
    for env in range(envs):
        for n in range(pairs):
            values[env, n, 0] = F32(delivered[env, n] > 0.5)
            if n < views:
                place = np.uint32(first_jammed)
                for channel in range(
                    channels
                ):  # with no branch: the next entry overwrites one that is not set
                    flag = jammed[env, n, channel]
                    columns[env, n, place], values[env, n, place] = (1 + channel) * flag, flag
                    place = np.uint32(place + flag)
            for i in range(used.shape[2]):
                place = np.uint32(first_neighbour + i)
                columns[env, n, place] = channels + first_jammed + used[env, n, i]
                values[env, n, place] = shares[env, n, i]
            place = np.uint32(width - 1)
            columns[env, n, place], values[env, n, place] = constant_column, 1
        for i in range(2 * count):
            place, row = np.uint32(1 + i), distances[i % count, i // count, env]
            for n in range(pairs):
                columns[env, n, place], values[env, n, place] = channels + place, row[n] * F32(1 / diagonal_m)
        for i in range(most_jammed if views == 1 else 0):
            place = np.uint32(first_jammed + i)
            column, value = columns[env, 0, place], values[env, 0, place]
            for n in range(pairs):
                columns[env, n, place], values[env, n, place] = column, value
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


@dataclass(frozen=True)
class Observer:
    channels: int
    jammers: int
    diagonal_m: float
    mean_action: bool = True
    sensing: bool = False
    ages: bool = False

    @classmethod
    def of(cls, scenario: Scenario, agent: AgentSettings) -> Self:
        sensing = agent.observation == "sensing"
        return cls(
            scenario.channels,
            scenario.jammers,
            math.hypot(*scenario.area_m),
            agent.mean_action,
            sensing,
            agent.reading_ages,
        )

    @cached_property
    def size(self) -> int:
        blocks = 1 + self.mean_action + self.sensing + self.ages
        return 1 + 2 * self.jammers + blocks * self.channels + self.sensing

    def lists(self, readings: Readings) -> tuple[np.ndarray, np.ndarray]:
        """Columns and values, (environments, pairs, width); the padding has the value 0.

        Column `size` holds a constant 1, which makes a layer's bias one more row of its weights.
        """
        shape = readings.actions.shape
        neighbours = (
            readings.mean_actions()
            if self.mean_action
            else (np.zeros((*shape, 0), np.int16), np.zeros((*shape, 0), F32))
        )
        sensor = readings.sensor
        columns, values = _paper_lists(
            readings.delivered,
            sensor.jammed,
            readings.jammer_distances_m,
            self.diagonal_m,
            neighbours,
            self.size,
        )
        parts = []
        if self.sensing:
            parts += [np.asarray(sensor.energy_db) / F32(DB_UNIT), readings.link_margin_db / F32(DB_UNIT)]
        if self.ages:
            parts.append(np.broadcast_to(1 / (1 + sensor.age.astype(F32)), (*shape, self.channels)))
        if not parts:
            return columns, values
        extra = np.dstack(parts)
        places = np.arange(self.size - extra.shape[2], self.size, dtype=np.int16)
        return np.dstack([columns, np.broadcast_to(places, extra.shape)]), np.dstack([values, extra])

    def vectors(self, readings: Readings) -> np.ndarray:
        """(environments, pairs, size)."""
        return densify(*self.lists(readings), self.size + 1)[..., :-1]
