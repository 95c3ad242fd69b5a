"""Sweep files: a run's config, and the space of settings to search over it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from rayjam.config.loading import Overrides, load_config, override, parse_overrides
from rayjam.config.run import RunConfig
from rayjam.config.settings import Settings, validate
from rayjam.config.space import Domain, Space
from rayjam.config.yaml_files import read_yaml
from rayjam.errors import InputError, NoEffectError

MAX_TRIALS = 10_000
DEFAULT_VALIDATIONS = 3
FIXED_IN_A_POPULATION = (
    "iterations",
    "workers",
    "validations",
    "meta.method",
    "meta.pool_size",
    "meta.learn_inner_lr",
    "meta.inner_weights",
)


class SweepSettings(Settings):
    """The keys of a sweep file."""

    config: str | dict[str, Any]
    """What each trial starts from: a preset, a config file, or a config written out here."""
    space: Space = Field(min_length=1)
    """Each swept key of the config, with dots, and where its values come from."""
    search: Literal["grid", "random", "optuna"] = "random"
    samples: int = Field(1, ge=1, le=MAX_TRIALS)
    """Points drawn. Under `random`, each is crossed with the `grid` keys. Under `pbt`, the population."""
    seeds: int = Field(1, ge=1, le=100)
    """Trials for each point, with seeds from the config's `seed` upwards. Points rank by their mean."""
    scheduler: Literal["none", "asha", "pbt"] = "none"
    time_budget_seconds: float | None = Field(None, gt=0)
    parallel: int | None = Field(None, ge=1)
    """The most trials at once. Null means as many as the cluster holds."""

    @property
    def points(self) -> int:
        grids = [len(domain.grid) for domain in self.space.values() if domain.grid]
        return self.samples * (1 if self.search == "optuna" else math.prod(grids))

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        drawn = [key for key, domain in self.space.items() if not domain.grid]
        if self.search == "grid" and drawn:
            raise ValueError(
                f"search=grid needs a 'grid' for '{drawn[0]}'; search=random mixes the two kinds"
            )
        if self.search != "optuna" and not drawn and self.samples > 1:
            raise ValueError("samples above 1 would repeat the same grid; use 'seeds' for repeats")
        if fixed := [key for key in ("seed", "problem", "tracking") if _is_swept(key, self.space)]:
            raise ValueError(f"'{fixed[0]}' cannot be swept; for several seeds a point, set 'seeds'")
        if "task" in self.space:
            raise ValueError(
                "'task' picks a test task, and sweeps score on validation tasks: "
                "sweep the keys that make those, such as scenario.jammer.cells or categories.validation"
            )
        if self.points * self.seeds > MAX_TRIALS:
            raise ValueError(f"{self.points * self.seeds:,} trials are more than the limit of {MAX_TRIALS:,}")
        if self.scheduler == "pbt":
            if self.search != "random" or self.seeds > 1 or self.samples < 2 or len(drawn) < len(self.space):
                raise ValueError(
                    "scheduler=pbt needs search=random, samples of 2 or more, one seed and no grid"
                )
            if self.parallel:
                raise ValueError("under scheduler=pbt the whole population takes turns: remove 'parallel'")
            if fixed := [key for key in self.space if key in FIXED_IN_A_POPULATION]:
                raise ValueError(
                    f"scheduler=pbt copies weights between trials, so it cannot vary '{fixed[0]}'"
                )
        return self


def _is_swept(key: str, space: Space) -> bool:
    return any(name.partition(".")[0] == key for name in space)


@dataclass(frozen=True)
class Sweep:
    settings: SweepSettings
    base: RunConfig

    def extremes(self) -> list[RunConfig]:
        """A few configs that, between them, take every listed value and both ends of every range."""
        return [override(self.base, point, is_checked=False) for point in self._extreme_points()]

    def check(self) -> None:
        """Raise InputError for a bad point. A key need not have an effect at every one."""
        points, idle = self._extreme_points(), []
        for point in points:
            try:
                override(self.base, point)
            except NoEffectError as error:
                idle.append(error)
        if len(idle) == len(points):
            raise idle[0]
        self.extremes()

    def _extreme_points(self) -> list[dict[str, Any]]:
        values = {key: _listed_or_bounds(domain) for key, domain in self.settings.space.items()}
        count = max(map(len, values.values()))
        return [{key: some[index % len(some)] for key, some in values.items()} for index in range(count)]

    def data(self) -> dict[str, Any]:
        """Resolved data that `load_sweep` reads back as the same sweep."""
        settings = self.settings.model_dump(mode="json", exclude_none=True)
        return settings | {"config": self.base.model_dump(mode="json")}


def _listed_or_bounds(domain: Domain) -> list[Any]:
    if domain.randint:
        return [domain.randint[0], domain.randint[1] - 1]
    return list(domain.grid or domain.choice or domain.uniform or domain.loguniform or ())


def load_sweep(
    source: str | Path | Mapping[str, Any], overrides: Overrides = (), has_begun: bool = False
) -> Sweep:
    """Read a sweep file or a mapping. An override sets a sweep key or a config key; it pins a swept one."""
    if isinstance(source, Mapping):
        data, folder, name = dict(source), Path(), ""
    else:
        data, folder, name = read_yaml(source), Path(source).parent, str(source)
    changes = parse_overrides(overrides)
    own = {key: changes.pop(key) for key in list(changes) if key in SweepSettings.model_fields}
    if isinstance(space := (data | own).get("space"), Mapping):
        own["space"] = {key: domain for key, domain in space.items() if key not in changes}
    settings = validate(SweepSettings, data | own, name)

    base = load_config(_beside(settings.config, folder), changes)
    cut_short = settings.scheduler != "none" or settings.time_budget_seconds
    if cut_short and not base.validations:
        base = override(base, {"validations": DEFAULT_VALIDATIONS})
    files = {
        key: _files_beside(settings.space[key], folder) for key in base.includes if key in settings.space
    }
    sweep = Sweep(settings.model_copy(update={"space": settings.space | files}), base)
    try:
        if not has_begun:
            sweep.check()
    except InputError as error:
        raise InputError(f"{name or 'sweep'}: space: {error}") from None
    return sweep


def _beside(value: Any, folder: Path) -> Any:
    """A YAML file that a sweep file names is looked for beside it."""
    if isinstance(value, Mapping):
        return {key: _beside(part, folder) for key, part in value.items()}
    if isinstance(value, str) and value.lower().endswith((".yaml", ".yml")) and (folder / value).is_file():
        return str((folder / value).absolute())
    return value


def _files_beside(domain: Domain, folder: Path) -> Domain:
    listed = {kind: [_beside(value, folder) for value in values] for kind, values in domain if values}
    return Domain.model_validate(listed)
