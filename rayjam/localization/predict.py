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

IMAGES_PER_PASS = 16
SAME_INSTANCE_IOU = 0.45


@dataclass(frozen=True)
class Detection:
    box: np.ndarray
    score: float
    """0 to 1; it ranks boxes within an image and across images."""
    path: np.ndarray
    """(steps, 4): the box before each action."""
    stopped: bool = True


@dataclass(frozen=True)
class Prediction:
    """An image's distinct boxes, best first."""

    detections: list[Detection]
    start: np.ndarray
    """The most promising start box, which is the answer with no search at all."""


@torch.no_grad()
def predict(agent: Agent, weights: Weights, images: Sequence[Path], seed: int = 0) -> list[Prediction]:
    rng = np.random.default_rng(seed)
    predictions = []
    for first in range(0, len(images), IMAGES_PER_PASS):
        scene = agent.scene(weights, images[first : first + IMAGES_PER_PASS])
        predictions += _search_scene(weights, scene, agent.config.search, rng)
    return predictions


def _search_scene(
    weights: Weights, scene: Scene, settings: SearchSettings, rng: np.random.Generator
) -> list[Prediction]:
    starts, promise = scene.starts()
    images = torch.arange(len(starts), device=starts.device).repeat_interleave(starts.shape[1])
    paths, values, stopped = _run(
        weights, scene, Search.begin(images, starts.flatten(0, 1), settings), settings, rng
    )
    lengths = values.isfinite().sum(1)
    ends = lengths - 1
    if settings.on_timeout == "best":
        ends = ends.where(stopped, values.argmax(1))
    rows = torch.arange(len(ends), device=ends.device)
    final = Search(images, *paths[rows, ends].tensor_split([4], 1))
    refined = apply_offsets(final.boxes, box_offsets(weights, final.observe(scene)))
    boxes = refined if settings.on_timeout == "best" else refined.where(stopped[:, None], final.boxes)
    scores = (
        promise.flatten() * (values[rows, ends] * STOP_SHARPNESS / settings.stop_reward).sigmoid()
    ).sqrt()
    found = [
        Detection(box, score, path[:length], stop)
        for box, score, path, length, stop in zip(
            boxes.cpu().numpy(),
            scores.tolist(),
            paths[..., :4].contiguous().cpu().numpy(),
            lengths.tolist(),
            stopped.tolist(),
            strict=True,
        )
    ]
    kept = distinct(boxes.view_as(starts), scores.view_as(promise))
    return [
        Prediction([found[image * starts.shape[1] + index] for index in indices], start)
        for image, (indices, start) in enumerate(zip(kept, starts[:, 0].cpu().numpy(), strict=True))
    ]


STOP_SHARPNESS = 2.0


def _run(
    weights: Weights, scene: Scene, search: Search, settings: SearchSettings, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Each step's box and history, its value of stopping (-∞ once ended), and which searches stopped."""
    count = len(search.boxes)
    paths = search.boxes.new_zeros(count, settings.max_steps, 4 + search.history.shape[1])
    stop_values = search.boxes.new_full((count, settings.max_steps), -torch.inf)
    rows = torch.arange(count, device=paths.device)
    for step in range(settings.max_steps):
        values = action_values(weights, search.observe(scene))
        paths[rows, step], stop_values[rows, step] = (
            torch.cat([search.boxes, search.history], 1),
            values[:, STOP],
        )
        actions = values.argmax(1)
        if settings.test_epsilon:
            random = rng.random(len(rows)) < settings.test_epsilon
            actions[random] = actions.new_tensor(rng.integers(len(ACTIONS), size=random.sum()))
        going = (actions != STOP).nonzero()[:, 0]
        rows = rows[going]
        if not len(rows):
            break
        search = search.select(going).step(actions[going], settings)
    return paths, stop_values, torch.ones_like(stop_values[:, 0], dtype=torch.bool).index_fill(0, rows, False)


def distinct(boxes: Tensor, scores: Tensor) -> list[list[int]]:
    """Non-maximum suppression on each image's (images, boxes, 4): the boxes to keep, best first."""
    same = (iou(boxes[:, :, None], boxes[:, None]) > SAME_INSTANCE_IOU).tolist()
    kept: list[list[int]] = [[] for _ in same]
    for image, order in enumerate(scores.argsort(dim=1, descending=True, stable=True).tolist()):
        for index in order:
            if not any(same[image][index][better] for better in kept[image]):
                kept[image].append(index)
    return kept
