"""Online learning with replay: it serves `none`, `reptile` and adaptation to a new task."""

from dataclasses import dataclass, field

import numpy as np
import torch

from rayjam.meta.optimiser import Learner
from rayjam.meta.problem import Problem, Task, Weights
from rayjam.meta.replay import Replay
from rayjam.meta.seeds import derive_seed
from rayjam.meta.weights import Arrays, checked_loss, detached, gradient, prefixed, under


@dataclass
class Curve:
    """What happened in learning: a reward for each step or batch, and a loss for each update."""

    rewards: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)


class FineTuner:
    """Acts, stores, samples and updates, by the problem's `adapt` settings. `weights` is not changed."""

    def __init__(self, problem: Problem, weights: Weights) -> None:
        self.problem = problem
        self.learner = Learner(weights)
        self.replay = Replay(problem.config.adapt.replay_size)

    @property
    def weights(self) -> Weights:
        return self.learner.weights

    def run(self, task: Task, seed: int, steps: int, lr_share: float = 1.0) -> Curve:
        """Learn for `steps` steps of a freshly reset task; updates begin once replay holds a batch."""
        settings, curve = self.problem.config.adapt, Curve()
        stream = self.problem.stream(task, seed, "online")
        rng = np.random.default_rng(derive_seed(seed, "replay"))
        # These share memory with the learner's weights, which are updated in place.
        leaves = {name: tensor.requires_grad_() for name, tensor in detached(self.weights).items()}
        for step in range(1, steps + 1):
            with torch.no_grad():
                batch = stream.collect(self.weights)
            self.replay.add(batch)
            if "reward" in batch:
                curve.rewards.append(batch["reward"].mean().item())
            if len(self.replay) >= settings.batch_size and step % settings.update_every == 0:
                loss = self.problem.loss(
                    leaves, self.learner.target, self.replay.sample(settings.batch_size, rng)
                )
                curve.losses.append(checked_loss(loss, self.problem.config.meta.max_loss))
                self.learner.step(gradient(loss, leaves), settings.lr * lr_share, settings.target_blend)
        return curve

    def state(self) -> Arrays:
        return prefixed(self.learner.state(), "learner") | prefixed(self.replay.state(), "replay")

    def load_state(self, state: Arrays) -> None:
        self.learner.load_state(under(state, "learner"))
        self.replay.load_state(under(state, "replay"), self.problem.config.device)


def adapt_weights(
    problem: Problem, weights: Weights, task: Task, seed: int, steps: int, lr_share: float = 1.0
) -> tuple[Weights, Curve]:
    """The problem's closed-form fit, then `steps` of online learning."""
    with torch.no_grad():
        weights = problem.fit(weights, task, seed)
    if steps == 0:
        return weights, Curve()
    tuner = FineTuner(problem, weights)
    curve = tuner.run(task, seed, steps, lr_share)
    return tuner.weights, curve
