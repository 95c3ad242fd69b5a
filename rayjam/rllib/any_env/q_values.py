"""Mean-field Q-learning on any environment, and its last layer fitted in closed form."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config.any_env import LearningSettings
from rayjam.meta import Batch, Stream, Weights
from rayjam.meta.learners.ppo import ILLEGAL
from rayjam.rllib.any_env.network import RIDGE, Network

HUBER_WIDTH = 3.0
RIDGE_PENALTY, LOG_PENALTY = 30.0, "ridge.log_penalty"


def n_step(batch: Batch, steps: int, discount: float) -> Batch:
    """Each transition with the rewards of its agent's next `steps`, as far as the batch has them."""
    order = batch["agent"].argsort(stable=True)
    continues = batch["agent"][order[1:]] == batch["agent"][order[:-1]]
    following = torch.full_like(order, -1).index_put_((order[:-1][continues],), order[1:][continues])
    last, earned = torch.arange(len(order), device=order.device), batch["earned"]
    weight = torch.full_like(earned, discount)
    for _ in range(steps - 1):
        goes_on = following[last] >= 0
        last = following[last].where(goes_on, last)
        earned = earned + goes_on * weight * batch["earned"][last]
        weight = (weight * discount).where(goes_on, weight)
    kept = {name: batch[name] for name in ("state", "action", "reward")}
    return kept | {
        "earned": earned,
        "next_state": batch["next_state"][last],
        "weight": weight * ~batch["terminated"][last],
    }


@dataclass
class NStep:
    transitions: Stream
    settings: LearningSettings

    def collect(self, weights: Weights) -> Batch:
        return n_step(self.transitions.collect(weights), self.settings.n_step, self.settings.discount)


def exploring(logits: Tensor, epsilon: float) -> Tensor:
    """The probabilities in learning: Boltzmann's, or with the chance `epsilon` any legal action."""
    chances = logits.softmax(1)
    if not epsilon:
        return chances
    is_legal = logits >= logits.amax(1, keepdim=True) + ILLEGAL / 2
    return (1 - epsilon) * chances + epsilon * is_legal / is_legal.sum(1, keepdim=True)


@dataclass(frozen=True)
class QValues:
    """Q(s, ā, a) = V(s) + A(o, ā, a) - E[A], in units of `scale.reward`: a duelling network.

    V is the critic, so acting needs only A. The policy's scores are A / temperature, the Boltzmann logits.
    The mean is over the actions of learning, so that an error in V favours none of them.
    """

    network: Network
    settings: LearningSettings

    def __call__(self, weights: Weights, states: Tensor) -> Tensor:
        """(rows, state) to (rows, actions)."""
        logits = self.network.scores(weights, states[:, : self.network.layout.width])
        mean = (exploring(logits.detach(), self.settings.epsilon) * logits).sum(1, keepdim=True)
        values = self.network.values(weights, states) * _unit(weights)
        return values[:, None] + self.settings.temperature * (logits - mean)

    def errors(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        """Eq. 21 over n steps: Σ γᵏ r + γⁿ max Q_target(s', ā', ·) - Q(s, ā, a)."""
        with torch.no_grad():
            goal = batch["earned"] * _unit(weights) + batch["weight"] * self(
                target, batch["next_state"]
            ).amax(1)
        return goal - self(weights, batch["state"]).gather(1, batch["action"][:, None])[:, 0]

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        errors = self.errors(weights, target, batch)
        return F.huber_loss(errors, torch.zeros_like(errors), delta=HUBER_WIDTH)

    def fitted(self, weights: Weights, batch: Batch) -> Weights:
        """A correction to the last layer: for each action, ridge regression from the features to the centred
        errors, Δw = (XᵀX + λ I)⁻¹ Xᵀe. `maml` learns λ and the features through the solve."""
        errors = self.errors(weights, weights, batch)
        errors = (errors - errors.mean()) / self.settings.temperature
        inputs = batch["state"][:, : self.network.layout.width]
        features = F.pad(self.network.features(weights, inputs), (0, 1), value=1.0)
        penalty = (
            RIDGE_PENALTY * weights[LOG_PENALTY].exp() * torch.eye(features.shape[1], device=errors.device)
        )
        change = features.new_zeros(self.network.layout.actions, features.shape[1])
        for action in batch["action"].unique().tolist():
            taken = batch["action"] == action
            own = features[taken]
            change[action] = torch.linalg.solve(own.T @ own + penalty, own.T @ errors[taken])
        return weights | {RIDGE: change}


def _unit(weights: Weights) -> Tensor:
    return (weights["scale.return"] / weights["scale.reward"]).detach()
