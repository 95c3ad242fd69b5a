"""Finding a category in images. Nothing here sees a label: only the agent's own stop ends a search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rayjam.config.localization import SearchSettings
from rayjam.localization.agents import Agent
from rayjam.localization.boxes import ACTIONS, STOP, apply_offsets, iou
from rayjam.localization.networks import action_values, box_offsets
from rayjam.localization.search import Scene, Search
from rayjam.meta import Weights

SAME_INSTANCE_IOU = 0.45


@dataclass(frozen=True)
class Detection:
    box: np.ndarray
    score: float
    """0 to 1; it ranks boxes within an image and across images."""
    path: np.ndarray
    """(steps, 4): the box before each action."""
    stopped: bool = True

    @property
    def start(self) -> np.ndarray:
        """The answer with no search at all."""
        return self.path[0] if len(self.path) else self.box


Prediction = list[Detection]
"""An image's distinct boxes, best first."""


@torch.no_grad()
def predict(agent: Agent, weights: Weights, images: Sequence[Path], seed: int = 0) -> list[Prediction]:
    rng = np.random.default_rng(seed)
    predictions = []
    for first in range(0, len(images), agent.images_per_pass):
        scene = agent.scene(weights, images[first : first + agent.images_per_pass])
        predictions += _search_scene(weights, scene, agent.config.search, rng)
    return predictions


@dataclass(frozen=True)
class _Searches:
    """How some searches went, one a row."""

    paths: Tensor
    """(searches, max_steps, 4)."""
    lengths: Tensor
    stopped: Tensor
    last_states: Tensor


def _run(
    weights: Weights, scene: Scene, starts: Tensor, settings: SearchSettings, rng: np.random.Generator
) -> _Searches:
    search = Search.begin(torch.arange(len(starts), device=starts.device), starts, settings)
    paths, lengths = starts.new_zeros(len(starts), settings.max_steps, 4), torch.zeros_like(search.starts)
    states = last_states = search.observe(scene)
    stopped = torch.zeros_like(lengths, dtype=torch.bool)
    for step in range(settings.max_steps):
        rows = search.starts
        if step:
            last_states[rows] = states = search.observe(scene)
        actions = action_values(weights, states).argmax(1)
        if settings.test_epsilon:
            random = np.flatnonzero(rng.random(len(rows)) < settings.test_epsilon).tolist()
            actions[random] = actions.new_tensor(rng.integers(len(ACTIONS), size=len(random)))
        paths[rows, step], lengths[rows], stopped[rows] = search.boxes, step + 1, actions == STOP
        going = (actions != STOP).nonzero()[:, 0]
        if not len(going):
            break
        search = search.select(going).step(actions[going], settings)
    return _Searches(paths, lengths, stopped, last_states)


def _conclude(
    weights: Weights, run: _Searches, promise: Tensor, settings: SearchSettings
) -> tuple[Tensor, Tensor]:
    """Each search's box, refined by the regression network, and its score."""
    last = run.paths.take_along_dim(run.lengths[:, None, None] - 1, 1)[:, 0]
    refined = apply_offsets(last, box_offsets(weights, run.last_states))
    if settings.reward == "sign":  # then the value of stopping is a belief that the box is right
        belief = action_values(weights, run.last_states)[:, STOP] / settings.stop_reward
        promise = promise * (2 * belief).sigmoid()
    return refined.where(run.stopped[:, None] | settings.refine_timeouts, last), promise.sqrt()


def _search_scene(
    weights: Weights, scene: Scene, settings: SearchSettings, rng: np.random.Generator
) -> list[Prediction]:
    starts, promise = scene.starts()
    run = _run(weights, scene, starts.flatten(0, 1), settings, rng)
    boxes, scores = _conclude(weights, run, promise.flatten(), settings)
    paths = [
        path[:length].copy()
        for path, length in zip(run.paths.cpu().numpy(), run.lengths.tolist(), strict=True)
    ]
    found = list(map(Detection, boxes.cpu().numpy(), scores.tolist(), paths, run.stopped.tolist()))
    kept, each = distinct(boxes.view_as(starts), scores.view_as(promise)), starts.shape[1]
    return [[found[image * each + index] for index in indices] for image, indices in enumerate(kept)]


def distinct(boxes: Tensor, scores: Tensor) -> list[list[int]]:
    """Non-maximum suppression on each image's (images, boxes, 4): the boxes to keep, best first."""
    same = (iou(boxes[:, :, None], boxes[:, None]) > SAME_INSTANCE_IOU).tolist()
    kept: list[list[int]] = [[] for _ in same]
    for image, order in enumerate(scores.argsort(dim=1, descending=True, stable=True).tolist()):
        for index in order:
            if not any(same[image][index][better] for better in kept[image]):
                kept[image].append(index)
    return kept
