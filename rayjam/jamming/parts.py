"""Finding a rule, a jammer or a network by its name or its import path."""

from collections.abc import Mapping
from typing import Any

from rayjam.config import import_object
from rayjam.errors import InputError


def named_class(name: str, built_in: Mapping[str, Any], base: type, key: str = "") -> Any:
    """A subclass of `base`. `key` is the config key that named it, for the message."""
    kind = built_in.get(name) or import_object(name)
    if not (isinstance(kind, type) and issubclass(kind, base)):
        where = f"{key}: " if key else ""
        raise InputError(f"{where}'{name}' is not a subclass of rayjam.jamming.{base.__name__}")
    return kind
