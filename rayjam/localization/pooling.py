"""The paper's view of a box: backbone features, averaged over it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.localization.backbone import Backbone
from rayjam.localization.boxes import widened
from rayjam.localization.images import read_image, square_pixels
from rayjam.localization.search import whole_image_starts

VIEW_LENGTH = 2.5
"""Views are scaled to this length, so that one learning rate suits every backbone."""
_CROPS_PER_PASS = 16


class PooledScene:
    """Averages one cached map per image over any box, in constant time, with a summed-area table."""

    def __init__(self, maps: Tensor, context: float) -> None:
        self.count, self.grid, self.context = len(maps), maps.shape[1], context
        table = F.pad(maps, (0, 0, 1, 0, 1, 0))
        for line in range(1, self.grid):  # several times faster than cumsum along an outer axis
            table[:, line + 1] += table[:, line]
        for line in range(1, self.grid):
            table[:, :, line + 1] += table[:, :, line]
        self.table = table.flatten(0, 2)

    def look(self, starts: Tensor, boxes: Tensor) -> Tensor:
        edges = widened(boxes, self.context).clamp(0, 1) * self.grid
        cell = edges.floor().clamp(max=self.grid - 1)
        part = edges - cell
        # Interpolating the table at an edge counts the cell that it cuts by the share inside.
        lines = torch.cat([cell, cell + 1], 1).long()
        shares = torch.cat([1 - part, part], 1) * edges.new_tensor([-1, -1, 1, 1] * 2)
        side = self.grid + 1
        entries = (starts[:, None, None] * side + lines[:, 1::2, None]) * side + lines[:, None, ::2]
        weights = shares[:, 1::2, None] * shares[:, None, ::2]
        sums = F.embedding_bag(
            entries.flatten(1), self.table, per_sample_weights=weights.flatten(1), mode="sum"
        )
        return F.normalize(sums, dim=1) * VIEW_LENGTH

    def starts(self) -> tuple[Tensor, Tensor]:
        return whole_image_starts(self.count, self.table.device)


class CropScene:
    """Runs the backbone on each actual crop, as the paper does."""

    def __init__(self, backbone: Backbone, paths: Sequence[Path], context: float) -> None:
        self.backbone, self.context = backbone, context
        self.pictures = [read_image(path, at_least=2 * backbone.settings.size) for path in paths]

    def _pixels(self, image: int, box: list[float]) -> np.ndarray:
        picture = self.pictures[image]
        corners = np.multiply(box, picture.size * 2)
        return square_pixels(picture, self.backbone.settings.size, tuple(corners))

    def look(self, starts: Tensor, boxes: Tensor) -> Tensor:
        views = list(zip(starts.tolist(), widened(boxes, self.context).clamp(0, 1).tolist(), strict=True))
        means = [
            self.backbone(
                np.stack([self._pixels(*view) for view in views[start : start + _CROPS_PER_PASS]])
            ).mean((1, 2))
            for start in range(0, len(views), _CROPS_PER_PASS)
        ]
        return F.normalize(torch.cat(means), dim=1) * VIEW_LENGTH

    def starts(self) -> tuple[Tensor, Tensor]:
        return whole_image_starts(len(self.pictures), self.backbone.device)
