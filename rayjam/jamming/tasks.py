"""Tasks: where the jammers are and how they behave.

The grid's cells are divided among the splits once and for all, so whatever the seed, the task counts and
the number of jammers, no held-out task has a jammer where a training task had one.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.errors import InputError

SPLITS = ("train", "validation", "test")
SPLIT_ENDS = (0.6, 0.8)


@dataclass(frozen=True)
class JammerPlan:
    """All that a task fixes about its jammers."""

    cells: tuple[int, ...]
    behaviour: str
    step: int
    pattern_seed: int


@lru_cache(maxsize=8)
def split_cells(cells: int) -> dict[str, np.ndarray]:
    order = np.random.default_rng(0).permutation(cells)
    return dict(zip(SPLITS, np.split(order, [round(end * cells) for end in SPLIT_ENDS]), strict=True))


def jammer_plan(scenario: Scenario, split: str, index: int, changed: bool = False) -> JammerPlan:
    """Task number `index` of a split, or with `changed` what its jammers turn to in mid-episode.

    Behaviours and sweep steps are taken in turn, so that a few tasks cover them evenly.
    """
    settings = scenario.jammer
    rng = np.random.default_rng([SPLITS.index(split), index, changed])
    pattern_seed = int(rng.integers(2**63))
    allowed = split_cells(math.prod(settings.grid))[split]
    if split == "train":
        allowed = np.setdiff1d(allowed, settings.cells or []) if settings.cells else allowed
    cells = rng.choice(allowed, scenario.jammers, replace=scenario.jammers > len(allowed)).tolist()
    if settings.cells is not None and split != "train" and not changed:
        cells = settings.cells
    rounds, turn = divmod(index + changed, len(settings.behaviour))
    steps = settings.test_steps if split == "test" else settings.steps
    return JammerPlan(tuple(cells), settings.behaviour[turn], steps[rounds % len(steps)], pattern_seed)


def cell_positions(scenario: Scenario, cells: Any) -> np.ndarray:
    """(3, jammers) in metres: each cell's centre on the map, and its layer's height."""
    grid = scenario.jammer.grid
    column, row, layer = np.unravel_index(np.asarray(cells, int), grid)
    return np.array(
        [
            (column + 0.5) * scenario.area_m[0] / grid[0],
            (row + 0.5) * scenario.area_m[1] / grid[1],
            layer * scenario.jammer.ceiling_m / max(grid[2] - 1, 1),
        ]
    )


def parse_task_name(name: str) -> tuple[str, int]:
    """`test-3` is ("test", 3)."""
    split, _, index = name.partition("-")
    if split not in SPLITS or not index.isdecimal():
        raise InputError(f"task '{name}' is not named like train-0, validation-1 or test-2")
    return split, int(index)
