"""The one place that knows which problems exist."""

from pathlib import Path

from rayjam.config import RunConfig, import_object
from rayjam.config.loading import CONFIG_TYPES, config_type
from rayjam.meta import Problem

PROBLEMS = {
    "jamming": "rayjam.jamming.problem:JammingProblem",
    "localization": "rayjam.localization.problem:LocalizationProblem",
}
PACKAGE = Path(__file__).parent.parent


def make_problem(config: RunConfig) -> Problem:
    """The problem that a config names. It reads no data until it is used."""
    return import_object(PROBLEMS.get(config.problem, config.problem))(config)


def baseline_presets() -> dict[str, str]:
    """Every built-in baseline, with the preset that it is scored under."""
    return {
        name: preset
        for problem in CONFIG_TYPES
        for name, preset in config_type(problem).baseline_presets.items()
    }


def shipped_policies() -> dict[str, Path]:
    """The trained policies inside the package, by name."""
    return {folder.name: folder for folder in sorted(PACKAGE.glob("*/shipped/*/"))}
