"""From a preset or a file, and overrides, to a validated config."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from rayjam.config.run import Included, Layer, RunConfig
from rayjam.config.settings import Settings, import_object, suggestion, validate
from rayjam.config.yaml_files import dump_yaml, parse_yaml, read_yaml
from rayjam.errors import InputError

DEFAULT_PRESET = "uav-fair"
PRESETS = Path(__file__).parent / "presets"
CONFIG_TYPES = {
    "jamming": "rayjam.config.jamming:JammingConfig",
    "localization": "rayjam.config.localization:LocalizationConfig",
    "rllib": "rayjam.config.any_env:EnvConfig",
}

Data = dict[str, Any]
Overrides = Iterable[str] | Mapping[str, Any]
"""`key=value` words, or a mapping with dotted keys."""
ConfigT = TypeVar("ConfigT", bound=RunConfig)


def load_config(source: str | Path | Mapping[str, Any] | None = None, overrides: Overrides = ()) -> RunConfig:
    """Read a preset, a YAML file or a mapping, follow its `extends`, and apply the overrides."""
    layers = layers_of(DEFAULT_PRESET if source is None else source, Path(), PRESETS, "preset")
    layers.append(Layer(parse_overrides(overrides), Path()))
    problems = [layer.data["problem"] for layer in layers if "problem" in layer.data]
    if not problems:
        raise InputError(f"{source} needs 'extends: PRESET' or 'problem: NAME'")
    model = config_type(str(problems[-1]))
    return validate(model, _merged(model, layers), str(source) if isinstance(source, str | Path) else "")


def override(config: ConfigT, overrides: Overrides, is_checked: bool = True) -> ConfigT:
    """A copy of `config` with the overrides applied. A sweep checks its space once, and not each point."""
    model, changes = type(config), Layer(parse_overrides(overrides), Path(), is_checked=is_checked)
    layers = [Layer(config.model_dump(mode="json"), Path()), changes]
    return validate(model, _merged(model, layers))


def dump_config(config: RunConfig) -> str:
    """Resolved YAML that `load_config` reads back as the same config."""
    data = config.model_dump(mode="json")
    return dump_yaml(data | {key: one.for_editing(data[key]) for key, one in config.includes.items()})


def presets() -> dict[str, str]:
    """Each preset's name and description."""
    return {path.stem: read_yaml(path)["description"] for path in sorted(PRESETS.glob("*.yaml"))}


def config_type(problem: str) -> type[RunConfig]:
    """The config class of a built-in problem, or of one given by import path."""
    if problem in CONFIG_TYPES:
        return import_object(CONFIG_TYPES[problem])
    if ":" not in problem:
        raise InputError(f"unknown problem '{problem}'{suggestion(problem, CONFIG_TYPES)}")
    model = getattr(import_object(problem), "config_type", None)
    if model is None:
        raise InputError(f"problem: '{problem}' is not a subclass of rayjam.meta.Problem")
    return model


def parse_overrides(overrides: Overrides) -> Data:
    """A mapping with dotted keys; the values of `key=value` words are read as YAML."""
    if isinstance(overrides, Mapping):
        return dict(overrides)
    parsed = {}
    for word in overrides:
        key, equals, text = word.partition("=")
        if not equals or not key:
            raise InputError(f"'{word}' is not of the form key=value")
        # Only these openings are YAML syntax here, so a path with "#" or ": " in it stays whole.
        is_yaml = text.startswith(("[", "{", '"', "'")) or text.strip("+-.").replace(".", "").isalnum()
        is_number = text.lstrip("+-.")[:1].isdigit() and not set(text) - set("0123456789+-._eE")
        value = parse_yaml(text, f"the value of {key}") if is_yaml or is_number else text
        parsed[key] = value if isinstance(value, bool | int | float | list | dict | str | None) else text
    return parsed


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Data:
    """`base` with `changes` laid over it; mappings merge, and a dotted key reaches into them.

    In a list of mappings, a key that is a number reaches that one, and any other key reaches them all.
    """
    merged = dict(base)
    for key, value in changes.items():
        head, dot, rest = str(key).partition(".")
        change, old = {rest: value} if dot else value, merged.get(head)
        if isinstance(change, Mapping):
            is_list = isinstance(old, list) and old and all(isinstance(one, Mapping) for one in old)
            change = (
                _merge_each(old, change, head)
                if is_list
                else merge(old if isinstance(old, Mapping) else {}, change)
            )
        merged[head] = change
    return merged


