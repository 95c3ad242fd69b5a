"""The grid view of a box: a learnt projection of the feature map, averaged over each bin of a grid."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config.localization import AgentSettings
from rayjam.localization.boxes import widened
from rayjam.localization.cache import FeatureCache
from rayjam.localization.files import file_stamp
from rayjam.localization.networks import layer
from rayjam.localization.search import whole_image_starts
from rayjam.meta import Weights

CELL_LENGTH = 5.0
"""Cells are scaled to this length, so that one learning rate suits the projection and the networks."""
_IMAGES_PER_STACK, _KEPT_STACKS = 16, 32


def centred_cells(maps: Tensor) -> Tensor:
    """Each cell's features, on the last axis: their signed square root, at a fixed length and with mean 0.

    One gradient step is about a difference of means, which a few strong channels would otherwise decide.
    """
    roots = maps.abs().sqrt_().copysign_(maps)
    roots *= CELL_LENGTH / roots.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    return roots.sub_(roots.mean(-1, keepdim=True))


@lru_cache(maxsize=_KEPT_STACKS)  # adaptation steps on the same examples, and scores the same images, often
def _centred_maps(cache: FeatureCache, images: tuple[Path, ...], stamps: object) -> Tensor:
    return centred_cells(cache.load(images))


def projected_maps(weights: Weights, cache: FeatureCache, images: Sequence[Path]) -> Tensor:
    """(images, rows, columns, channels). It is what the inner steps adapt to a category."""
    parts = []
    for first in range(0, len(images), _IMAGES_PER_STACK):
        some = tuple(images[first : first + _IMAGES_PER_STACK])
        cells = _centred_maps(cache, some, tuple(map(file_stamp, some)))
        parts.append(F.linear(cells, *layer(weights, "projection")))
    return torch.cat(parts)


def bin_weights(boxes: Tensor, bins: int, grid: int) -> tuple[Tensor, Tensor]:
    """For columns and for rows, (boxes, bins, grid): the share of each bin that lies in each cell."""
    low, high = (grid * boxes[..., None]).split(2, 1)
    edges = torch.lerp(low, high, torch.linspace(0, 1, bins + 1, dtype=boxes.dtype, device=boxes.device))
    before = (edges[..., None] - torch.arange(grid, device=boxes.device)).clamp_(0, 1)
    columns, rows = (before.diff(dim=2) * (bins / (high - low))[..., None]).unbind(1)
    return columns, rows


def grid_means(maps: Tensor, boxes: Tensor, bins: int) -> Tensor:
    """(boxes, rows, channels, columns) maps to each bin's mean, (boxes, bins, channels, bins).

    Outside the image a map is 0. Two matrix products are twice differentiable, which `grid_sample` is not.
    """
    count, grid = maps.shape[:2]
    columns, rows = bin_weights(boxes, bins, grid)
    return ((rows @ maps.flatten(2)).view(count, -1, grid) @ columns.mT).view(count, bins, -1, bins)


class GridScene:
    """A view is the grid over the box and its surroundings, and the box itself."""

    def __init__(self, projected: Tensor, settings: AgentSettings) -> None:
        """`projected` is (images, rows, columns, channels)."""
        self.maps, self.settings = projected.mT.contiguous(), settings

    def look(self, starts: Tensor, boxes: Tensor) -> Tensor:
        around = widened(boxes, self.settings.context)
        view = grid_means(self.maps.index_select(0, starts), around, self.settings.samples)
        return torch.cat([view.flatten(1), boxes], 1)

    def starts(self) -> tuple[Tensor, Tensor]:
        return whole_image_starts(len(self.maps), self.maps.device)
