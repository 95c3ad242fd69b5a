"""The environment's batched core: many boxes, each moving over its own image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config.localization import SearchSettings
from rayjam.localization.boxes import ACTIONS, STOP, WHOLE_IMAGE, iou, move

_GAIN_SCALE = 10


class Scene(Protocol):
    """Some images, ready to be looked at. It knows no label of theirs."""

    def look(self, starts: Tensor, boxes: Tensor) -> Tensor:
        """o of the state, (searches, features), for boxes that set out from these starts.

        Starts are numbered image by image; with one start an image, the number is the image's.
        """

    def starts(self) -> tuple[Tensor, Tensor]:
        """Where searches begin, (images, starts, 4), and the promise of each, from 0 to 1."""


def whole_image_starts(images: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """`Scene.starts` as in the paper: one search an image, from its whole."""
    return torch.tensor(WHOLE_IMAGE, device=device).expand(images, 1, 4), torch.ones(images, 1, device=device)


@dataclass(frozen=True)
class Search:
    """The states of some searches, one a row."""

    starts: Tensor
    boxes: Tensor
    history: Tensor
    """h of the state: the last actions, one-hot, newest first."""

    @classmethod
    def begin(cls, starts: Tensor, boxes: Tensor, settings: SearchSettings) -> Search:
        return cls(starts, boxes, boxes.new_zeros(len(boxes), settings.history * len(ACTIONS)))

    def observe(self, scene: Scene) -> Tensor:
        """The state s = (o, h)."""
        return torch.cat([scene.look(self.starts, self.boxes), self.history], 1)

    def step(self, actions: Tensor, settings: SearchSettings) -> Search:
        history = torch.cat([F.one_hot(actions, len(ACTIONS)), self.history[:, : -len(ACTIONS)]], 1)
        return Search(self.starts, move(self.boxes, actions, settings.step), history)

    def select(self, rows: Tensor) -> Search:
        return Search(self.starts[rows], self.boxes[rows], self.history[rows])

    def replaced(self, rows: Tensor, others: Search) -> Search:
        pairs = zip(vars(self).values(), vars(others).values(), strict=True)
        return Search(*(old.index_copy(0, rows, new) for old, new in pairs))


def nearest_truth(boxes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The best IoU of each (searches, 4) box among its (searches, instances, 4) truth, and that instance."""
    overlap, nearest = iou(boxes[:, None], truth).max(1)
    return overlap, truth.take_along_dim(nearest[:, None, None], 1)[:, 0]


def action_rewards(boxes: Tensor, truth: Tensor, settings: SearchSettings) -> Tensor:
    """(searches, actions). Eqs. 3-4: a move earns sign(IoU' - IoU), and a stop +η if IoU ≥ τ, else -η.

    Under those rewards an agent that doubts its box never stops, and wanders off good ones. Under `gain` it
    stops once no move looks worth its cost.
    """
    moved = move(boxes[:, None], torch.arange(len(ACTIONS), device=boxes.device), settings.step)
    overlaps = iou(moved[:, :, None], truth[:, None]).amax(2)
    now = overlaps[:, STOP:]
    if settings.reward == "gain":
        return F.pad(_GAIN_SCALE * (overlaps[:, :STOP] - now) - settings.move_cost, (0, 1))
    # Sliding over an object that stays inside the box changes nothing, and must not earn rounding's sign.
    moves = F.hardshrink(overlaps[:, :STOP] - now, 1e-6).sign()
    return torch.cat([moves, torch.where(now >= settings.stop_iou, 1.0, -1.0) * settings.stop_reward], 1)
