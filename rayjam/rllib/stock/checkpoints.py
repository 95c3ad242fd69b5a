"""Reading the RLModules, and the environment's name, from a stock checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ray.rllib.core.models.catalog import Catalog
from ray.rllib.core.rl_module.rl_module import RLModule

from rayjam.config import import_object
from rayjam.errors import InputError
from rayjam.rllib.module import suppress_module_warning
from rayjam.rllib.stock.pickles import named_in, read_pickle

ARGUMENTS, STATE = "class_and_ctor_args.pkl", "module_state.pkl"
MODULES = "learner_group/learner/rl_module"
PLAIN_CONNECTORS = {
    "AddObservationsFromEpisodesToBatch",
    "AddStatesFromEpisodesToBatch",
    "AddTimeDimToBatchAndZeroPad",
    "AgentToModuleMapping",
    "BatchIndividualItems",
    "FlattenObservations",
    "GetActions",
    "ListifyDataForVectorEnv",
    "ModuleToAgentUnmapping",
    "NormalizeAndClipActions",
    "NumpyToTensor",
    "RemoveSingleTsTimeRankFromBatch",
    "TensorToNumpy",
    "UnBatchToIndividualItems",
}
"""RLlib's defaults, and the flattening that we do too. Any other changes what the module sees or does."""


def read_modules(folder: Path) -> dict[str, RLModule]:
    """From the folder of an Algorithm, a MultiRLModule or an RLModule."""
    _refuse_connectors(folder)
    root = folder / MODULES if (folder / MODULES).is_dir() else folder
    folders = [path.parent for path in sorted(root.glob(f"*/{STATE}"))] or [root]
    if not (folders[0] / STATE).is_file():
        raise InputError(f"{folder} holds no RLModule; only checkpoints of RLlib's new API stack can be read")
    return {one.name: _read_module(one) for one in folders}


def trained_on(folder: Path) -> dict[str, Any]:
    """A config for the environment that an Algorithm's checkpoint names. Empty if it names none."""
    arguments = read_pickle(folder / ARGUMENTS)["ctor_args_and_kwargs"][0]
    config = arguments[0] if arguments and isinstance(arguments[0], Mapping) else {}
    env, settings = named_in(config.get("env")) or config.get("env"), dict(config.get("env_config") or {})
    if not isinstance(env, str):
        return {}
    if env.partition("-")[0] != "rayjam":
        return {"problem": "rllib", "env": env, "env_config": settings}
    base = settings.get("config") or env.removeprefix("rayjam").lstrip("-")
    return {"extends": base, **settings.get("overrides", {})} if base else {}


def _read_module(folder: Path) -> RLModule:
    saved = read_pickle(folder / ARGUMENTS)
    keywords = saved["ctor_args_and_kwargs"][1]
    kind = _rllibs_own(saved["class"], RLModule, folder)
    catalog = keywords["catalog_class"] and _rllibs_own(keywords["catalog_class"], Catalog, folder)
    for space in (keywords["observation_space"], keywords["action_space"]):
        space.seed(0)  # its own generator was not read
    suppress_module_warning()
    module = kind(**keywords | {"catalog_class": catalog})
    if module.is_stateful():
        raise InputError(f"{folder} holds a recurrent module, which cannot be scored")
    module.set_state(read_pickle(folder / STATE))
    return module.eval()


def _rllibs_own(named: Any, base: type, folder: Path) -> type:
    path = named_in(named)
    if path.startswith("rayjam."):
        raise InputError(
            f"{folder} is rayjam's own: give the Algorithm's folder, saved anew if it has no `policy`"
        )
    found = import_object(path) if path.startswith("ray.rllib.") else None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(
            f"{folder} needs {path or 'code of its own'}. A checkpoint's code is never run, "
            "so only RLlib's own modules can be scored"
        )
    return found


def _refuse_connectors(folder: Path) -> None:
    for path in sorted(folder.glob(f"**/*_to_*_connector/{ARGUMENTS}")):
        for kind, _, keywords in read_pickle(path)["ctor_args_and_kwargs"][1].get("connectors", ()):
            name = named_in(kind).rpartition(":")[2]
            if name not in PLAIN_CONNECTORS or keywords.get("keys_to_remove"):
                raise InputError(
                    f"{folder} was trained with the connector {name or 'of your own'}, without which its "
                    "scores would be wrong; only RLlib's defaults and FlattenObservations work"
                )
