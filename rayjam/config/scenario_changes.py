"""One change to a scenario, as plain data: what the user sets is pinned, and the rest follows it."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rayjam.config.derived import (
    DERIVATIONS,
    GROUP_DERIVATIONS,
    Derivation,
    View,
    hold_out_across,
    lookup,
    shared_counts,
)
from rayjam.config.loading import Data, layers_of, merge
from rayjam.errors import InputError

FORMAT_VERSION = 2
SCENARIOS = Path(__file__).parent / "scenarios"
SECTIONS = ("mobility", "flights", "radio", "sensing", "spectrum", "rules")
RECORDS = {"pinned", "format_version"}
BAD_VALUE = (TypeError, ValueError, ArithmeticError, LookupError)
"""What a formula raises for a value of the wrong kind. Validation comes later, and names the key."""


@cache
def named(name: str) -> Data:
    """A built-in scenario. The data is shared, so leave it as it is."""
    layers = layers_of(name, Path(), SCENARIOS, "scenario")
    if name == "paper":
        return merge(layers[0].data, {"pinned": [], "jammer.pinned": [], "format_version": FORMAT_VERSION})
    data = named("paper")
    for layer in layers:
        data = changed(data, layer.data, pins=False)
    return data


def changed(old: Data, changes: Mapping[str, Any], pins: bool = True) -> Data:
    """`old` with nested `changes` laid over it, and with all that follows from them."""
    own = {key: value for key, value in changes.items() if key != "jammer"}
    if own.get("rules", {}) is None:
        own["rules"] = dict.fromkeys(old["rules"])
    _refuse_wrong_shapes({**changes, **own})
    new, given = copy.deepcopy(merge(old, own)), dotted(own)
    tunable = [f"rules.{key}" for key in old["rules"]]
    new["pinned"] = _pinned(old["pinned"], given if pins else {}, [*DERIVATIONS, *tunable])
    _derive(DERIVATIONS, old, new, new["pinned"], given)
    _change_groups(old, new, changes, pins)
    if world_of(new) != world_of(old):
        stale = set(tunable) - {*new["pinned"], *given}
        new["rules"] |= {key.removeprefix("rules."): None for key in stale}
    return new


def views(data: View) -> list[View]:
    """The scenario once for each group of jammers, with that group under `jammer`."""
    groups = data["jammer"] if isinstance(data["jammer"], list) else [data["jammer"]]
    return [{**data, "jammer": group} for group in groups]


def group_changes(old: View, changes: View) -> list[tuple[View, Data]]:
    """For each group after a change: the scenario that it starts from, and its own part of the change."""
    given = changes.get("jammer", {})
    if isinstance(given, list):
        return [(named("paper"), {"count": 1, **one}) for one in given]
    bases = views(old)
    return list(zip(bases, merge({"jammer": [{}] * len(bases)}, {"jammer": given})["jammer"], strict=True))


def dotted(data: Mapping[str, Any], prefix: str = "") -> Data:
    """The keys of the scenario and of its sections, as on a command line."""
    flat = {}
    for key, value in data.items():
        is_section = key in (*SECTIONS, "jammer") and not prefix and isinstance(value, Mapping)
        flat.update(dotted(value, f"{key}.") if is_section else {f"{prefix}{key}": value})
    return flat


def world_of(data: View) -> list[Data]:
    """All that the rules' best settings depend on."""
    recorded = {"flights": lookup(data, "flights.files"), "spectrum": lookup(data, "spectrum.file")}
    skipped = {"name", "slots", "rules", "pinned", *(key for key, files in recorded.items() if not files)}
    return [
        {key: value for key, value in view.items() if key not in skipped}
        | {"jammer": view["jammer"] | {"pinned": []}}
        for view in views(data)
    ]


def _change_groups(old: Data, new: Data, changes: View, pins: bool) -> None:
    parts, groups = group_changes(old, changes), []
    derivable = [key.removeprefix("jammer.") for key in GROUP_DERIVATIONS]
    for base, given in parts:
        group = copy.deepcopy(merge(base["jammer"], given))
        if isinstance(group["behaviour"], str):
            group["behaviour"] = [group["behaviour"]]
        group["pinned"] = _pinned(base["jammer"]["pinned"], given if pins else {}, derivable)
        pinned = [f"jammer.{key}" for key in group["pinned"]]
        _derive(GROUP_DERIVATIONS, base, new | {"jammer": group}, pinned, dotted({"jammer": given}))
        groups.append(group)
    is_list = isinstance(changes.get("jammer"), list) or isinstance(old["jammer"], list)
    new["jammer"] = groups if is_list else groups[0]
    counts = [group["count"] for group in groups]
    with suppress(*BAD_VALUE):
        hold_out_across(groups, new["channels"])
        if any(given.get("count") is not None for _, given in parts):
            new["jammers"] = changes.get("jammers", sum(count or 0 for count in counts))
        elif is_list and new["jammers"] != old["jammers"]:
            counts = shared_counts(counts, new["jammers"])
        for group, count in zip(groups, counts, strict=True):
            group["count"] = None if count == new["jammers"] and not is_list else count


def _pinned(before: Iterable[str], given: View, derivable: Iterable[str]) -> list[str]:
    """Null sets a key free again."""
    return [key for key in derivable if (given[key] is not None if key in given else key in before)]


def _derive(table: Mapping[str, Derivation], old: View, new: Data, pinned: list[str], given: View) -> None:
    for key, (sources, formula) in table.items():
        is_stale = key not in given and any(lookup(old, one) != lookup(new, one) for one in sources)
        is_null = lookup(new, key) is None
        if is_null or (is_stale and key not in pinned):
            section, _, name = key.rpartition(".")
            with suppress(*BAD_VALUE):
                (new[section] if section else new)[name] = formula(named("paper") if is_null else old, new)


def _refuse_wrong_shapes(changes: View) -> None:
    groups = changes.get("jammer", {})
    parts = [(key, changes.get(key, {})) for key in SECTIONS]
    parts += [("jammer", one) for one in (groups if isinstance(groups, list) and groups else [groups])]
    for key, part in parts:
        if not isinstance(part, Mapping):
            raise InputError(f"scenario.{key}: should hold 'key: value' settings, not {part!r:.60}")
        if own := RECORDS & {*part, *changes}:
            raise InputError(f"scenario: '{min(own)}' is rayjam's own record in a saved config; remove it")