def _merge_each(mappings: Any, changes: Mapping[str, Any], name: str) -> list[Data]:
    for_all = merge({}, changes)
    own = {int(key): for_all.pop(key) for key in list(for_all) if key.isdecimal()}
    for place, change in own.items():
        if place >= len(mappings) or not isinstance(change, Mapping):
            raise InputError(f"{name}.{place}: give {name}.N.KEY, with N from 0 to {len(mappings) - 1}")
    return [merge(merge(one, for_all), own.get(place, {})) for place, one in enumerate(mappings)]


def _merged(model: type[RunConfig], layers: list[Layer]) -> Data:
    data: Data = {}
    for layer in layers:
        kept = {key: value for key, value in data.items() if key not in model.whole & set(layer.data)}
        own = {key: value for key, value in layer.data.items() if _head(key) not in model.includes}
        own = _shallowest_first(own)
        data = merge(kept, {key: value for key, value in own.items() if _head(key) not in model.mergers})
        for key, value in own.items():
            head, _, inside = str(key).partition(".")
            if head in model.mergers:
                data[head] = model.mergers[head](data.get(head), inside, value)
    for key, included in model.includes.items():
        data[key] = included.compose(_included_layers(key, included, layers))
    return data


def _included_layers(key: str, included: Included, layers: list[Layer]) -> list[Layer]:
    """A name or a file replaces all that came before it."""
    found: list[Layer] = []
    for layer in layers:
        value = layer.data.get(key, {})
        value = value.model_dump(mode="json") if isinstance(value, Settings) else value
        if not isinstance(value, str | Path | Mapping):
            raise InputError(f"{key}: should be a name, a file or 'key: value' settings, not {value!r:.60}")
        kept = found if isinstance(value, Mapping) and "extends" not in value else []
        changes = {
            name.partition(".")[2]: change
            for name, change in _shallowest_first(layer.data).items()
            if _head(name) == key != name
        }
        own = [*layers_of(value, layer.folder, included.folder, key), Layer(changes, layer.folder)]
        found = [*kept, *(one._replace(is_checked=layer.is_checked) for one in own)]
    return found


def _head(key: Any) -> str:
    return str(key).partition(".")[0]


def _shallowest_first(changes: Data) -> Data:
    return dict(sorted(changes.items(), key=lambda item: str(item[0]).count(".")))


def layers_of(source: Any, folder: Path, named: Path, kind: str, depth: int = 0) -> list[Layer]:
    """The chain of `extends`, base first."""
    if depth > 20:
        raise InputError(f"'extends' goes round in a circle at {source}")
    if isinstance(source, Mapping):
        layer = dict(source)
    else:
        path = _find(str(source), folder, named, kind)
        layer, folder = {"name": path.stem[:100]} | read_yaml(path), path.parent
        _refuse_repeats(layer, path)
    base = layer.pop("extends", None)
    bases = [] if base is None else layers_of(base, folder, named, kind, depth + 1)
    return [*bases, Layer(layer, folder, is_file=not isinstance(source, Mapping))]


def _find(source: str, folder: Path, named: Path, kind: str) -> Path:
    names = sorted(path.stem for path in named.glob("*.yaml"))
    if source in names:
        return named / f"{source}.yaml"
    path = folder / Path(source).expanduser()
    if not path.exists():
        raise InputError(
            f"'{source}' is neither a file nor a {kind}{suggestion(source, names)}: {', '.join(names)}"
        )
    return path


def _refuse_repeats(layer: Data, path: Path) -> None:
    """`meta.method` beside `meta: {method: ...}` is a duplicate that YAML itself cannot see."""
    for key in layer:
        head, *rest = key.split(".")
        value = layer.get(head) if rest else None
        for part in rest:
            value = value.get(part) if isinstance(value, Mapping) else None
        if value is not None:
            raise InputError(f"{path}: duplicate key '{key}', set both with dots and nested")
