"""The base of every group of settings, and validation with messages a person can act on."""

import difflib
import importlib
from collections.abc import Iterable
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from rayjam.errors import InputError

ModelT = TypeVar("ModelT", bound=BaseModel)


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and not {bool, Any} & {annotation, *get_args(annotation)}:
            raise ValueError(f"{str(value).lower()} is not allowed here")
        return value


def validate(model: type[ModelT], data: Any, source: str = "") -> ModelT:
    """Build `model` from plain data, or raise one InputError that names each bad key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt required key is reported twice; the suggestion is the useful half.
        unknown = [fault for fault in error.errors() if fault["type"] == "extra_forbidden"]
        faults = dict.fromkeys(_describe(model, fault) for fault in unknown or error.errors())
        raise InputError((f"{source}: " if source else "") + "; ".join(list(faults)[:5])) from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A " (did you mean ...?)" for the closest known name, or nothing."""
    known = list(known)
    last = word.rpartition(".")[2]
    close = (
        difflib.get_close_matches(word, known, n=1, cutoff=0.8)
        or [name for name in known if name.rpartition(".")[2] == last]
        or difflib.get_close_matches(word, known, n=1)
    )
    return f" (did you mean '{close[0]}'?)" if close else ""


def dotted_keys(model: type[BaseModel], prefix: str = "") -> list[str]:
    """Every key of a model and of the models inside it, such as `meta.method`."""
    keys = []
    for name, field in model.model_fields.items():
        keys.append(prefix + name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                keys += dotted_keys(kind, f"{prefix}{name}.")
    return keys


def import_object(path: str) -> Any:
    """The object that `package.module:name` names."""
    module, _, name = path.partition(":")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(
            f"cannot import '{path}': {error}. Write it as package.module:name, installed or on PYTHONPATH"
        ) from None


def _describe(model: type[BaseModel], fault: Any) -> str:
    key = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        unnumbered = ".".join(part for part in fault["loc"] if isinstance(part, str))
        return f"unknown key '{key}'{suggestion(unnumbered, dotted_keys(model))}"
    if fault["type"] == "missing":
        return f"missing key '{key}'"
    if fault["type"] == "value_error":
        reason = str(fault["ctx"]["error"])
    else:
        reason = f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r:.60}"
    return f"{key}: {reason}" if key else reason
