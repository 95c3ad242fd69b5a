"""A problem of your own: a bandit whose best arm changes from task to task.

PYTHONPATH=. rayjam train examples/bandit.yaml
"""

import numpy as np
import torch
from torch import Tensor

from rayjam.config import Domain, RunConfig, Space
from rayjam.meta import Batch, Problem, Role, Scores, Split, Task, Weights, derive_seed

# A task is where the pay-off peaks. The ranges do not overlap, so held-out tasks are never trained on.
PEAKS = {"train": (0.0, 0.6), "validation": (0.62, 0.7), "test": (0.72, 0.9)}


class BanditConfig(RunConfig):
    arms: int = 8
    pulls: int = 32


def payoffs(task: Task, arms: int) -> np.ndarray:
    """Each arm's mean pay-off, 0 to 1."""
    return np.exp(-20 * (np.linspace(0, 1, arms) - task["peak"]) ** 2)


class Pulls:
    """Pulls arms at random."""

    def __init__(self, config: BanditConfig, task: Task, seed: int) -> None:
        self.config, self.means, self.rng = config, payoffs(task, config.arms), np.random.default_rng(seed)

    def collect(self, weights: Weights) -> Batch:
        arms = self.rng.integers(self.config.arms, size=self.config.pulls)
        rewards = self.rng.normal(self.means[arms], 0.1).astype(np.float32)
        device = weights["values"].device
        return {
            "arm": torch.as_tensor(arms, device=device),
            "reward": torch.as_tensor(rewards, device=device),
        }


class Bandit(Problem[BanditConfig]):
    config_type = BanditConfig
    objective = "payoff"
    headline = ("payoff",)

    def task_space(self) -> Space:
        return {"peak": Domain(uniform=PEAKS["train"])}

    def tasks(self, split: Split) -> list[Task]:
        return [
            {"name": f"{split}-{i}", "peak": float(x)} for i, x in enumerate(np.linspace(*PEAKS[split], 3))
        ]

    def task_features(self, task: Task, seed: int) -> np.ndarray:
        batch = self.stream(task, seed, "support").collect(self.initial_weights(seed))
        return np.array([batch["arm"][batch["reward"].argmax()] / self.config.arms])

    def initial_weights(self, seed: int) -> Weights:
        return {"values": 0.01 * torch.randn(self.config.arms, generator=torch.Generator().manual_seed(seed))}

    def stream(self, task: Task, seed: int, role: Role) -> Pulls:
        return Pulls(self.config, task, derive_seed(seed, role))

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        return (weights["values"][batch["arm"]] - batch["reward"]).square().mean()

    def score(self, weights: Weights, task: Task, seed: int) -> Scores:
        return Scores({"payoff": float(payoffs(task, self.config.arms)[int(weights["values"].argmax())])})

    def baselines(self) -> list[str]:
        return ["random"]

    def score_baseline(self, name: str, task: Task, seed: int) -> Scores:
        return Scores({"payoff": float(payoffs(task, self.config.arms).mean())})
