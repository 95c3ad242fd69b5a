"""The environment's batched core: many boxes, each moving over its own image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config.localization import SearchSettings
from rayjam.localization.boxes import ACTIONS, STOP, iou, move


class Scene(Protocol):
    """Some images, ready to be looked at. It knows no label of theirs."""

    def look(self, images: Tensor, boxes: Tensor) -> Tensor:
        """(searches,) image numbers and (searches, 4) boxes to (searches, features): o of the state."""

    def starts(self) -> tuple[Tensor, Tensor]:
        """Where searches begin, (images, starts, 4), and how promising each is, (images, starts) in 0 to 1."""


@dataclass(frozen=True)
class Search:
    """The states of some searches, one a row."""

    images: Tensor
    boxes: Tensor
    history: Tensor
    """h of the state: the last actions, one-hot, newest first."""

    @classmethod
    def begin(cls, images: Tensor, boxes: Tensor, settings: SearchSettings) -> Search:
        return cls(images, boxes, boxes.new_zeros(len(boxes), settings.history * len(ACTIONS)))

    def observe(self, scene: Scene) -> Tensor:
        """The state s = (o, h)."""
        return torch.cat([scene.look(self.images, self.boxes), self.history], 1)

    def step(self, actions: Tensor, settings: SearchSettings) -> Search:
        history = torch.cat([F.one_hot(actions, len(ACTIONS)), self.history[:, : -len(ACTIONS)]], 1)
        return Search(self.images, move(self.boxes, actions, settings.step), history)

    def select(self, rows: Tensor) -> Search:
        return Search(self.images[rows], self.boxes[rows], self.history[rows])

    def replaced(self, rows: Tensor, others: Search) -> Search:
        pairs = zip(vars(self).values(), vars(others).values(), strict=True)
        return Search(*(old.index_copy(0, rows, new) for old, new in pairs))


def nearest_truth(boxes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The best IoU of each (searches, 4) box among its (searches, instances, 4) truth, and that instance."""
    overlap, nearest = iou(boxes[:, None], truth).max(1)
    return overlap, truth.take_along_dim(nearest[:, None, None], 1)[:, 0]


def action_rewards(boxes: Tensor, truth: Tensor, settings: SearchSettings) -> Tensor:
    """(searches, actions). Eq. 3: a move earns sign(IoU' - IoU). Eq. 4: a stop earns +η if IoU ≥ τ, else -η."""
    moved = move(boxes[:, None], torch.arange(len(ACTIONS), device=boxes.device), settings.step)
    overlaps = iou(moved[:, :, None], truth[:, None]).amax(2)
    now = overlaps[:, STOP:]
    # Sliding over an object that stays inside the box changes nothing, and must not earn rounding's sign.
    moves = F.hardshrink(overlaps[:, :STOP] - now, 1e-6).sign()
    return torch.cat([moves, torch.where(now >= settings.stop_iou, 1.0, -1.0) * settings.stop_reward], 1)
