"""The files that go with a job: resolved configs, small policies and the user's own code. Never data."""

import importlib.util
import json
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rayjam.config import RunConfig, dump_config, dump_yaml, load_config, parse_overrides
from rayjam.config.loading import CONFIG_TYPES, config_type, layers_of
from rayjam.config.sweep import Sweep
from rayjam.errors import InputError

IMPORT_PATH = re.compile(r"([A-Za-z_]\w*)[\w.]*:[A-Za-z_]\w*")
MAX_CODE_FILES = 2000


class Parcel:
    """A job's working directory. Each method returns the name that the job knows the thing by."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def config(self, config: RunConfig, name: str = "config.yaml") -> str:
        self._add_code(config.model_dump(mode="json"))
        return self._write(name, dump_config(config))

    def sweep(self, sweep: Sweep) -> str:
        data = sweep.data()
        for key in sweep.base.includes.keys() & data["space"].keys():
            listed = data["space"][key]
            data["space"][key] = {kind: [self._included(key, one) for one in listed[kind]] for kind in listed}
        self._add_code(data)
        return self._write("sweep.yaml", dump_yaml(data))

    def word(self, word: str) -> str:
        """Any other argument: a config file, a policy, a setting that names a file, or plain text.

        One argument may hold several, as a comparison's subject does: `mine.yaml meta.method=joint`.
        """
        return " ".join(map(self._part, re.split(r"\s+(?=[A-Za-z_][\w.]*=)", word)))

    def _part(self, word: str) -> str:
        key, equals, value = word.partition("=")
        self._add_code(re.split("[=,]", word))
        if _is_yaml(word):
            return self.config(load_config(word), self._free_name(word))
        if (policy := Path(word, "policy")).is_dir() and not policy.is_absolute():
            name = self._free_name(word)
            shutil.copytree(policy, self.folder / name / "policy")
            return name
        if equals and value and Path(value).is_dir() and not key.startswith("-"):
            return f"{key}={Path(value).absolute()}"  # a data set stays where it is
        if equals and key.endswith((".file", ".files")):  # and so do recordings
            names = parse_overrides([word])[key]
            if isinstance(names, list):
                return f"{key}={json.dumps([_absolute(str(name)) for name in names])}"
            parts = [value] if Path(value).is_file() else value.split(",")
            return f"{key}={','.join(map(_absolute, parts))}"
        return f"{key}={','.join(self._included(key, one) for one in value.split(','))}" if equals else word

    def _included(self, key: str, value: Any) -> Any:
        """A file such as a scenario goes along with everything that it extends merged in."""
        kinds = [config_type(problem).includes for problem in CONFIG_TYPES]
        included = next((includes[key] for includes in kinds if key in includes), None)
        if included is None or not _is_yaml(value):
            return value
        data = included.compose(layers_of(value, Path(), included.folder, key))
        self._add_code(data)
        return self._write(self._free_name(value), dump_yaml(data))

    def _free_name(self, path: str) -> str:
        """The file's own name, in a numbered folder: two files may share a name."""
        return f"files/{len(list(self.folder.glob('files/*')))}/{Path(path).absolute().name}"

    def _write(self, name: str, text: str) -> str:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def _add_code(self, data: Any) -> None:
        for package in {found[1] for text in _texts(data) if (found := IMPORT_PATH.fullmatch(text))}:
            for source, name in _own_code(package):
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, self.folder / name)


def _absolute(name: str) -> str:
    return str(Path(name).absolute()) if Path(name).is_file() else name


def _is_yaml(value: Any) -> bool:
    return isinstance(value, str) and value.lower().endswith((".yaml", ".yml")) and Path(value).is_file()


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping | list):
        for part in data.values() if isinstance(data, Mapping) else data:
            yield from _texts(part)


def _own_code(package: str) -> list[tuple[Path, Path]]:
    """The Python files of a module or package that is not installed, each with its place in the parcel."""
    spec = None if package in {"rayjam", *sys.stdlib_module_names} else importlib.util.find_spec(package)
    if spec is None:
        return []
    root = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
    if root.is_relative_to(sysconfig.get_path("purelib")):
        return []
    files = sorted(root.rglob("*.py")) if root.is_dir() else [root]
    if len(files) > MAX_CODE_FILES:
        raise InputError(f"{root} has more than {MAX_CODE_FILES:,} Python files: install it on the cluster")
    return [(file, file.relative_to(root.parent)) for file in files]
