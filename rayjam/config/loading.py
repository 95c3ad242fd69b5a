"""From a preset or a file, and overrides, to a validated config."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from rayjam.config.run import RunConfig
from rayjam.config.settings import import_object, suggestion, validate
from rayjam.config.yaml_files import dump_yaml, parse_yaml, read_yaml
from rayjam.errors import InputError

DEFAULT_PRESET = "mmfq-shared"
PRESETS = Path(__file__).parent / "presets"
CONFIG_TYPES = {
    "jamming": "rayjam.config.jamming:JammingConfig",
    "localization": "rayjam.config.localization:LocalizationConfig",
}

Data = dict[str, Any]
Overrides = Iterable[str] | Mapping[str, Any]
"""`key=value` words, or a mapping with dotted keys."""
ConfigT = TypeVar("ConfigT", bound=RunConfig)


def load_config(source: str | Path | Mapping[str, Any] | None = None, overrides: Overrides = ()) -> RunConfig:
    """Read a preset, a YAML file or a mapping, follow its `extends`, and apply the overrides."""
    layers = _layers(DEFAULT_PRESET if source is None else source, Path(), PRESETS, "preset")
    layers.append((parse_overrides(overrides), Path()))
    problems = [layer["problem"] for layer, _ in layers if "problem" in layer]
    if not problems:
        raise InputError(f"{source} needs 'extends: PRESET' or 'problem: NAME'")
    model = config_type(str(problems[-1]))
    data = {key: include(default, Path(), folder, key) for key, (folder, default) in model.includes.items()}
    for layer, folder in layers:
        data = _apply(model, data, layer, folder)
    return validate(model, data, str(source) if isinstance(source, str | Path) else "")


def override(config: ConfigT, overrides: Overrides) -> ConfigT:
    """A copy of `config` with the overrides applied."""
    model = type(config)
    return validate(model, _apply(model, config.model_dump(mode="json"), parse_overrides(overrides), Path()))


def dump_config(config: RunConfig) -> str:
    """Resolved YAML that `load_config` reads back as the same config."""
    return dump_yaml(config.model_dump(mode="json"))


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


def include(source: Any, folder: Path, named: Path, kind: str) -> Data:
    """The merged content of a named file, a user's file or a mapping, with all that it extends."""
    data: Data = {}
    for layer, _ in _layers(source, folder, named, kind):
        data = merge(data, layer)
    return data


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Data:
    """`base` with `changes` laid over it; mappings merge, and a dotted key reaches into them."""
    merged = dict(base)
    for key, value in changes.items():
        head, dot, rest = str(key).partition(".")
        change = {rest: value} if dot else value
        if isinstance(change, Mapping):
            old = merged.get(head)
            change = merge(old if isinstance(old, Mapping) else {}, change)
        merged[head] = change
    return merged


def _apply(model: type[RunConfig], data: Data, layer: Data, folder: Path) -> Data:
    layer, data = (
        dict(layer),
        {key: value for key, value in data.items() if key not in model.whole & set(layer)},
    )
    for key, (named, default) in model.includes.items():
        value = layer.get(key)
        if isinstance(value, str | Path) or (isinstance(value, Mapping) and "extends" in value):
            whole = include(layer.pop(key), folder, named, key)
            data[key] = merge(include(default, folder, named, key), whole)
    return merge(data, dict(sorted(layer.items(), key=lambda item: str(item[0]).count("."))))


def _layers(source: Any, folder: Path, named: Path, kind: str, depth: int = 0) -> list[tuple[Data, Path]]:
    """The chain of `extends`, base first, each with the folder that its file names are relative to."""
    if depth > 20:
        raise InputError(f"'extends' goes round in a circle at {source}")
    if isinstance(source, Mapping):
        layer = dict(source)
    else:
        path = _find(str(source), folder, named, kind)
        layer, folder = {"name": path.stem[:100]} | read_yaml(path), path.parent
        _refuse_repeats(layer, path)
    base = layer.pop("extends", None)
    return [*([] if base is None else _layers(base, folder, named, kind, depth + 1)), (layer, folder)]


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
