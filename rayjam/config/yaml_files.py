"""Reading and writing YAML 1.2, where `1e-3` is a number, `no` is text and a duplicate key is an error."""

import copy
import io
from functools import lru_cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError

from rayjam.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000


def parse_yaml(text: str | bytes, source: str) -> Any:
    """Plain data from YAML text; `source` names it in messages."""
    return copy.deepcopy(_parsed(text, source))


@lru_cache(maxsize=64)
def _parsed(text: str | bytes, source: str) -> Any:
    try:
        data = YAML(typ="safe", pure=True).load(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: {error.problem}") from None
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        raise InputError(f"{source} is not readable as UTF-8 YAML: {str(error).splitlines()[0]}") from None
    _refuse_alias_blowup(data, source)
    return data


def read_yaml(path: str | Path) -> dict[str, Any]:
    """The mapping in a YAML file."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    data = parse_yaml(content, str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold 'key: value' lines")
    return {str(key): value for key, value in data.items()}


def dump_yaml(data: Any) -> str:
    """YAML text that `parse_yaml` reads back as `data`, in the same key order."""
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 4096
    text = io.StringIO()
    yaml.dump(data, text)
    return text.getvalue()


def _refuse_alias_blowup(data: Any, source: str) -> None:
    pending = [data]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
    raise InputError(f"{source} expands to more than the limit of {MAX_VALUES:,} values")
