"""The tasks that the domains of an `env_config` make, and which split each belongs to."""

import itertools
import json
import math
from copy import deepcopy
from functools import cached_property
from typing import Any

from rayjam.config.any_env import EnvConfig
from rayjam.config.env_config import domains_in, dotted, with_values
from rayjam.meta import Split, Task, derive_seed
from rayjam.rllib.spaces import draw, tune_space

Values = dict[str, Any]
"""What was drawn for each domain, by its dotted key."""
TEST_SHARE, VALIDATION_SHARE = 0.2, 0.1
NAMED_TRAINING_TASKS = 100
"""For scoring on the training split and for the `ppo` baseline. Training itself draws without end."""
MOST_LISTED = 10_000
"""A family of at most so many members is split exactly. In a larger one, each member's hash decides."""


class Family:
    """A member's split depends on its values and the domains alone: never on a seed or a number of tasks."""

    def __init__(self, config: EnvConfig) -> None:
        self.config = config
        self.space = {dotted(place): domain for place, domain in domains_in(config.env_config).items()}
        self._tune_space = tune_space(self.space)

    def tasks(self, split: Split) -> list[Task]:
        count = NAMED_TRAINING_TASKS if split == "train" else getattr(self.config.tasks, split)
        if self._listed:
            members = self._listed[split][:count]
        else:
            members = [self._drawn(split, index) for index in range(count)]
        return [{"name": f"{split}-{index}", "values": values} for index, values in enumerate(members)]

    def values(self, task: Task) -> Values:
        """Of a named task, or of a training task that is known by its `draw` alone."""
        if "values" in task:
            return task["values"]
        if self._listed:
            return self._listed["train"][task["draw"] % len(self._listed["train"])]
        return self._drawn("train", task["draw"])

    def env_config(self, values: Values) -> dict[str, Any]:
        """A copy, since an environment may write into it."""
        return deepcopy(with_values(self.config.env_config, values))

    def corners(self) -> list[Values]:
        """Members that, between them, have both ends of every range and some of each list."""
        listed = {key: domain.corners[:16] for key, domain in self.space.items()}
        count = max(map(len, listed.values()), default=1)
        return [{key: some[index % len(some)] for key, some in listed.items()} for index in range(count)]

    def describe(self, task: Task) -> str:
        values = self.values(task)
        shown = " ".join(f"{key}={_short(value)}" for key, value in values.items())
        is_whole = not self.config.tasks.held_out or (
            self._listed and self._listed["test"] is self._listed["train"]
        )
        return f"{shown} (the family is not split)" if shown and is_whole else shown or "the one task"

    def _drawn(self, split: Split, index: int) -> Values:
        for attempt in itertools.count():
            (values,) = draw(self._tune_space, 1, split, index, attempt)
            share = _hash(values) / 2**63
            own = "test" if share < TEST_SHARE else "validation" if share > 1 - VALIDATION_SHARE else "train"
            if own == split or not self.config.tasks.held_out:
                break
        return values

    @cached_property
    def _listed(self) -> dict[Split, list[Values]] | None:
        """Each split's members. Under three, none can be spared for testing; under five, for validation."""
        options = []
        for domain in self.space.values():
            if domain.uniform or domain.loguniform:
                return None
            options.append(range(*domain.randint) if domain.randint else domain.corners)
        if (
            math.prod(one.stop - one.start if isinstance(one, range) else len(one) for one in options)
            > MOST_LISTED
        ):
            return None
        points = (dict(zip(self.space, point, strict=True)) for point in itertools.product(*options))
        by_hash = {_hash(values): values for values in points}
        members = [by_hash[key] for key in sorted(by_hash)]
        count = len(members) * self.config.tasks.held_out
        tested, validated = round(TEST_SHARE * count), int(VALIDATION_SHARE * count + 0.5)
        train = members[tested + validated :]
        return {
            "test": members[:tested] or train,
            "validation": members[tested : tested + validated] or train,
            "train": train,
        }


def _hash(values: Values) -> int:
    return derive_seed(json.dumps(values, sort_keys=True))


def _short(value: Any) -> str:
    text = (
        f"{value:.3g}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
    )
    return text if len(text) <= 40 else text[:39] + "…"
