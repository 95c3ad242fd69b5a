"""Choosing a sweep's points, and stopping or cloning its trials, with Tune's searchers and schedulers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from statistics import fmean
from types import SimpleNamespace
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining, TrialScheduler

from rayjam.config import Space
from rayjam.config.sweep import Sweep
from rayjam.meta import derive_seed
from rayjam.ray_private import WithOwnConfig
from rayjam.rllib.spaces import draw, tune_domain, tune_space
from rayjam.service.driver import CHECK, SCORE
from rayjam.service.ranking import by_point
from rayjam.service.trials import Trial

Values = dict[str, Any]
ASHA_REDUCTION = 2


def planned_points(sweep: Sweep) -> list[Values]:
    """Every point of a grid or random search: each draw, crossed with the grid."""
    space = sweep.settings.space
    grid = {key: domain.grid for key, domain in space.items() if domain.grid}
    drawn = tune_space({key: domain for key, domain in space.items() if key not in grid})
    points = [
        sample | dict(zip(grid, cell, strict=True))
        for sample in draw(drawn, sweep.settings.samples, sweep.base.seed, "sweep")
        for cell in itertools.product(*grid.values())
    ]
    return [{key: point[key] for key in space} for point in points]


def optuna_point(sweep: Sweep, trials: Sequence[Trial]) -> Values:
    """Optuna's next point, given the mean score of each point that has ended.

    The study is rebuilt from the trials each time, so a resumed sweep knows all that the first command did.
    """
    import optuna
    from ray.tune.search.optuna import OptunaSearch

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = sweep.settings.space
    # Optuna's categories must be scalars, so it picks a position in each list.
    listed = {key: some for key, domain in space.items() if (some := domain.choice or domain.grid)}
    positions = {key: tune.choice(range(len(values))) for key, values in listed.items()}
    points = by_point(trials)
    search = OptunaSearch(
        OptunaSearch.convert_search_space(tune_space(space) | positions),
        metric=SCORE,
        mode="max",
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=min(10, max(2, sweep.settings.samples // 3)),
            seed=derive_seed(sweep.base.seed, "optuna", len(points)) % 2**32,
        ),
    )
    for seeds in points.values():
        scores = [trial.record.score for trial in seeds if trial.is_over and trial.record.score is not None]
        if len(scores) == len(seeds):
            values = seeds[0].record.values
            search.add_evaluated_point(
                values | {key: listed[key].index(values[key]) for key in listed}, fmean(scores)
            )
    point = search.suggest("next")
    return {key: listed[key][point[key]] if key in listed else point[key] for key in space}


def make_scheduler(
    sweep: Sweep, trials: Sequence[Trial], find: Callable[[str], Trial]
) -> TrialScheduler | None:
    """`find` gives our trial for one of Tune's ids."""
    if sweep.settings.scheduler == "pbt":
        return Population(sweep.settings.space, find)
    if sweep.settings.scheduler == "none":
        return None
    checks = max(config.validations for config in sweep.extremes())
    asha = ASHAScheduler(
        CHECK, SCORE, "max", max_t=checks + 1, grace_period=1, reduction_factor=ASHA_REDUCTION
    )
    for trial in trials:  # a resumed sweep's rungs hold the scores of the trials that have ended
        if trial.is_over:
            past = SimpleNamespace(trial_id=trial.record.key)
            asha.on_trial_add(None, past)
            for check, score in sorted(trial.record.validations.items()):
                asha.on_trial_result(None, past, {CHECK: check, SCORE: score})
    return asha


class Population(WithOwnConfig, PopulationBasedTraining):
    """At each validation a trial in the worst quarter clones one in the best, and changes its values."""

    def __init__(self, space: Space, find: Callable[[str], Trial]) -> None:
        mutations = {key: domain.choice or tune_domain(domain) for key, domain in space.items()}
        super().__init__(
            CHECK,
            SCORE,
            "max",
            1,
            hyperparam_mutations={"values": mutations},
            log_config=False,
            require_attrs=False,
        )
        self.space, self.find = space, find

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        # Tune refuses any searcher beside this scheduler; ours only hands over the first population.
        super().on_trial_add(SimpleNamespace(search_alg=None), trial)

    def config_after_cloning(self, trial: Any, cloned: dict[str, Any]) -> dict[str, Any]:
        """Only the values are cloned, and kept within their bounds: a trial keeps its own folder."""
        values = {key: self._within_bounds(key, value) for key, value in cloned["values"].items()}
        self.find(trial.trial_id).change_values(values)
        return trial.config | {"values": values}

    def _within_bounds(self, key: str, value: Any) -> Any:
        domain = self.space[key]
        if domain.randint:
            return min(max(value, domain.randint[0]), domain.randint[1] - 1)
        bounds = domain.uniform or domain.loguniform
        return min(max(value, bounds[0]), bounds[1]) if bounds else value
