"""What random actions show of an environment: the scales of its numbers, and the length of an episode."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from rayjam.errors import InputError
from rayjam.meta import Batch, Weights
from rayjam.meta.learners.ppo import advantages
from rayjam.meta.learners.replay import joined
from rayjam.rllib.any_env.layout import Layout


@dataclass(frozen=True)
class Survey:
    scales: Weights
    episode_samples: float
    """The transitions of an episode, over all agents; infinite if none ended."""


def survey(layout: Layout, batches: Sequence[Batch], episodes: int, discount: float) -> Survey:
    """From batches of transitions, in which `episodes` ended."""
    batch = joined(batches)
    seen, rewards = batch["state"][:, layout.observation].double(), batch["reward"].double()
    # A rare flag has a small deviation, and would else be magnified without bound.
    spread = seen.std(0, correction=0).maximum((seen.amax(0) - seen.amin(0)) / 4)
    returns = torch.cat([advantages(one["reward"].double(), one["agent"], discount) for one in batches])
    reward_size = _first_positive(rewards.std(correction=0), rewards.abs().mean())
    scales = {
        "scale.mean": seen.mean(0),
        "scale.spread": spread.where(spread > 1e-6 * (1 + seen.mean(0).abs()), 1),
        "scale.reward": reward_size,
        "scale.reward_mean": rewards.mean(),
        "scale.return": returns.square().mean().sqrt().maximum(reward_size),
        "scale.agents": torch.tensor(layout.agents),
        "scale.steps": 2 * batch["state"][:, -1].mean() + 1,
    }
    scales = {name: torch.atleast_1d(scale).float() for name, scale in scales.items()}
    if not all(scale.isfinite().all() for scale in scales.values()):
        raise InputError("env: its observations or rewards are too large for 32-bit numbers")
    return Survey(scales, len(rewards) / episodes if episodes else np.inf)


def task_features(layout: Layout, scales: Weights, batch: Batch) -> np.ndarray:
    """What agents sense of a task under random actions: the mean observation and reward, and how the reward
    goes with each action and each observed number."""
    seen = (batch["state"][:, layout.observation] - scales["scale.mean"]) / scales["scale.spread"]
    rewards = batch["reward"] / scales["scale.reward"]
    surprise = (rewards - rewards.mean())[:, None]
    taken = torch.nn.functional.one_hot(batch["action"], layout.actions) * layout.actions**0.5
    parts = [seen.mean(0), rewards.mean()[None], (surprise * taken).mean(0), (surprise * seen).mean(0)]
    return torch.cat(parts).numpy()


def _first_positive(spread: torch.Tensor, size: torch.Tensor) -> torch.Tensor:
    return spread if spread > 1e-6 * size else size if size > 0 else torch.ones_like(size)
