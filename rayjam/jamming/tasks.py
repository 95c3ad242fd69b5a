"""Tasks: where the jammers are and how they behave.

The grid's cells are divided among the splits once and for all, so whatever the seed, the task counts and
the number of jammers, no held-out task has a jammer where a training task had one.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from rayjam.config.jammer import JammerSettings
from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.world.ground_loss import mast_m

SPLITS = ("train", "validation", "test")
SPLIT_ENDS = (0.6, 0.8)


@dataclass(frozen=True)
class JammerPlan:
    """All that a task fixes about one group of jammers."""

    cells: tuple[int, ...]
    behaviour: str
    step: int
    pattern_seed: int
    first: int = 0
    """The place of its first jammer among all of the scenario's."""


@lru_cache(maxsize=64)
def _cells_of(split: str, grids: tuple[tuple[tuple[int, int, int], float], ...]) -> np.ndarray:
    """The split's cells in the last of some (grid, ceiling). A place on an earlier grid keeps its split."""
    owners: dict[tuple[float, ...], str] = {}
    for grid, ceiling_m in grids:
        order = np.random.default_rng(0).permutation(math.prod(grid))
        parts = dict(
            zip(SPLITS, np.split(order, [round(end * len(order)) for end in SPLIT_ENDS]), strict=True)
        )
        if len(set(grids)) == 1:
            return parts[split]
        cells = [
            cell
            for name, part in parts.items()
            for cell, place in zip(part, _places(grid, ceiling_m, part).round(9).T.tolist(), strict=True)
            if owners.setdefault(tuple(place), name) == split
        ]
    return np.array(cells, int)


def _places(grid: tuple[int, int, int], ceiling_m: float, cells: Any) -> np.ndarray:
    """(3, cells): each one's centre as shares of the area's sides, and its layer's height."""
    column, row, layer = np.unravel_index(np.asarray(cells, int), grid)
    return np.array(
        [(column + 0.5) / grid[0], (row + 0.5) / grid[1], layer * ceiling_m / max(grid[2] - 1, 1)]
    )


def jammer_plan(
    scenario: Scenario, split: str, index: int, changed: bool = False, group: int = 0
) -> JammerPlan:
    """Task number `index` of a split, or with `changed` what its jammers turn to in mid-episode.

    Behaviours, their combinations across groups, and sweep steps are taken in turn, so that a few tasks cover
    them evenly.
    """
    groups = scenario.groups
    (settings, count), earlier = groups[group], groups[:group]
    rng = np.random.default_rng([SPLITS.index(split), index, changed, *([group] if group else [])])
    pattern_seed = int(rng.integers(2**63))
    allowed = _cells_of(split, tuple((one.grid, one.ceiling_m) for one, _ in groups[: group + 1]))
    given = [cell for one, _ in groups if one.grid == settings.grid for cell in one.cells or ()]
    if split == "train" and given:
        allowed = np.setdiff1d(allowed, given)
    if count and not len(allowed):
        raise InputError(f"scenario.jammer.grid has no cell left for the {split} tasks; use a finer one")
    cells = rng.choice(allowed, count, replace=count > len(allowed)).tolist()
    if settings.cells is not None and split != "train" and not changed:
        cells = settings.cells
    turn = index // math.prod(len(one.behaviour) for one, _ in earlier) + changed
    rounds = (index + changed) // math.prod(len(one.behaviour) for one, _ in groups)
    steps = settings.test_steps if split == "test" else settings.steps
    behaviour, step = settings.behaviour[turn % len(settings.behaviour)], steps[rounds % len(steps)]
    return JammerPlan(tuple(cells), behaviour, step, pattern_seed, sum(count for _, count in earlier))


def cell_positions(scenario: Scenario, settings: JammerSettings, cells: Any) -> np.ndarray:
    """(3, jammers) in metres: each cell's centre on the map, and its layer's height."""
    x, y, height_m = _places(settings.grid, settings.ceiling_m, cells)
    standing_m = np.where(height_m, height_m, mast_m(scenario.radio.ground_loss))
    return np.array([x * scenario.area_m[0], y * scenario.area_m[1], standing_m])


def task_facts(scenario: Scenario, split: str, index: int) -> dict[str, Any]:
    """JSON data: a task's groups of `jammers`, their `behaviour` in a few words, and a `description`."""
    groups = [
        _group_facts(scenario, split, index, group)
        for group, (_, count) in enumerate(scenario.groups)
        if count
    ]
    names = [
        one["behaviour"] + (f" then {one['changes_to']}" if "changes_to" in one else "") for one in groups
    ]
    texts = [
        f"{one['count']} {name}" + (f" (step {one['step']})" if "step" in one else "")
        for one, name in zip(groups, names, strict=True)
    ]
    capture = ["capture"] * bool(scenario.spectrum.file)
    return {
        "behaviour": " + ".join([*names, *capture]) or "none",
        "description": " + ".join([*texts, *capture]) or "no jammer",
        "jammers": groups,
    }


def _group_facts(scenario: Scenario, split: str, index: int, group: int) -> dict[str, Any]:
    (settings, count), plan = scenario.groups[group], jammer_plan(scenario, split, index, group=group)
    facts = {
        "behaviour": plan.behaviour,
        "count": count,
        "power_dbm": settings.power_dbm,
        "width": settings.width,
    }
    if plan.behaviour == "sweep":
        facts["step"] = plan.step
    if settings.change_slot:
        facts["changes_to"] = jammer_plan(scenario, split, index, True, group).behaviour
    places = cell_positions(scenario, settings, plan.cells).T.round(1).tolist()
    return facts | {"cells": list(plan.cells), "positions_m": places}


def parse_task_name(name: str) -> tuple[str, int]:
    """`test-3` is ("test", 3)."""
    split, _, index = name.partition("-")
    if split not in SPLITS or not index.isdecimal():
        raise InputError(f"task '{name}' is not named like train-0, validation-1 or test-2")
    return split, int(index)


def pair_names(scenario: Scenario) -> list[str]:
    """The agents of every environment view."""
    return [f"pair_{n}" for n in range(scenario.pairs)]
