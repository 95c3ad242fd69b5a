"""What a subject's source is: a preset or config file, a baseline, or a saved policy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rayjam.config import DEFAULT_PRESET, RunConfig, import_object, load_config, override, presets, suggestion
from rayjam.config.run import STOCK_PPO
from rayjam.errors import InputError
from rayjam.studies.design import Changes, exists

if TYPE_CHECKING:
    from rayjam.policy import Policy


@dataclass(frozen=True)
class Learner:
    """A config to train, or with `policy` one that was trained before."""

    source: str | Mapping[str, Any]
    policy: Policy | None = None

    def config(self, changes: Changes) -> RunConfig:
        return override(self.policy.config, changes) if self.policy else load_config(self.source, changes)


def is_config(source: str) -> bool:
    is_file = exists(source) and Path(source).expanduser().is_file()
    return is_file or source.lower().endswith((".yaml", ".yml")) or source in _preset_names()


def find_learner(source: str) -> Learner | None:
    """None for any other name, which has to be a baseline's."""
    if is_config(source):
        return Learner(source)
    from rayjam.policy.registry import baseline_presets, is_rllib_checkpoint, shipped_policies
    from rayjam.service.policies import load_policy

    is_stored = "/" in source or exists(source) or source in shipped_policies()
    is_baseline = source in baseline_presets() or is_rllib_checkpoint(source)
    return Learner(source, load_policy(source)) if is_stored and not is_baseline else None


def find_checkpoint(source: str) -> Any:
    """A stock RLlib policy, or None."""
    from rayjam.policy.registry import is_rllib_checkpoint, stock

    return stock("StockPolicy").load(Path(source).expanduser()) if is_rllib_checkpoint(source) else None


def default_learner(baseline: str) -> Learner:
    """Whose settings a baseline is scored under when it is compared with baselines alone."""
    from rayjam.policy.registry import baseline_presets

    if (checkpoint := find_checkpoint(baseline)) and checkpoint.trained_on:
        return Learner(checkpoint.trained_on)
    return Learner(baseline_presets().get(baseline, DEFAULT_PRESET))


def check_baseline(name: str, config: RunConfig) -> None:
    from rayjam.policy import make_problem

    known = list(dict.fromkeys([*config.baseline_presets, *make_problem(config).baselines(), STOCK_PPO]))
    if ":" in name:
        import_object(name)
    elif name not in known:
        raise InputError(
            f"no such preset, file, saved policy or baseline{suggestion(name, [*presets(), *known])}. "
            f"The baselines of {config.problem} are {', '.join(known)}"
        )


@cache
def _preset_names() -> list[str]:
    return list(presets())
