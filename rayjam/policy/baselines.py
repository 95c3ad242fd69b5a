"""What a policy is compared with: a problem's own rules, stock RLlib PPO, and stock RLlib checkpoints."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

from rayjam.config import DEFAULT_PRESET, Overrides, RunConfig, load_config, override, parse_overrides
from rayjam.config.run import STOCK_PPO
from rayjam.errors import InputError
from rayjam.meta import Problem, Scores, Task
from rayjam.policy.registry import baseline_presets, is_rllib_checkpoint, make_problem, stock


class StockPolicy(Protocol):
    """`rayjam.rllib.stock.StockPolicy`."""

    def score(self, problem: Problem, task: Task, seed: int) -> Scores: ...

    def check(self, problem: Problem) -> None: ...

    def save(self, folder: Path) -> None: ...


@dataclass
class Baseline:
    """A rule by name or import path, or a stock RLlib policy, and the settings that it is scored under."""

    name: str
    config: RunConfig
    stock_policy: StockPolicy | None = None

    @cached_property
    def problem(self) -> Problem:
        return make_problem(self.config)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "problem"}

    def with_overrides(self, overrides: Overrides) -> Self:
        return replace(self, config=override(self.config, overrides))

    def ready(self) -> Self:
        """With whatever it has to learn first. `ppo` trains here, and needs Ray for that."""
        if self.stock_policy:
            self.stock_policy.check(self.problem)
        if self.name != STOCK_PPO or self.stock_policy:
            return self
        return replace(self, stock_policy=stock("train_ppo")(self.config))

    def score(self, problem: Problem, task: Task, seed: int) -> Scores:
        if self.stock_policy:
            return self.stock_policy.score(problem, task, seed)
        return problem.score_baseline(self.name, task, seed)


def baselines_of(problem: Problem) -> dict[str, Baseline]:
    """Those that are shown beside every score, ready to be scored."""
    return {name: Baseline(name, problem.config).ready() for name in problem.baselines()}


def find_baseline(source: str | Path, overrides: Overrides) -> Baseline | None:
    """None if `source` can only be one of our own policies."""
    if isinstance(source, str):
        preset = baseline_presets().get(source)
        if preset or (":" in source and "/" not in source and not Path(source).exists()):
            return Baseline(source, _config(preset or DEFAULT_PRESET, overrides))
    if is_rllib_checkpoint(source):
        checkpoint = stock("StockPolicy").load(Path(source).expanduser())
        return Baseline(str(source), _config(checkpoint.trained_on, overrides), checkpoint)
    return None


def _config(default: str | Mapping[str, Any], overrides: Overrides) -> RunConfig:
    """`extends=FILE`, or another `problem`, takes the place of the default settings."""
    changes = parse_overrides(overrides)
    if "extends" in changes:
        return load_config(changes.pop("extends"), changes)
    if "problem" in changes and (not default or changes["problem"] != load_config(default).problem):
        return load_config({}, changes)
    if not default:
        raise InputError("the checkpoint names no environment: add extends=PRESET or extends=FILE")
    return load_config(default, changes)
