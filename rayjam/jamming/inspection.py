"""How a capture, a flight log or a scenario was read, for `rayjam inspect`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rayjam.config import read_yaml, suggestion
from rayjam.config.derived import DERIVATIONS, GROUP_DERIVATIONS, lookup
from rayjam.config.effects import lack
from rayjam.config.jamming import JammingConfig
from rayjam.config.loading import load_config, presets
from rayjam.config.scenario import Scenario
from rayjam.config.scenario_changes import SCENARIOS, dotted, views
from rayjam.errors import InputError
from rayjam.jamming.recordings.flights import describe_flight, is_flight_log
from rayjam.jamming.recordings.spectrum import describe_capture, is_sweep_file

BASE = {"problem": "jamming"}
TASKS_SHOWN = 3


def inspect(source: str, changes: Mapping[str, Any], folder: Path | None) -> dict[str, Any]:
    """JSON data, with the `pictures` that were drawn into `folder`."""
    if stray := [key for key in changes if key.partition(".")[0] != "scenario"]:
        raise InputError(f"inspect reads only scenario keys, not '{stray[0]}'; try scenario.{stray[0]}")
    path, names = Path(source).expanduser(), sorted(file.stem for file in SCENARIOS.glob("*.yaml"))
    if source in names or source in presets() or path.suffix.lower() in (".yaml", ".yml"):
        report, pictures = _scenario(_scenario_of(source, changes, source in names), folder)
    elif (path / "config.yaml").is_file():
        report, pictures = _scenario(_scenario_of(str(path / "config.yaml"), changes, False), folder)
    elif not path.is_file():
        found = "is a folder with no config.yaml" if path.is_dir() else "is neither a file nor a scenario"
        raise InputError(f"'{source}' {found}{suggestion(source, names)}")
    elif not is_sweep_file(path) and _is_flight(path, changes):
        scenario = _loaded(BASE, {**changes, "scenario.flights.files": [source]})
        report, pictures = _flight(scenario.flights.files[0], scenario, folder)
    else:
        has_band = any(not key.startswith("scenario.spectrum") for key in changes)
        report, pictures = _capture(
            _loaded(BASE, {**changes, "scenario.spectrum.file": source}), has_band, folder
        )
    return report | {"pictures": [str(picture) for picture in pictures]}


def _is_flight(path: Path, changes: Mapping[str, Any]) -> bool:
    """A table may be either, so settings for one kind decide."""
    said = {kind for kind in ("flights", "spectrum") for key in changes if key.startswith(f"scenario.{kind}")}
    return said == {"flights"} if len(said) == 1 else is_flight_log(path)


def _loaded(config: Any, changes: Mapping[str, Any]) -> Scenario:
    loaded = load_config(config, changes)
    if not isinstance(loaded, JammingConfig):
        raise InputError(f"{config} has no scenario: its problem is {loaded.problem}")
    return loaded.scenario


def _scenario_of(source: str, changes: Mapping[str, Any], is_named: bool) -> Scenario:
    is_scenario = is_named or (source not in presets() and not _is_config(Path(source).expanduser()))
    return _loaded(BASE | {"scenario": source} if is_scenario else source, changes)


def _is_config(path: Path, depth: int = 0) -> bool:
    """A run's config, unlike a scenario's file, leads through `extends` to a preset or a `problem`."""
    data = read_yaml(path)
    base = str(data.get("extends", ""))
    if "problem" in data or base in presets():
        return True
    return (path.parent / base).is_file() and depth < 20 and _is_config(path.parent / base, depth + 1)


def _flight(file: str, scenario: Scenario, folder: Path | None) -> tuple[dict[str, Any], list[Path]]:
    report = {"file": file} | describe_flight(file, scenario.flights)
    if folder is None:
        return report, []
    from rayjam.jamming.recordings.flights.plots import draw_flight

    return report, draw_flight(file, scenario.flights, folder)


def _capture(scenario: Scenario, has_band: bool, folder: Path | None) -> tuple[dict[str, Any], list[Path]]:
    from rayjam.jamming.world.replayed_capture import band_of

    band = band_of(scenario) if has_band else None
    report = {"file": scenario.spectrum.file} | describe_capture(scenario.spectrum, band)
    if folder is None:
        return report, []
    from rayjam.jamming.recordings.spectrum.plots import draw_capture

    return report, draw_capture(scenario.spectrum, band, folder)


def _scenario(scenario: Scenario, folder: Path | None) -> tuple[dict[str, Any], list[Path]]:
    from rayjam.jamming.tasks import SPLITS, task_facts

    flights = [_flight(file, scenario, folder) for file in scenario.flights.files]
    captures = [_capture(scenario, True, folder)] if scenario.spectrum.file else []
    pictures = [picture for _, some in (*flights, *captures) for picture in some]
    report = {
        "kind": "scenario",
        "scenario": scenario.model_dump(mode="json"),
        "derived": _derived_keys(scenario),
        "unused": _unused_keys(scenario),
        "link_budget": _link_budget(scenario),
        "tasks": {
            f"{split}-{index}": task_facts(scenario, split, index)
            for split in SPLITS
            for index in range(TASKS_SHOWN)
        },
        "flights": [one for one, _ in flights],
        "spectrum": captures[0][0] if captures else None,
    }
    if folder:
        from rayjam.jamming.scenario_plots import draw_scenario

        pictures.insert(0, draw_scenario(scenario, folder))
    return report, pictures


def _derived_keys(scenario: Scenario) -> dict[str, Any]:
    """The keys that follow others, since the user has not set them."""
    data = scenario.model_dump(mode="json")
    derived = {key: lookup(data, key) for key in DERIVATIONS if key not in scenario.pinned}
    for place, view in enumerate(views(data)):
        prefix = f"jammer.{place}." if isinstance(scenario.jammer, list) else "jammer."
        names = [key.removeprefix("jammer.") for key in GROUP_DERIVATIONS]
        derived |= {
            prefix + name: view["jammer"][name] for name in names if name not in view["jammer"]["pinned"]
        }
    return derived


def _unused_keys(scenario: Scenario) -> list[str]:
    """The keys that have no effect in this scenario."""
    data = scenario.model_dump(mode="json")
    unused = [key for key in dotted(data) if lack(key, views(data))]
    for place, view in enumerate(views(data) if isinstance(scenario.jammer, list) else ()):
        unused += [f"jammer.{place}.{name}" for name in view["jammer"] if lack(f"jammer.{name}", [view])]
    return unused


def _link_budget(scenario: Scenario) -> dict[str, Any]:
    from rayjam.jamming.world.channel import full_rate_mbit_s
    from rayjam.jamming.world.readings import RadioSpec

    radio, margin_db = scenario.radio, RadioSpec.of(scenario).range_margin_db
    half_band_hz = scenario.channels * radio.bandwidth_hz / 2
    return {
        "low_hz": radio.carrier_hz - half_band_hz,
        "high_hz": radio.carrier_hz + half_band_hz,
        "noise_floor_dbm": round(radio.noise_floor_dbm, 2),
        "flag_threshold_dbm": round(radio.noise_floor_dbm + scenario.sensing.threshold_db, 2),
        "snr_at_pair_range_db": round(margin_db + scenario.sinr_threshold_db, 2),
        "margin_at_pair_range_db": round(margin_db, 2),
        "full_rate_mbit_s": round(full_rate_mbit_s(scenario), 3),
        "quiet_s": round(scenario.slot_s - scenario.transmit_s, 12),
        "episode_s": round(scenario.slots * scenario.slot_s, 9),
    }
