"""Online learning: it serves `none`, `reptile`, and the fine-tuning that follows the inner steps."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from rayjam.config import AdaptSettings
from rayjam.errors import InputError
from rayjam.meta.inner import matching_names
from rayjam.meta.optimiser import Optimiser
from rayjam.meta.problem import Batch, Problem, Task, Weights
from rayjam.meta.seeds import derive_seed
from rayjam.meta.weights import Arrays, as_leaves, checked_loss, gradient, prefixed, under


@dataclass
class Curve:
    """What happened in learning: a reward for each step or batch, and a loss for each update."""

    rewards: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    def add_reward(self, batch: Batch) -> None:
        if "reward" in batch:
            self.rewards.append(batch["reward"].mean().item())


def muon_names(settings: AdaptSettings, weights: Weights) -> list[str]:
    names = matching_names(settings.muon_weights, weights, "adapt.muon_weights")
    if others := [name for name in names if weights[name].ndim != 2]:
        raise InputError(f"adapt.muon_weights: '{others[0]}' is not a matrix")
    return names


class FineTuner:
    """Acts, remembers and updates, by the `adapt` settings. `weights` is not changed."""

    def __init__(self, problem: Problem, weights: Weights) -> None:
        self.problem = problem
        self.optimiser = Optimiser(weights, muon_names(problem.config.adapt, weights))
        self.memory = problem.learner.memory()

    @property
    def weights(self) -> Weights:
        return self.optimiser.weights

    def run(self, task: Task, seed: int, steps: int, lr_share: float = 1.0) -> Curve:
        """Learn for `steps` steps of a freshly reset task."""
        curve = Curve()
        for _ in self.steps(task, seed, steps, (lr_share, lr_share), curve):
            pass
        return curve

    def steps(
        self, task: Task, seed: int, count: int, lr_shares: tuple[float, float], curve: Curve
    ) -> Iterator[int]:
        """`run`, which yields each step's number after it and adds to `curve`.

        The step size goes in a straight line from the first share of `adapt.lr` toward the second.
        """
        config, learner = self.problem.config, self.problem.learner
        settings, stream = config.adapt, learner.stream(task, seed, "online")
        rng = np.random.default_rng(derive_seed(seed, "replay"))
        leaves = as_leaves(self.weights)  # they share memory with the weights, which are updated in place
        for step in range(1, count + 1):
            with torch.no_grad():
                batch = stream.collect(self.weights)
            self.memory.add(batch)
            curve.add_reward(batch)
            if step % settings.update_every == 0:
                lr_share = lr_shares[0] + (lr_shares[1] - lr_shares[0]) * (step - 1) / count
                for minibatch in self.memory.minibatches(settings.batch_size, settings.updates, rng):
                    loss = learner.loss(leaves, self.optimiser.target, minibatch)
                    curve.losses.append(checked_loss(loss, config.meta.max_loss))
                    self.optimiser.step(gradient(loss, leaves), settings.lr * lr_share, settings.target_blend)
            yield step

    def state(self) -> Arrays:
        return prefixed(self.optimiser.state(), "learner") | prefixed(self.memory.state(), "replay")

    def load_state(self, state: Arrays) -> None:
        self.optimiser.load_state(under(state, "learner"))
        self.memory.load_state(under(state, "replay"), self.problem.config.device)
