"""Few-shot object localization: an agent moves a box over an image until it frames a category."""

import importlib
from typing import Any

_HOMES = {"Locator": "locate", "gym_env": "environments", "parallel_env": "environments"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `locate` does not wait for Gymnasium."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
