"""From comparisons to a plan, refusing whatever would make one unfair or make it fail later."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rayjam.config import RunConfig, override
from rayjam.config.run import STOCK_PPO
from rayjam.errors import InputError
from rayjam.service.tracking import flatten
from rayjam.studies.design import Comparison, Point, Subject
from rayjam.studies.plan import POLICIES, Column, Entry, Grid, Plan
from rayjam.studies.sources import (
    Learner,
    check_baseline,
    default_learner,
    find_checkpoint,
    find_learner,
    is_config,
)

if TYPE_CHECKING:
    from rayjam.policy import Policy
    from rayjam.policy.baselines import StockPolicy

MAX_EPISODES = 200_000


@dataclass
class Planner:
    plan: Plan
    saved: dict[str, Policy | StockPolicy] = field(default_factory=dict)
    """The saved policies that the study's folder needs copies of, by folder."""
    _learners: dict[str, Learner | None] = field(default_factory=dict)

    def add(self, design: Comparison) -> None:
        _check_design(design)
        for subject in design.subjects:
            if subject.source not in self._learners:
                self._learners[subject.source] = find_learner(subject.source)
        from rayjam.policy import make_problem

        columns = [self._column(design, point) for point in design.axis.points]
        problem = make_problem(self.plan.config(columns[0].entries[0].config))
        first = int(design.overrides.get("seed", 0))
        metrics = list(design.metrics or dict.fromkeys([problem.objective, *problem.headline]))
        count = sum(len(one.entries) * len(one.tasks) * one.episodes for one in columns) * design.seeds
        if count > MAX_EPISODES:
            raise InputError(f"the comparison has {count:,} episodes, past the limit of {MAX_EPISODES:,}")
        seeds = list(range(first, first + design.seeds))
        self.plan.grids.append(Grid(design=design, seeds=seeds, metrics=metrics, columns=columns))

    def _column(self, design: Comparison, point: Point) -> Column:
        shared = design.overrides | point.overrides
        learners = {one.source: found for one in design.subjects if (found := self._learners[one.source])}
        learners = learners or {"": default_learner(design.subjects[0].source)}
        plain = {source: learner.config(shared) for source, learner in learners.items()}
        _check_same_test(plain)
        reference = next(iter(plain.values()))
        if not self.plan.configs:
            self.plan.service = reference.model_dump(mode="json", include=reference.service_keys())
        entries, configs = [], []
        for subject in design.subjects:
            with _naming(subject):
                base = plain.get(subject.source, reference)
                config = override(base, design.overrides | subject.overrides | point.overrides)
                entries.append(self._entry(design, subject, config))
                configs.append(config)
        tasks = _shared_tasks(configs, point.tasks or design.tasks)
        return Column(entries=entries, tasks=tasks, episodes=min(config.episodes for config in configs))

    def _entry(self, design: Comparison, subject: Subject, config: RunConfig) -> Entry:
        entry, learner = Entry(config=self.plan.add_config(config)), self._learners[subject.source]
        saved = f"{POLICIES}/saved-{list(self._learners).index(subject.source)}"
        if learner is None:
            entry.baseline = subject.source
            if checkpoint := self.saved.get(saved) or find_checkpoint(subject.source):
                _check_stock(checkpoint, config)
                entry.saved, self.saved[saved] = saved, checkpoint
            elif subject.source == STOCK_PPO:
                _check_stock(None, config)
                entry.training = self.plan.add_training(config, STOCK_PPO)
            else:
                check_baseline(subject.source, config)
        elif learner.policy:
            _check_fit(learner.policy.config, config)
            entry.saved, self.saved[saved] = saved, learner.policy
        elif config.meta.method == "none" and config.adaptation_steps:
            _shapes(config)  # it learns each task from scratch, so training would be thrown away
        else:
            training = config
            if subject.training != "each-point":
                shared = design.overrides if subject.training == "each-seed" else {}
                training = learner.config(shared | subject.overrides)
            _check_fit(training, config)
            entry.training = self.plan.add_training(training)
            entry.training_seed = training.seed if subject.training == "once" else None
        return entry


def check_quickly(design: Comparison) -> None:
    """Find a mistake in the settings before torch is loaded."""
    for subject in design.subjects:
        if is_config(subject.source):
            with _naming(subject):
                changes = design.overrides | subject.overrides | design.axis.points[-1].overrides
                Learner(subject.source).config(changes)
    _check_design(design)


def _check_design(design: Comparison) -> None:
    label, count = Counter(subject.label for subject in design.subjects).most_common(1)[0]
    if count > 1:
        raise InputError(f"two subjects are called '{label}': give one a name=")
    own = [one.overrides for one in design.subjects] + [one.overrides for one in design.axis.points]
    if any("seed" in changes for changes in own):
        raise InputError("all subjects share their seeds: set seed= once for the first, and --seeds")


@contextmanager
def _naming(subject: Subject) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject.label}: {str(error).removeprefix(f'{subject.source}: ')}") from None


def _check_same_test(configs: dict[str, RunConfig]) -> None:
    """These configs lack the subjects' own overrides, so a difference between them is not on purpose."""

    def conditions(config: RunConfig) -> dict[str, Any]:
        found = flatten(
            config.model_dump(mode="json", include={"problem", *config.test_keys}), into_lists=True
        )
        return {key: value for key, value in found.items() if not key.endswith((".name", ".pinned"))}

    (first, wanted), *others = [(source, conditions(config)) for source, config in configs.items()]
    for source, found in others:
        for key in wanted | found:
            if found.get(key) != wanted.get(key):
                advice = "" if key == "problem" else f". Set {key.partition('.')[0]}= for all of them"
                raise InputError(
                    f"{first} and {source} would not take the same test: "
                    f"{key} is {wanted.get(key)!s:.60} for one and {found.get(key)!s:.60} for the other"
                    f"{advice}"
                )


def _shapes(config: RunConfig) -> dict[str, tuple[int, ...]]:
    """Raises for a network past its problem's size limit."""
    from rayjam.policy import make_problem

    return {name: tuple(part.shape) for name, part in make_problem(config).initial_weights(0).items()}


def _check_stock(checkpoint: Any, config: RunConfig) -> None:
    from rayjam.policy import make_problem

    problem = make_problem(config)
    problem.spaces()
    if checkpoint:
        checkpoint.check(problem)


def _check_fit(trained: RunConfig, scored: RunConfig) -> None:
    from rayjam.meta.pool import check_pool_change

    check_pool_change(trained.meta, scored.meta)
    shapes = _shapes(trained)
    if scored is not trained and _shapes(scored) != shapes:
        raise InputError("these settings change the size of its network, so it would have to be trained anew")


def _shared_tasks(configs: Sequence[RunConfig], wanted: int | None) -> list[dict[str, Any]]:
    from rayjam.policy import make_problem
    from rayjam.policy.policy import chosen_tasks

    first, *others = [chosen_tasks(make_problem(config), "test") for config in configs]
    tasks = [task for task in first if all(task in held_out for held_out in others)]
    if not tasks:
        raise InputError("no task is held out for all of the subjects")
    if wanted and wanted > len(tasks):
        raise InputError(f"--tasks {wanted}: only {len(tasks)} tasks are held out for all of the subjects")
    return tasks[:wanted]
