"""Collecting experience on labelled images: a batched environment of searches, and the actor in it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rayjam.config.localization import LearningSettings
from rayjam.localization.agents import Agent
from rayjam.localization.boxes import STOP, apply_offsets, area, offsets_to, padded
from rayjam.localization.search import Scene, Search, action_rewards, nearest_truth
from rayjam.localization.tasks import Catalogue
from rayjam.meta import Batch, Weights
from rayjam.meta.learners.replay import joined
from rayjam.meta.rollout import BatchedEnv, Forward, Rollout, Step

_NEAR_SPREAD = (0.15, 0.15, 0.3, 0.3)
_NEAR_IOU = 0.1


class SearchBatch(BatchedEnv):
    """Searches side by side on some images of one category: a copy for each search, with one agent in it.

    Observations are the states, (searches, state). Call `see_with` before the first `reset`.
    """

    agents = ("searcher",)
    scene: Scene
    search: Search

    def __init__(
        self,
        agent: Agent,
        catalogue: Catalogue,
        images: Sequence[int],
        category: str,
        rng: np.random.Generator,
    ) -> None:
        photos = catalogue.photos(images)
        self.agent, self.rng, self.num_envs = agent, rng, agent.config.learning.searches
        self.paths = [photo.path for photo in photos]
        self.images = torch.tensor(images, device=agent.device)
        self.category = catalogue.names.index(category)
        self.truth = padded([photo.boxes(category) for photo in photos], agent.device)
        self._ages, self._ended = np.zeros(self.num_envs, int), np.zeros(self.num_envs, bool)
        self._begun = 0
        self._states: Tensor | None = None
        self._labels: Batch | None = None

    def see_with(self, weights: Weights) -> None:
        """The grid and heat views are made by the weights. Running searches keep their boxes."""
        if not self._begun or self.agent.views_follow_weights:
            self.scene, self._states = self.agent.scene(weights, self.paths), None
            self._starts = self.scene.starts()[0]

    def reset(self) -> tuple[Tensor, dict[str, Any]]:
        if not self._begun:
            self.search = self._begin(self.num_envs)
        elif self._ended.any():
            rows = torch.from_numpy(np.flatnonzero(self._ended)).to(self.agent.device)
            fresh = self._begin(len(rows))
            self.search, self._labels = self.search.replaced(rows, fresh), None
            self._ages[self._ended], self._ended = 0, np.zeros_like(self._ended)
            if self._states is not None:
                self._states = self._states.index_copy(0, rows, fresh.observe(self.scene))
        if self._states is None:
            self._states = self.search.observe(self.scene)
        return self._states, {}

    def step(self, actions: np.ndarray) -> Step:
        settings = self.agent.config.search
        chosen = torch.from_numpy(actions).to(self.agent.device)
        labels, self._labels = self.labels(), None
        self.search = self.search.step(chosen[:, 0], settings)
        self._states = self.search.observe(self.scene)
        self._ages += 1
        terminated = actions[:, 0] == STOP
        truncated = (self._ages >= settings.max_steps) & ~terminated
        self._ended = terminated | truncated
        rewards = labels["action_rewards"].gather(1, chosen).cpu().numpy()
        return Step(self._states, rewards, terminated, truncated, labels)

    def labels(self) -> Batch:
        """What the true boxes say of each search's box: every action's reward, its IoU and its offsets."""
        if self._labels is None:
            rows, boxes = self.search.starts // self._starts.shape[1], self.search.boxes
            truth = self.truth[rows]
            overlap, goals = nearest_truth(boxes, truth)
            self._labels = {
                "image": self.images[rows],
                "category": torch.full_like(rows, self.category),
                "box": boxes,
                "action_rewards": action_rewards(boxes, truth, self.agent.config.search),
                "iou": overlap,
                "offsets": offsets_to(boxes, goals),
            }
        return self._labels

    def agent_observations(self, index: int) -> dict[Any, Any]:
        return {self.agents[0]: None if self._states is None else self._states[index].cpu().numpy()}

    def _begin(self, count: int) -> Search:
        """New searches take the images in turn, and begin as they do when scored, or nearer a true box."""
        config, rng, starts = self.agent.config, self.rng, self._starts
        rows = (self._begun + np.arange(count)) % len(self.paths)
        self._begun += count
        # The best proposals decide most results, so they are practised most.
        which = (starts.shape[1] * rng.random(count) ** 2).astype(int)
        boxes = starts[rows, which]
        if share := config.learning.near_starts:
            overlap, goals = nearest_truth(boxes, self.truth[rows])
            boxes = self._shaken(goals.where(overlap[:, None] > _NEAR_IOU, boxes), boxes, share)
        if share := config.learning.partway_starts:
            boxes = self._shaken(self._partway(boxes, self.truth[rows]), boxes, share)
        numbers = torch.from_numpy(rows * starts.shape[1] + which).to(boxes.device)
        return Search.begin(numbers, boxes, config.search)

    def _partway(self, boxes: Tensor, truth: Tensor) -> Tensor:
        """A random point on the way from each box to its nearest instance, more often close to that."""
        goals = nearest_truth(boxes, truth)[1]
        goals = goals.where(area(goals)[:, None] > 0, boxes)
        return goals.lerp(boxes, boxes.new_tensor(self.rng.random((len(boxes), 1)) ** 2))

    def _shaken(self, wanted: Tensor, others: Tensor, share: float) -> Tensor:
        """`wanted` with noise in that share of the rows, and `others` in the rest."""
        noise = wanted.new_tensor(self.rng.normal(0, _NEAR_SPREAD, (len(wanted), 4)))
        chosen = wanted.new_tensor(self.rng.random(len(wanted))) < share
        return apply_offsets(wanted, noise).where(chosen[:, None], others)


def explore(values: Tensor, rewards: Tensor, settings: LearningSettings, rng: np.random.Generator) -> Tensor:
    """Eq. 1, ε-greedy. A guided draw is among the actions with a positive reward, if there are any."""
    draws = torch.from_numpy(rng.random((len(values), values.shape[1] + 2), np.float32)).to(values.device)
    exploring, guided = draws[:, 0] < settings.epsilon, draws[:, 1:2] < settings.guided
    return torch.where(exploring, (draws[:, 2:] + (guided & (rewards > 0))).argmax(1), values.argmax(1))


class GuidedExplorer:
    """Acts by `explore`, for which it asks the environment what each action would earn."""

    def __init__(self, env: SearchBatch, rng: np.random.Generator) -> None:
        self.env, self.rng = env, rng
        self._choice: Batch = {}

    def act(self, forward: Forward, observations: Tensor) -> np.ndarray:
        rewards, settings = self.env.labels()["action_rewards"], self.env.agent.config.learning
        actions = explore(forward(observations), rewards, settings, self.rng)
        self._choice = {"state": observations, "action": actions}
        return actions[:, None].cpu().numpy()

    def experience(self, forward: Forward, step: Step) -> Batch:
        reward = torch.from_numpy(step.rewards[:, 0]).to(step.observations.device)
        return self._choice | step.infos | {"reward": reward, "next_state": step.observations}


class Experience:
    """A task's experience, `steps` steps of every search at a time."""

    def __init__(self, env: SearchBatch, rollout: Rollout, steps: int) -> None:
        self.env, self.rollout, self.steps = env, rollout, steps

    def collect(self, weights: Weights) -> Batch:
        self.env.see_with(weights)
        return joined(list(islice(self.rollout.steps(weights), self.steps)))
