"""UAV channel selection under jamming. The names below load on first use, to keep start-up short."""

import importlib
from typing import Any

_HOMES = {
    "parallel_env": "env",
    "Simulator": "world.simulator",
    "Jammer": "world.behaviours",
    "Rule": "baselines.rule",
    "Readings": "world.readings",
    "Network": "agents.network",
    "PerPairNetwork": "agents.per_pair",
    "SharedNetwork": "agents.shared",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
