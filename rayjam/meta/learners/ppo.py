"""Proximal policy optimisation (Schulman et al., 2017), with a critic that may see more than the policy.

A problem's stream gives transitions in the order of time, with these columns:

observation        what the policy saw: the input of `Problem.action_logits`
state, next_state  what the critic sees before and after: inputs of `Problem.state_values`
action, earned     the action taken, and the reward that learning maximises
chance             the probability with which that action was taken
agent              a whole number that is the same along one agent's episode, and differs between episodes
terminated         whether nothing follows. An episode that is only cut short is not terminated
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config import PPOSettings
from rayjam.meta.learners.learner import Learner
from rayjam.meta.problem import Batch, Problem, Role, Stream, Task, Weights
from rayjam.meta.weights import Arrays

ILLEGAL = -1e9
"""The logit of an action that cannot be taken."""
BARRIER_WEIGHT = 0.05


def advantages(errors: Tensor, agents: Tensor, decay: float) -> Tensor:
    """Generalised advantage estimation: A_t = δ_t + γλ A_t+1, along each agent's own transitions."""
    latest: dict[int, float] = {}
    backwards = []
    for error, agent in zip(errors.flip(0).tolist(), agents.flip(0).tolist(), strict=True):
        latest[agent] = error + decay * latest.get(agent, 0.0)
        backwards.append(latest[agent])
    return errors.new_tensor(backwards[::-1])


def clipped_objective(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """min(ρ A, clip(ρ, 1 - ε, 1 + ε) A), where ρ is the action's probability now over that when taken."""
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def shortfall(log_chances: Tensor, share: float) -> Tensor:
    """Each row's mean of max(0, log(share / n) - log π(a)), over its n legal actions."""
    is_legal = log_chances > ILLEGAL / 2
    count = is_legal.sum(1, keepdim=True)
    return (((share / count).log() - log_chances).relu() * is_legal / count).sum(1)


class PPO(Learner):
    """The ratio is differentiated also where it is 1, which gives `maml` the credit of its support data."""

    def __init__(self, problem: Problem, settings: PPOSettings) -> None:
        super().__init__(problem)
        self.settings = settings

    def stream(self, task: Task, seed: int, role: Role) -> Stream:
        return _WithAdvantages(self, self.problem.stream(task, seed, role))

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        log_chances = self.problem.action_logits(weights, batch["observation"]).log_softmax(1)
        ratio = log_chances.gather(1, batch["action"][:, None])[:, 0].exp() / batch["chance"]
        gain = clipped_objective(ratio, batch["advantage"], self.settings.clip).mean()
        entropy = -(log_chances.exp() * log_chances).sum(1).mean()
        critic = F.smooth_l1_loss(self.problem.state_values(weights, batch["state"]), batch["return"])
        barrier = BARRIER_WEIGHT * shortfall(log_chances, self.settings.exploration).mean()
        return critic - gain - self.settings.entropy * entropy + barrier

    def memory(self) -> "LatestBatch":
        return LatestBatch()


@dataclass
class _WithAdvantages:
    learner: PPO
    transitions: Stream

    def collect(self, weights: Weights) -> Batch:
        problem, settings = self.learner.problem, self.learner.settings
        batch = self.transitions.collect(weights)
        values, following = (problem.state_values(weights, batch[key]) for key in ("state", "next_state"))
        errors = batch["earned"] + settings.discount * following * ~batch["terminated"] - values
        found = advantages(errors, batch["agent"], settings.discount * settings.gae_lambda)
        standardised = (found - found.mean()) / (found.std(correction=0) + settings.advantage_floor)
        kept = {key: column for key, column in batch.items() if key != "next_state"}
        return kept | {"advantage": standardised, "return": found + values}


class LatestBatch:
    """On-policy memory: passes over the newest batch, each in a new random order."""

    def add(self, batch: Batch) -> None:
        self.batch = batch

    def minibatches(self, size: int, count: int, rng: np.random.Generator) -> list[Batch]:
        samples = len(self.batch["action"])
        size = min(size, samples)
        order = np.concatenate([rng.permutation(samples) for _ in range(-(-count * size // samples))])
        picks = torch.from_numpy(order[: count * size]).to(self.batch["action"].device).view(count, size)
        return [{name: column[rows] for name, column in self.batch.items()} for rows in picks]

    def state(self) -> Arrays:
        return {}

    def load_state(self, state: Arrays, device: str) -> None:
        """Nothing outlasts a step."""
