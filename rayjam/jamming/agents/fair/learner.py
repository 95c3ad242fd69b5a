"""PPO for a swarm: a decision is credited with the advantages of all the pairs that it touches."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayjam.config.jamming import JammingConfig
from rayjam.jamming.agents.fair.network import CHOICES, logits, values
from rayjam.jamming.agents.fair.rollout import Episode, Explorer, Slot
from rayjam.jamming.kernels.fastmath import F32, kernel
from rayjam.meta import Batch, Learner, Problem, Weights
from rayjam.meta.learners.ppo import LatestBatch, clipped_objective
from rayjam.meta.rollout import Rollout, start_rollout
from rayjam.meta.weights import to_arrays

KEPT_FROM_DOUBT = 3.0
"""A decision is kept for learning with a chance of `fair.routine_share` + this × (1 - its own chance)."""


@kernel
def own_advantages(earned: np.ndarray, worth: np.ndarray, discount: float, decay: float) -> np.ndarray:
    """A_t = δ_t + γλ A_t+1 for each radio. Arrays are (slots, radios), and `worth` has one slot more."""
    found = np.zeros_like(worth)
    for t in range(len(earned) - 1, -1, -1):
        for r in range(earned.shape[1]):
            found[t, r] = earned[t, r] + discount * worth[t + 1, r] - worth[t, r] + decay * found[t + 1, r]
    return found[:-1]


@kernel
def team_advantages(
    own: np.ndarray, channels: np.ndarray, options: np.ndarray, chances: np.ndarray, bystanding: float
) -> np.ndarray:
    """The sum of the advantages of the pairs that a decision touches. Arrays are (swarms, pairs, ...).

    Those are the pair itself; all who wait, so that a holder is paid for making way; the pairs on the channel
    that it takes; and the pairs on each channel that it passes over, by the chance that this would have been
    its second choice. Without the last, radios that always contend at once would never see the harm.
    """
    idle = options[0, 0, CHOICES - 1]
    team, totals = np.empty_like(own), np.empty(idle + 1, F32)
    for swarm in range(len(own)):
        totals[:] = 0
        for n in range(own.shape[1]):
            totals[channels[swarm, n]] += own[swarm, n]
        everyone, waiting, totals[idle] = totals.sum(), totals[idle], 0
        for n in range(own.shape[1]):
            taken, spared, passed_over = channels[swarm, n], F32(0), F32(1e-9)
            for i in range(CHOICES):
                chance = chances[swarm, n, i] * F32(options[swarm, n, i] != taken)
                spared += chance * totals[options[swarm, n, i]]
                passed_over += chance
            touched = waiting + totals[taken] + spared / passed_over
            team[swarm, n] = touched + bystanding * (everyone - touched)
    return team


class Worlds:
    """A task's experience: some episodes side by side, each followed by another when it ends."""

    def __init__(
        self,
        problem: Problem[JammingConfig],
        new_episode: Callable[[], Episode],
        count: int,
        slots: int,
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._new_episode, self._slots, self._rng = problem, new_episode, slots, rng
        self._count = count
        self._running: dict[int, tuple[Episode, Rollout]] = {}

    def collect(self, weights: Weights) -> Batch:
        config = self._problem.config
        on_cpu = {name: tensor.cpu() for name, tensor in weights.items()}
        parts = [self._play(place, on_cpu) for place in range(self._count)]
        return {
            name: torch.cat([torch.from_numpy(part[name]) for part in parts]).to(config.device)
            for name in parts[0]
        }

    def _play(self, place: int, weights: Weights) -> dict[str, np.ndarray]:
        if place not in self._running or not self._running[place][0].slots_left:
            episode = self._new_episode()
            self._running[place] = (
                episode,
                start_rollout(self._problem, episode, Explorer(episode, self._rng)),
            )
        episode, rollout = self._running[place]
        slots: list[Any] = list(islice(rollout.steps(weights), min(self._slots, episode.slots_left)))
        return self._samples(episode, Slot(*map(np.stack, zip(*slots, strict=True))), to_arrays(weights))

    def _samples(self, episode: Episode, seen: Slot, weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        settings, discount, spec = (
            self._problem.config.fair,
            self._problem.config.agent.discount,
            episode.world.spec,
        )
        states = seen.states.reshape(-1, seen.states.shape[2])
        worth = np.concatenate([values(weights, some, discount) for some in (states, episode.states)])
        own = own_advantages(
            seen.earned.reshape(seen.channels.shape),
            worth.reshape(-1, seen.channels.shape[1]),
            F32(discount),
            F32(discount * settings.gae_lambda),
        )
        team = team_advantages(
            *(
                part.reshape(-1, spec.pairs, *part.shape[2:])
                for part in (own, seen.channels, seen.options, seen.chances)
            ),
            F32(min(settings.bystanders / spec.pairs, 1)),
        )
        taken = (seen.options == seen.channels[..., None]).reshape(-1, CHOICES)
        chances = np.einsum("ri,ri->r", taken, seen.chances.reshape(taken.shape)) * seen.power_chances.ravel()
        keeping = np.minimum(settings.routine_share + KEPT_FROM_DOUBT * (1 - chances), 1)
        kept = np.flatnonzero(self._rng.random(chances.size, F32) < keeping)
        return {
            "observation": seen.inputs.reshape(chances.size, -1).take(kept, axis=0),
            "state": states.take(kept, axis=0),
            "action": taken.take(kept, axis=0),
            "power": seen.powers.take(kept),
            "has_levels": np.full(kept.size, len(spec.levels_dbm) > 1, F32),
            "chance": chances[kept],
            "weight": 1 / keeping[kept],
            "advantage": (team.take(kept) - team.mean()) / (team.std() + F32(settings.advantage_floor)),
            "return": own.take(kept) + worth.take(kept),
            "reward": np.full(kept.size, seen.delivered.mean()),
        }


class TeamPPO(Learner):
    """A batch's `action` marks every option that led to the channel taken."""

    problem: Problem[JammingConfig]

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        settings, discount = self.problem.config.fair, self.problem.config.agent.discount
        scores = logits(weights, batch["observation"]).T.contiguous()  # softmax is slow along short rows
        by_option, by_power = scores[:CHOICES].log_softmax(0), scores[CHOICES:].log_softmax(0)
        chances, has_levels = by_option.exp(), batch["has_levels"]
        power_chance = (has_levels * by_power.gather(0, batch["power"][None])[0]).exp()
        ratio = (chances * batch["action"].T).sum(0) * power_chance / batch["chance"]
        entropy = -(chances * by_option).sum(0) - has_levels * (by_power.exp() * by_power).sum(0)
        error = (1 - discount) * (values(weights, batch["state"], discount) - batch["return"])
        losses = (
            20 * error.square()
            - clipped_objective(ratio, batch["advantage"], settings.clip)
            - settings.entropy * entropy
        )
        return losses @ batch["weight"] / batch["weight"].sum()

    def memory(self) -> LatestBatch:
        return LatestBatch()
