"""Meta-reinforcement learning on Ray: UAV anti-jamming and few-shot object localization.

    result = rayjam.train("mmfq", ["scenario=reuse"], iterations=200)
    scores = rayjam.evaluate(result.folder)

Everything loads on first use, so importing the package takes no time.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rayjam.api import adapt, evaluate, inspect, load_policy, resume, sweep, train
    from rayjam.errors import InputError, RunError
    from rayjam.studies import compare, replot, reproduce

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "RunError",
    "adapt",
    "compare",
    "evaluate",
    "inspect",
    "load_policy",
    "replot",
    "reproduce",
    "resume",
    "sweep",
    "train",
]

_HOMES = (
    dict.fromkeys(__all__, "rayjam.api")
    | dict.fromkeys(("InputError", "RunError"), "rayjam.errors")
    | dict.fromkeys(("compare", "replot", "reproduce"), "rayjam.studies")
)
_PACKAGES = ("config", "jamming", "localization", "meta", "policy", "rllib", "service", "studies")


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name in _PACKAGES:
        return importlib.import_module(f"rayjam.{name}")
    raise AttributeError(f"module 'rayjam' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_PACKAGES, "__version__"])
