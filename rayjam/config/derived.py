"""Scenario keys that follow other keys, unless the user has set them.

Each formula takes the scenario before and after a change, as plain data with one group under `jammer`.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

THERMAL_NOISE_DBM_HZ = -174
MAX_CHANNELS, MAX_JAMMERS = 1024, 256

View = Mapping[str, Any]


class Derivation(NamedTuple):
    sources: tuple[str, ...]
    formula: Callable[[View, View], Any]


def lookup(data: View, key: str) -> Any:
    """The value of a dotted key; None if there is none."""
    value: Any = data
    for part in key.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def _tidy(value: float) -> float:
    return float(f"{value:.10g}")


def _ratio(old: View, new: View, key: str) -> float:
    return lookup(new, key) / lookup(old, key)


def _in_proportion(key: str, source: str) -> Derivation:
    return Derivation((source,), lambda old, new: _tidy(lookup(old, key) * _ratio(old, new, source)))


def _same_each_second(key: str, most: float = 1.0) -> Derivation:
    """For a correlation from one slot to the next."""
    return Derivation(
        ("slot_s",), lambda old, new: min(_tidy(math.pow(lookup(old, key), _ratio(old, new, "slot_s"))), most)
    )


def _thermal_noise_dbm(old: View, new: View) -> float:
    return round(THERMAL_NOISE_DBM_HZ + 10 * math.log10(new["radio"]["bandwidth_hz"]), 4)


def _loss_at_carrier_db(old: View, new: View) -> float:
    return round(old["radio"]["loss_at_1km_db"] + 20 * math.log10(_ratio(old, new, "radio.carrier_hz")), 4)


def _same_retuning_time(old: View, new: View) -> float:
    return min(_tidy(old["radio"]["switch_cost"] / _ratio(old, new, "transmit_s")), 1.0)


def _full_power_dbm(old: View, new: View) -> float:
    return max(new["radio"]["power_levels_dbm"] or [old["radio"]["power_dbm"]])


def _ceiling_m(old: View, new: View) -> float:
    return 0 if new["radio"]["ground_loss"] else old["jammer"]["ceiling_m"]


def _grid(old: View, new: View) -> list[int]:
    """Layers at one height would put held-out jammers where training ones stood."""
    columns, rows, layers = old["jammer"]["grid"]
    return [columns, rows, max(layers, 2) if new["jammer"]["ceiling_m"] else 1]


def residues(steps: list[int], channels: int) -> set[int]:
    """A sweep wraps round the band, so steps that are equal modulo the channels are one pattern."""
    return {step % channels for step in steps}


def _unused_steps(used: list[int], channels: int) -> list[int]:
    """The steps that move and are no used one; those that visit the most channels come first."""
    taken = residues([0, *used], channels)
    band = min(channels, MAX_CHANNELS)  # a larger one is refused later
    steps = [step for step in range(band // 2, -((band + 1) // 2), -1) if step % channels not in taken]
    return sorted(steps, key=lambda step: (math.gcd(step, channels), abs(step)))


def _training_steps(old: View, new: View) -> list[int]:
    channels, group = new["channels"], new["jammer"]
    held_out = group["test_steps"] if "test_steps" in group["pinned"] else []
    if held_out == old["jammer"]["steps"]:  # a known sweep
        return held_out
    steps = [
        step for step in old["jammer"]["steps"] if step % channels not in residues([0, *held_out], channels)
    ]
    if not held_out and not _unused_steps(steps, channels):  # leave one for the test tasks
        steps = [step for step in steps if (step - steps[-1]) % channels]
    return steps or _unused_steps(held_out, channels)[:1] or held_out


def _test_steps(old: View, new: View) -> list[int]:
    channels, seen, before = new["channels"], new["jammer"]["steps"], old["jammer"]["test_steps"]
    kept = [step for step in before if step % channels not in residues([0, *seen], channels)]
    steps = [*kept, *_unused_steps([*seen, *kept], channels)][: len(before)]
    return steps or (seen if channels == 2 else before)  # two channels have only one sweep


def hold_out_across(groups: list[dict[str, Any]], channels: int) -> None:
    """One sweeping group's test steps must be new to all of them."""
    sweeps = [one for one in groups if "sweep" in one["behaviour"] and one["steps"] != one["test_steps"]]
    if len(sweeps) < 2:
        return
    given = [step for one in sweeps if "test_steps" in one["pinned"] for step in one["test_steps"]]
    for one in sweeps:
        if given and "steps" not in one["pinned"]:
            held_out = {"test_steps": given, "pinned": ["test_steps"]}
            one["steps"] = _training_steps({"jammer": one}, {"channels": channels, "jammer": held_out})
    trained = {"steps": [step for one in sweeps for step in one["steps"]]}
    for one in sweeps:
        if "test_steps" not in one["pinned"]:
            one["test_steps"] = _test_steps({"jammer": one}, {"channels": channels, "jammer": trained})


DERIVATIONS = {
    "transmit_s": _in_proportion("transmit_s", "slot_s"),
    "mobility.speed_memory": _same_each_second("mobility.speed_memory"),
    "mobility.heading_memory": _same_each_second("mobility.heading_memory"),
    "radio.power_dbm": Derivation(("radio.power_levels_dbm",), _full_power_dbm),
    "radio.noise_dbm": Derivation(("radio.bandwidth_hz",), _thermal_noise_dbm),
    "radio.loss_at_1km_db": Derivation(("radio.carrier_hz",), _loss_at_carrier_db),
    "radio.fading_correlation": _same_each_second("radio.fading_correlation", most=0.9999),
    "radio.switch_cost": Derivation(("transmit_s",), _same_retuning_time),
}
GROUP_DERIVATIONS = {
    "jammer.dwell_s": _in_proportion("jammer.dwell_s", "slot_s"),
    "jammer.reaction_s": _in_proportion("jammer.reaction_s", "transmit_s"),
    "jammer.ceiling_m": Derivation(("radio.ground_loss",), _ceiling_m),
    "jammer.grid": Derivation(("jammer.ceiling_m",), _grid),
    "jammer.steps": Derivation(("channels", "jammer.test_steps"), _training_steps),
    "jammer.test_steps": Derivation(("channels", "jammer.steps"), _test_steps),
}
"""In both tables a key comes after those that it follows."""


def shared_counts(counts: list[int], total: int) -> list[int]:
    """`total` jammers, shared among the groups in proportion to their counts."""
    weights, shares = counts if any(counts) else [1] * len(counts), [0] * len(counts)
    for _ in range(min(total, MAX_JAMMERS)):
        shares[max(range(len(counts)), key=lambda place: weights[place] / (shares[place] + 1))] += 1
    return shares
