"""The outer loop's state and arithmetic, free of Ray."""

from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
import torch

from rayjam.errors import RunError
from rayjam.meta.groups import Assignment, Broadcast, Group, GroupResult, run_group
from rayjam.meta.inner import chosen_names, starting_weights
from rayjam.meta.online import Curve, FineTuner
from rayjam.meta.optimiser import Optimiser
from rayjam.meta.pool import Pool
from rayjam.meta.problem import Problem, Task, Weights
from rayjam.meta.seeds import derive_seed, one_thread
from rayjam.meta.weights import Arrays, copied, prefixed, to_arrays, under


class Trainer:
    """One iteration is `plan`, `run_group` on each group (anywhere), and `apply` with the results in order.

    Under `none` there are no groups: `apply` learns the first training task online, in this process.
    All randomness derives from (seed, iteration), so `state` needs no generator.
    """

    def __init__(self, problem: Problem, trained: Weights | None = None) -> None:
        """`trained` weights take the place of fresh ones."""
        self.problem = problem
        self.iteration = 0
        config = problem.config
        fresh = starting_weights(problem, derive_seed(config.seed, "weights"))
        start = {name: (trained or {}).get(name, tensor) for name, tensor in fresh.items()}
        self._online = (
            FineTuner(problem, copied(start, config.device)) if config.meta.method == "none" else None
        )
        self.optimisers = (
            [self._online.optimiser]
            if self._online
            else [Optimiser(start) for _ in range(config.meta.pool_size)]
        )
        self._shared = start.keys() - chosen_names(config.meta, "pool_weights", start)
        self.pool = Pool(config.meta, [optimiser.weights for optimiser in self.optimisers])
        """Always the current weights: updates happen in place."""

    def plan(self, tasks: Sequence[Task]) -> tuple[Broadcast, list[Group]]:
        """Split `meta.tasks_per_iteration` drawn tasks into groups. Call it once an iteration.

        The broadcast's arrays are views of the weights, valid until `apply`.
        """
        if self._online:
            return {}, []
        items = []
        for position, task in enumerate(tasks):
            seed = derive_seed(self.problem.config.seed, "task", self.iteration, position)
            items.append(Assignment(task, seed, self._entry(task, seed), self._lr_share()))
        used = {item.slot: self.optimisers[item.slot] for item in items}
        size = self.problem.config.meta.group_size
        return (
            {slot: (to_arrays(one.weights), to_arrays(one.target)) for slot, one in used.items()},
            [items[start : start + size] for start in range(0, len(items), size)],
        )

    def apply(
        self, results: Sequence[GroupResult], descend: Callable[[dict[int, Weights]], None] | None = None
    ) -> dict[str, float]:
        """Update the weights and finish the iteration; returns its mean `loss` and `reward`."""
        with one_thread():
            curves = [self._learn_online(self._online)] if self._online else [one.curve for one in results]
            (descend or self.descend)(self._with_shared(mean_gradients(results), results))
        self.iteration += 1
        seen = {
            "loss": [value for curve in curves for value in curve.losses],
            "reward": [value for curve in curves for value in curve.rewards],
        }
        return {name: fmean(values) for name, values in seen.items() if values}

    def descend(self, gradients: dict[int, Weights]) -> None:
        """The outer step of each pool entry that has a gradient."""
        meta = self.problem.config.meta
        for entry, gradient in gradients.items():
            optimiser = self.optimisers[entry]
            if not all(part.sum().isfinite() for part in gradient.values()):
                raise RunError(
                    "training diverged: the gradient is not finite. Lower meta.outer_lr or meta.inner_lr"
                )
            if meta.method == "reptile":
                for name, part in gradient.items():
                    optimiser.weights[name].sub_(part, alpha=meta.reptile_step)
            else:
                optimiser.step(gradient, meta.outer_lr * self._lr_share(), meta.target_blend)

    def step(self, tasks: Sequence[Task]) -> dict[str, float]:
        """A whole iteration in this process."""
        broadcast, groups = self.plan(tasks)
        return self.apply([run_group(self.problem, broadcast, group) for group in groups])

    def state(self) -> Arrays:
        """A copy of all that resuming needs, as named arrays that safetensors can hold."""
        state = {"iteration": np.array(self.iteration)} | prefixed(self.pool.index(), "pool")
        for slot, part in enumerate(self._stateful_parts()):
            state |= prefixed(part.state(), f"slot{slot}")
        return state

    def load_state(self, state: Arrays) -> None:
        self.iteration = int(state["iteration"].item())
        index = {name: np.array(array) for name, array in under(state, "pool").items()}
        self.pool = Pool(self.pool.settings, self.pool.slots, **index)
        for slot, part in enumerate(self._stateful_parts()):
            part.load_state(under(state, f"slot{slot}"))

    def _entry(self, task: Task, seed: int) -> int:
        """The pool entry that a training task goes to. A new one starts as the nearest that is in use."""
        config = self.problem.config
        if self.iteration < config.meta.pool_warmup * config.iterations and not self.pool.counts.any():
            return 0
        entry = self.pool.assign(self.problem, task, seed)
        if (parent := self.pool.parent(entry)) is not None:
            self.optimisers[entry].copy_from(self.optimisers[parent])
        return entry

    def _with_shared(
        self, gradients: dict[int, Weights], results: Sequence[GroupResult]
    ) -> dict[int, Weights]:
        """For the tensors that they share, all entries in use get the mean over all tasks, and stay equal."""
        entries = [entry for result in results for entry in result.slots]
        if not (self._shared and entries and self.pool.counts.any()):
            return gradients
        shared = {
            name: torch.stack([gradients[one][name] for one in entries]).mean(0) for name in self._shared
        }
        return {
            entry: gradients.get(entry, {}) | shared for entry in np.flatnonzero(self.pool.counts).tolist()
        }

    def _lr_share(self) -> float:
        config = self.problem.config
        return 1 - (1 - config.meta.final_lr_share) * min(self.iteration / max(config.iterations, 1), 1)

    def _stateful_parts(self) -> Sequence[FineTuner | Optimiser]:
        return [self._online] if self._online else self.optimisers

    def _learn_online(self, tuner: FineTuner) -> Curve:
        config, task = self.problem.config, self.problem.tasks("train")[0]
        seed = derive_seed(config.seed, "task", self.iteration)
        with torch.no_grad():
            for name, fitted in self.problem.learner.fit(tuner.weights, task, seed).items():
                tuner.weights[name].copy_(fitted)
        return tuner.run(task, seed, config.meta.online_steps, self._lr_share())


def mean_gradients(results: Sequence[GroupResult]) -> dict[int, Weights]:
    """Each slot's mean task gradient, summed in group order."""
    means = {}
    for slot, count in Counter(slot for result in results for slot in result.slots).items():
        sums = [result.gradients[slot] for result in results if slot in result.gradients]
        means[slot] = {name: _total([one[name] for one in sums]).div_(count) for name in sums[0]}
    return means


def _total(parts: Sequence[np.ndarray]) -> torch.Tensor:
    """The first sum makes the new array, which saves a pass over memory."""
    total = np.asarray(parts[0] + parts[1]) if len(parts) > 1 else np.array(parts[0])
    for part in parts[2:]:
        total += part
    return torch.from_numpy(total)
