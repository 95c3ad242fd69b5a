"""The one place that knows which problems exist."""

import os
from pathlib import Path
from typing import Any

from rayjam.config import RunConfig, import_object
from rayjam.config.loading import CONFIG_TYPES, config_type
from rayjam.config.run import STOCK_PPO
from rayjam.meta import Problem

PROBLEMS = {
    "jamming": "rayjam.jamming.problem:for_config",
    "localization": "rayjam.localization.problem:LocalizationProblem",
    "rllib": "rayjam.rllib.any_env.problem:EnvProblem",
}
RLLIB_CHECKPOINT_MARK = "class_and_ctor_args.pkl"
PACKAGE = Path(__file__).parent.parent


def make_problem(config: RunConfig) -> Problem:
    """The problem that a config names. It reads no data until it is used."""
    return import_object(PROBLEMS.get(config.problem, config.problem))(config)


def baseline_presets() -> dict[str, str]:
    """Every built-in baseline, with the preset that it is scored under."""
    return {STOCK_PPO: "mmfq"} | {
        name: preset
        for problem in CONFIG_TYPES
        for name, preset in config_type(problem).baseline_presets.items()
    }


def stock(name: str) -> Any:
    """A member of the package that trains and loads stock RLlib policies, which imports Ray."""
    return import_object(f"rayjam.rllib.stock:{name}")


def is_rllib_checkpoint(source: str | Path) -> bool:
    """Whether a stock Algorithm's or RLModule's `save_to_path` wrote it. Ours also hold a `policy`."""
    folder = Path(source).expanduser()
    has_mark = os.path.isfile(folder / RLLIB_CHECKPOINT_MARK)  # noqa: PTH113  # pathlib raises for a long word
    return has_mark and not (folder / "policy/policy.json").exists()


def shipped_policies() -> dict[str, Path]:
    """The trained policies inside the package, by name."""
    return {folder.name: folder for folder in sorted(PACKAGE.glob("*/shipped/*/"))}
