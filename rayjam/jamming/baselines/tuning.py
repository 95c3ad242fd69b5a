"""Tuning a rule for the scenario in hand, on its validation tasks, for the highest `fair_success`.

The result depends on the scenario alone, so every worker and every seed finds the same settings.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from rayjam.caches import cache_folder
from rayjam.compiling import source_digest
from rayjam.config.scenario import Scenario
from rayjam.jamming.baselines import BUILT_IN, rule_class
from rayjam.jamming.baselines.rule import merit
from rayjam.jamming.world.simulator import Decide, Simulator
from rayjam.meta import derive_seed

Values = dict[str, Any]

GRIDS: dict[str, list[Any]] = {
    "stay_failures": [3, 1, 2, 5, 8, 16, 32],
    "quietest_flees": [False, True],
    "quietest_failures": [2, 1, 3, 6, 16],
    "quietest_chance": [0.5, 0.03, 0.1, 0.25, 1.0],
    "listen_free_db": [26, 1, 8, 14, 20, 32, 38, 44, 52, 62],
    "listen_chance": [0.1, 0.01, 0.03, 0.3, 1.0],
    "listen_hold": [100, 10, 30, 300, 1000],
    "bandit_flees": [False, True],
    "bandit_memory": [0.95, 0.5, 0.8, 0.99, 0.998],
    "bandit_prior": [0.5, 0.2, 0.7, 0.85],
    "bandit_prior_slots": [1, 0.3, 4, 12],
    "forecast_in_step": [False, True],
    "forecast_stay": [0.1, 0.02, 0.3, 0.6],
    "forecast_risk": [1.0, 0.0, 0.3, 3.0],
    "forecast_chance": [0.3, 0.03, 0.1, 1.0],
    "power_margin_db": [200, 6, 12, 18, 24, 32, 40],
}
"""The values tried for each setting."""
SOURCES = (__name__, "rayjam.jamming.world.replayed_capture", "rayjam.jamming.world.replayed_flights")
MOST_PAIRS = 2000
STARTS, FINALISTS, MOST_TASKS = 10, 4, 4
SCREENING_SLOTS, FINAL_SLOTS = 300, 1000
ENOUGH_PAIRS, MOST_ENVIRONMENTS = 100, 8
"""A few pairs' score is mostly their luck in placement, and more environments cost little more time."""
MANY_PAIRS = 150
"""With more, one task is precise enough. Fewer slots would not do: they favour a rule that settles fast."""

_found: dict[str, Values] = {}


def tuned_settings(name: str, scenario: Scenario, validation_tasks: int) -> Values:
    """A rule's settings: those that the scenario gives, and the rest tuned. A subclass gets its parent's."""
    name = next((known for known, kind in BUILT_IN.items() if issubclass(rule_class(name), kind)), "")
    if not name or BUILT_IN[name].centralised:
        return {}
    keys = [key for key in GRIDS if key.startswith(f"{name}_")]
    keys += ["power_margin_db"] * (len(scenario.radio.levels_dbm) > 1)
    given = {key: getattr(scenario.rules, key) for key in keys}
    if None not in given.values():
        return given
    world = scenario.model_dump_json(exclude={"name": True, "pinned": True, "rules": True})
    files = [Path(file).stat() for file in (scenario.spectrum.file, *scenario.flights.files) if file]
    tasks = 1 if scenario.pairs > MANY_PAIRS else min(validation_tasks, MOST_TASKS)
    facts = [
        name,
        given,
        tasks,
        world,
        [(one.st_size, one.st_mtime_ns) for one in files],
        [source_digest(module) for module in SOURCES],
    ]
    key = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
    if key not in _found:
        _found[key] = _stored(key, scenario, lambda: _search(name, scenario, given, tasks))
    return dict(_found[key])


def _stored(key: str, scenario: Scenario, search: Callable[[], Values]) -> Values:
    """A user's own jammer may be edited at any time, so what was tuned against one is not kept."""
    has_own_code = any(":" in name for group, _ in scenario.groups for name in group.behaviour)
    folder = None if has_own_code else cache_folder("tuned-rules")
    if folder is None:
        return search()
    path, partial = folder / f"{key}.json", folder / f"{key}.{os.getpid()}"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    settings = search()
    with suppress(OSError):
        partial.write_text(json.dumps(settings), encoding="utf-8")
        partial.replace(path)
    return settings


def _played(world: Simulator, decide: Decide) -> float:
    slots = world.scenario.slots
    totals, sent_mw = np.zeros(world.actions.shape), np.zeros(world.actions.shape)
    for _ in range(slots):
        totals += world.step(*decide())
        sent_mw += world.sent_mw
    return merit(totals / slots, sent_mw / slots, world.spec)


def _search(name: str, scenario: Scenario, given: Values, tasks: int) -> Values:
    """On short episodes a few starts, then one setting at a time, twice over; the best few on long ones."""
    rule, scenario = rule_class(name), scenario.cropped(MOST_PAIRS)
    envs = min(max(ENOUGH_PAIRS // scenario.pairs, 1), MOST_ENVIRONMENTS)

    def merit_of(values: tuple[Any, ...], slots: int, tasks: int) -> float:
        settings, scores = dict(zip(given, values, strict=True)), []
        for index in range(tasks):
            seed = derive_seed("tuning", index)
            world, decide = rule.episode(
                scenario.shortened(slots),
                settings,
                seed,
                ("validation", index),
                np.random.default_rng(seed),
                envs,
            )
            scores.append(_played(world, decide))
        return float(np.mean(scores))

    options = [GRIDS[key] if value is None else [value] for key, value in given.items()]
    screened: dict[tuple[Any, ...], float] = {}

    def best_after(candidates: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
        for candidate in candidates:
            if candidate not in screened:
                screened[candidate] = merit_of(candidate, SCREENING_SLOTS, min(tasks, 2))
        return max(screened, key=screened.__getitem__)

    # Each list at its own pace, so that the starts are spread over the grid.
    best = best_after(
        tuple(
            values[(start + start // len(values) * place) % len(values)]
            for place, values in enumerate(options)
        )
        for start in range(STARTS)
    )
    for place in [*range(len(options))] * 2:
        best = best_after((*best[:place], value, *best[place + 1 :]) for value in options[place])
    finalists = sorted(screened, key=screened.__getitem__, reverse=True)[:FINALISTS]
    return dict(
        zip(given, max(finalists, key=lambda values: merit_of(values, FINAL_SLOTS, tasks)), strict=True)
    )
