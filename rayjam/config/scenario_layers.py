"""From files and overrides to one scenario, refusing settings that could not do what they were given for."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rayjam.config.derived import View, lookup
from rayjam.config.effects import faults, lack
from rayjam.config.loading import Data, Layer, merge
from rayjam.config.saved_scenarios import edits, is_saved, reopened
from rayjam.config.scenario_changes import BAD_VALUE, SCENARIOS, changed, dotted, group_changes, named, views
from rayjam.errors import InputError, NoEffectError

TEXTS = {"name", "file", "files", "columns"}

Setting = tuple[str, int | None]
"""A dotted key, and the group of jammers that it was given for, if for one alone."""


def compose(layers: Iterable[Layer]) -> Data:
    """The scenario that some layers make, base first.

    A key is refused if it has no effect either where it is set or in the end, so a later layer may switch
    off what a file has set up.
    """
    data = accepted = named("paper")
    idle: list[Setting] = []
    for layer in layers:
        for given in edits(layer.data):
            changes = _with_absolute_files(merge({}, plain(given)), layer.folder)
            if is_saved(changes, layer.is_file):
                data = accepted = reopened(changes)
            elif changes:
                before, data = data, changed(data, changes, pins=layer.folder != SCENARIOS)
                if layer.is_checked:
                    idle += [setting for setting in _set_anew(before, changes) if _lack(data, setting)]
                else:
                    accepted = data
    if found := [fault for fault in _faults(data) if fault not in _faults(accepted)]:
        raise InputError(f"scenario.jammer.{found[0]}")
    for setting in idle:
        if needs := _lack(data, setting):
            raise NoEffectError(f"scenario.{setting[0]} would have no effect: it needs {needs}")
    return copy.deepcopy(data)


def plain(value: Any) -> Any:
    """Settings as the formulas need them. They may come as tuples, NumPy values or quoted numbers."""
    if isinstance(value, Mapping):
        return {key: part if TEXTS & {*str(key).split(".")} else plain(part) for key, part in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if isinstance(value, str | float):
        with suppress(ValueError):
            number = float(value)
            return int(number) if number.is_integer() and abs(number) < 1e15 else number
    return value


def _set_anew(old: View, changes: View) -> Iterator[Setting]:
    """The known keys that a change gives another value."""
    is_listed = isinstance(changes.get("jammer"), list)
    for key, value in dotted({key: value for key, value in changes.items() if key != "jammer"}).items():
        if value is not None and value != lookup(old, key):
            yield key, None
    for place, (base, given) in enumerate(group_changes(old, changes)):
        for key, value in given.items():
            if value is not None and value != base["jammer"].get(key):
                is_for_all = not is_listed and key in changes["jammer"]
                yield f"jammer.{key}", None if is_for_all else place


def _lack(data: View, setting: Setting) -> str | None:
    key, place = setting
    with suppress(*BAD_VALUE):
        return lack(key, views(data) if place is None else [views(data)[place]])
    return None


def _faults(data: View) -> list[str]:
    with suppress(*BAD_VALUE):
        return list(faults(views(data)))
    return []


def _with_absolute_files(changes: Data, folder: Path) -> Data:
    """A saved scenario must find its recordings from any working directory."""

    def absolute(name: Any) -> Any:
        is_name = isinstance(name, str | Path) and name != ""
        return str((folder / Path(name).expanduser()).absolute()) if is_name else name

    for section, key in (("spectrum", "file"), ("flights", "files")):
        if isinstance(part := changes.get(section), Mapping) and (names := part.get(key)):
            is_list = isinstance(names, list | tuple)
            changes[section] = {**part, key: [*map(absolute, names)] if is_list else absolute(names)}
    return changes
