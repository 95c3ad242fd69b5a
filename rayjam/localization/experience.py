"""Collecting experience on labelled images."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rayjam.config.localization import LearningSettings
from rayjam.localization.agents import Agent
from rayjam.localization.boxes import STOP, apply_offsets, offsets_to, padded
from rayjam.localization.networks import action_values
from rayjam.localization.search import Scene, Search, action_rewards, nearest_truth
from rayjam.localization.tasks import Catalogue
from rayjam.meta import Batch, Weights

_NEAR_SPREAD = (0.15, 0.15, 0.3, 0.3)
_NEAR_IOU = 0.1


def explore(values: Tensor, rewards: Tensor, settings: LearningSettings, rng: np.random.Generator) -> Tensor:
    """Eq. 1, ε-greedy. A guided draw is among the actions with a positive reward, if there are any."""
    draws = torch.from_numpy(rng.random((len(values), values.shape[1] + 2), np.float32)).to(values.device)
    exploring, guided = draws[:, 0] < settings.epsilon, draws[:, 1:2] < settings.guided
    return torch.where(exploring, (draws[:, 2:] + (guided & (rewards > 0))).argmax(1), values.argmax(1))


class Experience:
    """Searches that run side by side on some images of one category; each restarts when it ends."""

    def __init__(
        self, agent: Agent, catalogue: Catalogue, images: Sequence[int], category: str, steps: int, seed: int
    ) -> None:
        photos = catalogue.photos(images)
        self.agent, self.steps, self.rng = agent, steps, np.random.default_rng(seed)
        self.paths = [photo.path for photo in photos]
        self.images = torch.tensor(images, device=agent.device)
        self.category = catalogue.names.index(category)
        self.truth = padded([photo.boxes(category) for photo in photos], agent.device)
        self.ages = torch.zeros(agent.config.learning.searches, dtype=torch.long, device=agent.device)
        self.begun = 0
        self.search: Search | None = None
        self.scene: Scene | None = None

    def collect(self, weights: Weights) -> Batch:
        if self.scene is None or self.agent.views_follow_weights:
            self.scene = self.agent.scene(weights, self.paths)
        scene, starts = self.scene, self.scene.starts()[0]
        search = self.search or self._begin(starts, len(self.ages))
        state, steps = search.observe(scene), []
        for _ in range(self.steps):
            step, search, state = self._step(weights, scene, starts, search, state)
            steps.append(step)
        self.search = search
        return self._labelled({name: torch.cat([step[name] for step in steps]) for name in steps[0]})

    def _step(
        self, weights: Weights, scene: Scene, starts: Tensor, search: Search, state: Tensor
    ) -> tuple[Batch, Search, Tensor]:
        config = self.agent.config
        rewards = action_rewards(search.boxes, self.truth[search.starts // starts.shape[1]], config.search)
        actions = explore(action_values(weights, state), rewards, config.learning, self.rng)
        after = search.step(actions, config.search)
        next_state = after.observe(scene)
        step = {
            "image": search.starts // starts.shape[1],
            "box": search.boxes,
            "state": state,
            "action": actions,
        }
        step |= {"reward": rewards.gather(1, actions[:, None])[:, 0], "next_state": next_state}
        self.ages += 1
        ended = ((actions == STOP) | (self.ages >= config.search.max_steps)).nonzero()[:, 0]
        if not len(ended):
            return step, after, next_state
        self.ages[ended] = 0
        fresh = self._begin(starts, len(ended))
        return step, after.replaced(ended, fresh), next_state.index_copy(0, ended, fresh.observe(scene))

    def _labelled(self, steps: Batch) -> Batch:
        rows = steps["image"]
        overlap, goals = nearest_truth(steps["box"], self.truth[rows])
        return steps | {
            "image": self.images[rows],
            "category": torch.full_like(rows, self.category),
            "iou": overlap,
            "offsets": offsets_to(steps["box"], goals),
        }

    def _begin(self, starts: Tensor, count: int) -> Search:
        """New searches take the images in turn, and begin as they do when scored, or near a true box."""
        config, rng = self.agent.config, self.rng
        rows = (self.begun + np.arange(count)) % len(self.paths)
        self.begun += count
        # The best proposals decide most results, so they are practised most.
        which = (starts.shape[1] * rng.random(count) ** 2).astype(int)
        boxes = starts[rows, which]
        if config.learning.near_starts:
            overlap, goals = nearest_truth(boxes, self.truth[rows])
            noise = boxes.new_tensor(rng.normal(0, _NEAR_SPREAD, (count, 4)))
            near = boxes.new_tensor(rng.random(count)) < config.learning.near_starts
            shaken = apply_offsets(goals.where(overlap[:, None] > _NEAR_IOU, boxes), noise)
            boxes = shaken.where(near[:, None], boxes)
        numbers = torch.from_numpy(rows * starts.shape[1] + which).to(boxes.device)
        return Search.begin(numbers, boxes, config.search)
