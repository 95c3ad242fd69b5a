"""RLlib's checkpoints are pickles. This reads the data in one, and runs none of its code."""

import pickle
from pathlib import Path
from typing import Any

from rayjam.errors import InputError

DATA_TYPES = {
    "collections": {"OrderedDict"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"scalar", "_reconstruct"},
    "numpy._core.numeric": {"_frombuffer"},
    "gymnasium.spaces.box": {"Box"},
    "gymnasium.spaces.discrete": {"Discrete"},
    "gymnasium.spaces.multi_discrete": {"MultiDiscrete"},
    "ray.rllib.core.rl_module.default_model_config": {"DefaultModelConfig"},
}


class Inert:
    """Stands for any other class or function, and for whatever the pickle would have made with it."""

    path = ""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def _ignore(self, *args: Any) -> "Inert":
        return self

    __call__ = __setstate__ = __setitem__ = append = extend = _ignore


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name in DATA_TYPES.get(module, ()):
            return super().find_class(module, name)
        return type("Inert", (Inert,), {"path": f"{module}:{name}"})


def read_pickle(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return _Reader(file).load()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{path} is damaged: {error!r}") from None


def named_in(value: Any) -> str:
    """The import path of a class that a pickle names. Empty if it holds the class's own code."""
    return value.path if isinstance(value, type) and issubclass(value, Inert) else ""
