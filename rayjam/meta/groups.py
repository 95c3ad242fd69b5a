"""A runner's unit of work: a group of tasks, summed in order on one thread."""

from dataclasses import dataclass

from rayjam.meta.methods import task_gradient
from rayjam.meta.online import Curve
from rayjam.meta.problem import Problem, Task, Weights
from rayjam.meta.seeds import one_thread
from rayjam.meta.weights import Arrays, to_arrays, to_tensors, viewed

Broadcast = dict[int, tuple[Arrays, Arrays]]
"""The weights and target weights of each pool slot that an iteration uses."""


@dataclass(frozen=True)
class Assignment:
    task: Task
    seed: int
    slot: int
    lr_share: float


Group = list[Assignment]


@dataclass
class GroupResult:
    gradients: dict[int, Arrays]
    """Each pool slot's summed task gradients."""
    slots: list[int]
    """The slot of each task."""
    curve: Curve


def run_group(problem: Problem, broadcast: Broadcast, group: Group) -> GroupResult:
    """Collect, adapt and differentiate for each task. The arguments are not changed."""
    sums: dict[int, Weights] = {}
    curve, device = Curve(), problem.config.device
    with one_thread():
        for item in group:
            arrays, target_arrays = broadcast[item.slot]
            weights, target = to_tensors(arrays, device), viewed(target_arrays, device)
            gradient, seen = task_gradient(problem, weights, target, item.task, item.seed, item.lr_share)
            if item.slot in sums:
                gradient = {name: total + gradient[name] for name, total in sums[item.slot].items()}
            sums[item.slot] = gradient
            curve.rewards += seen.rewards
            curve.losses += seen.losses
    return GroupResult(
        {slot: to_arrays(total) for slot, total in sums.items()}, [item.slot for item in group], curve
    )
