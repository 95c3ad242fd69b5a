"""A trained policy: its config and its pool of weights."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rayjam.config import Overrides, RunConfig, override, parse_overrides, suggestion
from rayjam.errors import InputError
from rayjam.meta import Curve, Pool, Problem, Split, Task, Weights, adapt_weights, derive_seed
from rayjam.meta.weights import check_device, copied
from rayjam.policy.registry import make_problem


@dataclass
class Policy:
    """Nothing but `rayjam.policy.adapt`, which makes a new one, changes a policy's weights."""

    config: RunConfig
    pool: Pool
    adapted_to: list[str] = field(default_factory=list)
    """The tasks that `rayjam adapt` has blended into the weights."""

    @cached_property
    def problem(self) -> Problem:
        return make_problem(self.config)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "problem"}

    def with_overrides(self, overrides: Overrides) -> "Policy":
        """The same weights under other settings, provided that they still fit the network."""
        changes = parse_overrides(overrides)
        policy = replace(self, config=override(self.config, changes)) if changes else self
        policy.check_shapes(f"with {', '.join(changes)} changed" if changes else "as saved")
        return policy

    def check_shapes(self, when: str) -> None:
        wanted = {name: tuple(tensor.shape) for name, tensor in self.problem.initial_weights(0).items()}
        for slot in self.pool.slots:
            saved = {name: tuple(tensor.shape) for name, tensor in slot.items()}
            for name in sorted(wanted.keys() | saved.keys()):
                if wanted.get(name) != saved.get(name):
                    raise InputError(
                        f"the policy's network does not fit its config {when}: "
                        f"'{name}' has shape {saved.get(name)} and would need {wanted.get(name)}"
                    )

    def weights_for(self, task: Task, seed: int) -> Weights:
        """A copy of the pool's matching weights, on the config's device, before any adaptation."""
        check_device(self.config.device)
        return copied(self.pool.slots[self.pool.match(self.problem, task, seed)], self.config.device)

    def adapted_weights(self, task: Task, seed: int, on_request: bool = False) -> tuple[Weights, Curve]:
        """Weights after the adaptation that the config sets. Under `none` that starts from scratch."""
        weights, steps = self.weights_for(task, seed), self.config.adaptation_steps
        if on_request and not steps:
            steps = self.config.adapt.steps_on_request
        if self.config.meta.method == "none" and not self.adapted_to and steps:
            weights = copied(self.problem.initial_weights(derive_seed(seed, "weights")), self.config.device)
        return adapt_weights(self.problem, weights, task, seed, steps)

    def save(self, folder: str | Path) -> None:
        """Write `policy.json` and `weights.safetensors` into `folder`."""
        from rayjam.policy.storage import save_policy

        save_policy(self, Path(folder))

    def export(self, path: str | Path) -> list[Path]:
        """Write the policy as ONNX, with the pool's weights for the first held-out task, or for `task`."""
        path = Path(path)
        if path.exists():
            raise InputError(f"{path} exists already; choose another name")
        task = chosen_tasks(self.problem, "test")[0]
        return self.problem.export(
            copied(self.weights_for(task, episode_seed(self.config, task, 0)), "cpu"), path
        )


def chosen_tasks(problem: Problem, split: Split) -> list[Task]:
    """A split's tasks, or only the one that the `task` key names."""
    tasks, wanted = problem.tasks(split), problem.config.task
    if wanted is None or split != "test":
        return tasks
    names = [task["name"] for task in tasks]
    if wanted not in names:
        raise InputError(
            f"task: no held-out task is called '{wanted}'{suggestion(wanted, names)}; {names[:8]}"
        )
    return [tasks[names.index(wanted)]]


def episode_seed(config: RunConfig, task: Task, episode: int) -> int:
    """The seed of one scored episode: the same for every policy and baseline."""
    return derive_seed(config.seed, "score", task["name"], episode)
