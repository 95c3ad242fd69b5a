"""What a subject's source is: a preset or config file, a baseline, or a saved policy."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from rayjam.config import DEFAULT_PRESET, RunConfig, import_object, load_config, override, presets, suggestion
from rayjam.errors import InputError
from rayjam.studies.design import Changes, exists

if TYPE_CHECKING:
    from rayjam.policy import Policy


@dataclass(frozen=True)
class Learner:
    """A config to train, or with `policy` one that was trained before."""

    source: str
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
    from rayjam.policy.registry import baseline_presets, shipped_policies
    from rayjam.service.policies import load_policy

    is_stored = "/" in source or exists(source) or source in shipped_policies()
    return Learner(source, load_policy(source)) if is_stored and source not in baseline_presets() else None


def default_learner(baseline: str) -> Learner:
    """Whose settings a baseline is scored under when it is compared with baselines alone."""
    from rayjam.policy.registry import baseline_presets

    return Learner(baseline_presets().get(baseline, DEFAULT_PRESET))


def check_baseline(name: str, config: RunConfig) -> None:
    from rayjam.policy import make_problem

    known = list(dict.fromkeys([*config.baseline_presets, *make_problem(config).baselines()]))
    if ":" in name:
        import_object(name)
    elif name not in known:
        raise InputError(
            f"no such preset, file, saved policy or baseline{suggestion(name, [*presets(), *known])}. "
            f"The baselines of {config.problem} are {', '.join(known) or 'none'}"
        )


@cache
def _preset_names() -> list[str]:
    return list(presets())
