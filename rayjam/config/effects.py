"""Refused settings: keys that nothing would read, and test patterns that are not held out."""

from collections.abc import Callable, Iterable, Iterator

from rayjam.config.derived import View, lookup, residues

Condition = tuple[Callable[[View], object], str]
"""Whether a key has an effect, in a scenario with one group under `jammer`; and in words, what that takes."""


def _is(key: str, *values: str) -> Condition:
    return lambda data: lookup(data, key) in values, f"scenario.{key}={' or '.join(values)}"


def _has(key: str) -> Condition:
    return lambda data: lookup(data, key), f"scenario.{key}"


def _behaves(name: str) -> Condition:
    def holds(data: View) -> bool:
        return any(one == name or ":" in str(one) for one in data["jammer"]["behaviour"])  # may read any key

    return holds, f"a jammer with behaviour={name}"


def _carrier_is_read(data: View) -> bool:
    radio = data["radio"]
    sets_the_loss = radio["path_loss"] == "free-space" or "radio.loss_at_1km_db" not in data["pinned"]
    return bool(sets_the_loss or radio["ground_loss"] or lookup(data, "spectrum.file"))


_NO_LOGS: Condition = lambda data: not lookup(data, "flights.files"), "drones that replay no scenario.flights"
_FADES = _is("radio.fading", "rayleigh", "rician")
CONDITIONS: dict[str, Condition] = {
    "altitude_m": _NO_LOGS,
    "mobility": (
        lambda data: _NO_LOGS[0](data) or data["jammer"]["speed_m_s"],
        _NO_LOGS[1],
    ),
    "flights.files": (bool, ""),
    "flights.start_s": _is("flights.placement", "as-flown"),
    "flights": _has("flights.files"),
    "spectrum": _has("spectrum.file"),
    "radio.carrier_hz": (_carrier_is_read, "scenario.radio.loss_at_1km_db left unset, to follow it"),
    "radio.loss_at_1km_db": _is("radio.path_loss", "log-distance"),
    "radio.loss_exponent": _is("radio.path_loss", "log-distance"),
    "radio.shadowing_distance_m": _has("radio.shadowing_db"),
    "radio.rician_k_db": _is("radio.fading", "rician"),
    "radio.fading_correlation": _FADES,
    "radio.wanted_fading": _FADES,
    "jammer.ceiling_m": (
        lambda data: data["jammer"]["grid"][2] > 1 or not data["jammer"]["ceiling_m"],
        "a scenario.jammer.grid of several layers",
    ),
    "jammer.matrix": _behaves("markov"),
    "jammer.successors": (lambda data: data["jammer"]["matrix"] is None, "no scenario.jammer.matrix"),
    "jammer.steps": _behaves("sweep"),
    "jammer.test_steps": _behaves("sweep"),
    "jammer.delay_slots": _behaves("follower"),
    "jammer.reaction_s": _behaves("reactive"),
    "jammer.detection_db": _behaves("reactive"),
    "rules.power_margin_db": (
        lambda data: len(data["radio"]["power_levels_dbm"] or ()) > 1,
        "several scenario.radio.power_levels_dbm",
    ),
}


def lack(key: str, views: Iterable[View]) -> str | None:
    """What a key would need to have an effect, or None if it has one in any of the views."""
    holds, needs = CONDITIONS.get(key) or CONDITIONS.get(key.partition(".")[0]) or (bool, "")
    return None if any(map(holds, views)) else needs


def faults(views: list[View]) -> Iterator[str]:
    """How test tasks would repeat training tasks, or a group not do what its settings say."""
    sweeps = [view["jammer"] for view in views if "sweep" in view["jammer"]["behaviour"]]
    channels, trained = views[0]["channels"], [step for group in sweeps for step in group["steps"]]
    for view in views:
        group = view["jammer"]
        if group["grid"][2] > 1 and not group["ceiling_m"]:
            yield "grid: with a ceiling_m of 0, held-out places would repeat training ones; give it one layer"
        if "reactive" in group["behaviour"] and group["reaction_s"] > view["transmit_s"]:
            yield "reaction_s exceeds transmit_s; a jammer that strikes in a later slot is a `follower`"
    for group in sweeps:
        for key in ("steps", "test_steps"):
            if still := [step for step in group[key] if step % channels == 0]:
                yield f"{key}: a sweep of {still[0]} never moves on {channels} channels"
        if seen := repeated_steps(group, trained, channels):
            yield (
                f"test_steps: on {channels} channels {seen[0]} is the same sweep as one of the training "
                f"steps {trained}. Choose others, or give both keys the same list to test on a known jammer"
            )


def repeated_steps(group: View, trained: list[int], channels: int) -> list[int]:
    """The group's test steps that are trained on, unless it is a known sweep in every split."""
    seen = [step for step in group["test_steps"] if step % channels in residues(trained, channels)]
    return [] if group["steps"] == group["test_steps"] else seen
