"""Scenarios that were saved whole, in a run folder or a policy. They keep their values."""

import base64
import copy
import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from rayjam.config.derived import DERIVATIONS, GROUP_DERIVATIONS, lookup
from rayjam.config.loading import Data, merge
from rayjam.config.scenario_changes import BAD_VALUE, FORMAT_VERSION, changed, dotted, named, world_of
from rayjam.errors import InputError

TUNED_SCENARIOS = ("paper", "reuse", "contested", "field")
"""Their files hold the rules' settings as tuned for them."""
KEYS_IN_FORMAT_1 = 63
AS_SAVED, MAX_BYTES = "as_saved", 20_000_000


def is_saved(data: Mapping[str, Any], is_file: bool) -> bool:
    """Format 1 has no version: it is every key of its time, inside a config."""
    if "format_version" in data:
        return data["format_version"] != FORMAT_VERSION or data.keys() >= named("paper").keys()
    return not is_file and len(dotted(data)) == KEYS_IN_FORMAT_1


def for_editing(data: Data) -> Data:
    """With a packed copy of itself, by which `edits` can later tell what a person has changed in the file."""
    return data | {AS_SAVED: base64.b64encode(zlib.compress(json.dumps(data).encode())).decode()}


def edits(data: Data) -> list[Data]:
    """The scenario as it was saved, and then the edits to it, which are settings like any other."""
    if AS_SAVED not in data:
        return [data]
    edited = {key: value for key, value in data.items() if key != AS_SAVED}
    try:
        saved = dict(json.loads(zlib.decompressobj().decompress(base64.b64decode(data[AS_SAVED]), MAX_BYTES)))
    except (ValueError, TypeError, zlib.error):
        raise InputError(f"scenario.{AS_SAVED} is damaged; delete that line") from None
    return [saved, _differences(saved, edited)]


def _differences(old: Any, new: Any) -> Any:
    is_groups = isinstance(new, list) and new and all(isinstance(one, dict) for one in new)
    if is_groups and isinstance(old, list) and len(old) == len(new):
        old, new = ({str(place): one for place, one in enumerate(groups)} for groups in (old, new))
    elif is_groups:
        return [{key: value for key, value in one.items() if key != "pinned"} for one in new]
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {
        key: _differences(old.get(key), value) for key, value in new.items() if old.get(key, ...) != value
    }


def reopened(saved: Mapping[str, Any]) -> Data:
    """In today's format, and with no setting of the rules that was inherited from another world."""
    version = saved.get("format_version", 1)
    if version not in (1, FORMAT_VERSION):
        raise InputError(
            f"the scenario has format version {version!r}, and this rayjam reads up to {FORMAT_VERSION}; "
            "upgrade rayjam"
        )
    data = copy.deepcopy(merge(named("paper"), saved)) | {"format_version": FORMAT_VERSION}
    with suppress(AttributeError, *BAD_VALUE):
        if version == 1:
            data = _from_format_1(data)
        _sort_out_rules(data, saved["rules"])
    return data


def _from_format_1(data: Data) -> Data:
    """It did not record what the user had set: that is whatever differs from `paper`."""
    paper, group = named("paper"), data["jammer"]
    if group["behaviour"] == ["reactive"] and group["dwell_s"] < data["slot_s"]:
        group["dwell_s"] = data["slot_s"]  # a strike lasted until the next
    own = [key for key in (*DERIVATIONS, *GROUP_DERIVATIONS) if lookup(data, key) != lookup(paper, key)]
    data["pinned"] = [key for key in own if key in DERIVATIONS]
    group["pinned"] = [key.removeprefix("jammer.") for key in own if key in GROUP_DERIVATIONS]
    # Sweep steps were inherited on any band, where some stood still and test steps repeated training ones.
    return changed(data | {"channels": None}, {"channels": data["channels"]}) | {"rules": data["rules"]}


def _sort_out_rules(data: Data, saved: Mapping[str, Any]) -> None:
    """A setting that is no named scenario's is the user's own, though it was not pinned when saved."""
    loose = {key: value for key, value in saved.items() if f"rules.{key}" not in data["pinned"]}
    tuned, world = [named(name) for name in TUNED_SCENARIOS], world_of(data)
    source = max(tuned, key=lambda one: sum(one["rules"].get(key) == loose[key] for key in loose))
    own = [key for key, value in loose.items() if value not in (None, source["rules"].get(key))]
    data["pinned"] = [*data["pinned"], *(f"rules.{key}" for key in own)]
    inherited = source["rules"] if world_of(source) == world else dict.fromkeys(source["rules"])
    data["rules"] = inherited | {
        key: value for key, value in saved.items() if value is None or f"rules.{key}" in data["pinned"]
    }
