"""A trained policy: its config and its pool of weights."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rayjam.config import Overrides, RunConfig, override, parse_overrides, suggestion
from rayjam.errors import InputError
from rayjam.meta import Curve, Pool, Problem, Split, Task, Weights, adapt_weights, derive_seed, one_thread
from rayjam.meta.adaptation import Watcher, unwatched
from rayjam.meta.inner import chosen_names, network_weights
from rayjam.meta.weights import check_device, copied
from rayjam.policy.registry import make_problem


@dataclass
class Policy:
    """Nothing but `rayjam.policy.adapt`, which makes a new one, changes a policy's weights."""

    config: RunConfig
    pool: Pool
    adapted_to: list[str] = field(default_factory=list)
    """The tasks that `rayjam adapt` has been run on, or that the weights were deployed for."""

    @cached_property
    def problem(self) -> Problem:
        return make_problem(self.config)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "problem"}

    def with_overrides(self, overrides: Overrides) -> "Policy":
        """The same weights under other settings, provided that they still fit the network."""
        changes = parse_overrides(overrides)
        policy = self.under(override(self.config, changes)) if changes else self
        policy.check_shapes(f"with {', '.join(changes)} changed" if changes else "as saved")
        return policy

    def under(self, config: RunConfig) -> "Policy":
        return replace(self, config=config, pool=self.pool.under(config.meta))

    def check_shapes(self, when: str) -> None:
        fresh = self.problem.initial_weights(0)
        chosen_names(self.config.meta, "inner_weights", fresh)
        wanted = {name: tuple(tensor.shape) for name, tensor in fresh.items()}
        for slot in map(network_weights, self.pool.slots):
            saved = {name: tuple(tensor.shape) for name, tensor in slot.items()}
            for name in sorted(wanted.keys() | saved.keys()):
                if wanted.get(name) != saved.get(name):
                    raise InputError(
                        f"the policy's network does not fit its config {when}: "
                        f"'{name}' has shape {saved.get(name)} and would need {wanted.get(name)}"
                    )

    def weights_for(self, task: Task, seed: int) -> Weights:
        """A copy of the pool's matching weights, on the config's device, before any adaptation."""
        return network_weights(self._entry_for(task, seed))

    def adapted_weights(
        self, task: Task, seed: int, on_request: bool = False, watch: Watcher = unwatched
    ) -> tuple[Weights, Curve]:
        """Weights after the adaptation that the config sets. Under `none` that starts from scratch."""
        weights, steps = self._entry_for(task, seed), self.config.adaptation_steps
        if on_request and not steps:
            steps = self.config.adapt.steps_on_request
        if self.config.meta.method == "none" and not self.adapted_to and steps:
            weights = copied(self.problem.initial_weights(derive_seed(seed, "weights")), self.config.device)
        return adapt_weights(self.problem, weights, task, seed, steps, watch=watch)

    def deployed(self) -> "Policy":
        """The very weights that are scored first on the first held-out task, or on `task`, and no others."""
        task = chosen_tasks(self.problem, "test")[0]
        with one_thread():
            weights, _ = self.adapted_weights(task, episode_seed(self.config, task, 0))
        config = override(self.config, {"adapt.steps": 0, "meta.pool_size": 1, "task": task["name"]})
        return Policy(config, Pool(config.meta, [copied(weights, "cpu")]), [*self.adapted_to, task["name"]])

    def _entry_for(self, task: Task, seed: int) -> Weights:
        check_device(self.config.device)
        return copied(self.pool.slots[self.pool.match(self.problem, task, seed)], self.config.device)

    def save(self, folder: str | Path) -> None:
        """Write `policy.json` and `weights.safetensors` into `folder`."""
        from rayjam.policy.storage import save_policy

        save_policy(self, Path(folder))

    def export(self, path: str | Path) -> list[Path]:
        """Write the `deployed` weights as ONNX."""
        path = Path(path)
        if path.exists():
            raise InputError(f"{path} exists already; choose another name")
        if type(self.problem).export is Problem.export:
            return self.problem.export({}, path)  # it refuses, so do not adapt first
        return self.problem.export(self.deployed().pool.slots[0], path)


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
