"""Plain-data spaces as Tune search spaces, and drawing an iteration's training tasks from one."""

from collections.abc import Mapping

import numpy as np
from ray import tune
from ray.tune.search.sample import Domain as TuneDomain

from rayjam.config import Domain, Space
from rayjam.meta import Problem, Task, derive_seed


def tune_domain(domain: Domain) -> TuneDomain:
    """A `grid` becomes a choice; only a sweep crosses its values."""
    if domain.uniform:
        return tune.uniform(*domain.uniform)
    if domain.loguniform:
        return tune.loguniform(*domain.loguniform)
    if domain.randint:
        return tune.randint(*domain.randint)
    return tune.choice(domain.choice or domain.grid or [])


def tune_space(space: Space) -> dict[str, TuneDomain]:
    return {key: tune_domain(domain) for key, domain in space.items()}


def draw(space: Mapping[str, TuneDomain], count: int, *seed: int | str) -> list[Task]:
    """`count` points that depend on the parts of `seed` alone."""
    rng = np.random.default_rng(derive_seed(*seed))
    return [{key: domain.sample(random_state=rng) for key, domain in space.items()} for _ in range(count)]


def iteration_tasks(problem: Problem, iteration: int) -> list[Task]:
    """The training tasks of one outer update."""
    config = problem.config
    return draw(
        tune_space(problem.task_space()), config.meta.tasks_per_iteration, config.seed, "tasks", iteration
    )
