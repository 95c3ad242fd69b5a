"""The heat-map agent's view. Only the ridge weights know the category, so all else carries over to a new one."""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config.localization import LocalizationConfig
from rayjam.localization import ridge
from rayjam.localization.boxes import inside_image, iou, widened
from rayjam.localization.networks import layer, layer_weights
from rayjam.localization.pooling import whole_image_starts
from rayjam.meta import Weights

DILATIONS = (1, 2, 4, 8)
CUES = 3
VIEW_CHANNELS = 4
PENALTY_DIRECTIONS = 32
_OUTPUTS = (1, 4, VIEW_CHANNELS - 1)  # quality, distances to the four edges, the agent's maps
_CANDIDATES = 96
_SAME_OBJECT_IOU = 0.55


@dataclass(frozen=True)
class Maps:
    """What the map network says about each cell; all are (images, grid, grid, ...)."""

    heat: Tensor
    quality: Tensor
    """The logit of the IoU that the cell's box has with an instance."""
    boxes: Tensor
    """The box of the instance that the cell lies in."""
    layers: Tensor
    """The logit of lying in an instance, then maps that only the agent's loss shapes."""


def map_weights(channels: int, ridge_channels: int, width: int, generator: torch.Generator) -> Weights:
    weights = {
        "ridge.weight": torch.zeros(ridge_channels + 1),
        "ridge.log_penalty": torch.full((ridge_channels + 1,), math.log(ridge.PENALTY)),
        "ridge.directions": 0.05 * torch.randn(ridge_channels + 1, PENALTY_DIRECTIONS, generator=generator),
    }
    weights |= layer_weights("map.features", (width, channels), generator, gain=0.3)
    weights |= layer_weights("map.cues", (width, CUES, 3, 3), generator)
    for index in range(len(DILATIONS)):
        weights |= layer_weights(f"map.{index}", (width, width, 3, 3), generator, gain=0.5)
    return weights | layer_weights("map.out", (sum(_OUTPUTS), width), generator, gain=0.1)


def fitted_ridge(weights: Weights, gram: Tensor, product: Tensor) -> Tensor:
    return ridge.solve(gram, product, weights["ridge.log_penalty"].exp(), 0.1 * weights["ridge.directions"])


def cell_centres(grid: int, device: torch.device) -> Tensor:
    """(grid, grid, 2), as x and y."""
    line = (torch.arange(grid, device=device) + 0.5) / grid
    return torch.stack(torch.meshgrid(line, line, indexing="xy"), -1)


def _cues(features: Tensor, heat: Tensor, ridge_channels: int) -> Tensor:
    """The heat, the heat relative to its peak, and each patch's likeness to the image's hottest patches.

    The last spreads from the part that the examples showed to the whole of this image's object.
    """
    relative = heat / heat.amax((1, 2), keepdim=True).clamp(min=0.05)
    with torch.no_grad():
        patches = features[..., -ridge_channels:].flatten(1, 2)
        focus = (8 * relative).flatten(1).softmax(1)
        prototype = F.normalize(focus[:, None] @ patches, dim=2)
        likeness = (prototype @ patches.mT)[:, 0] / patches.norm(dim=2).clamp(min=1e-6)
    return torch.stack([2 * heat, relative.clamp(min=-1), 2 * likeness.view_as(heat) - 1], 1)


def compute_maps(weights: Weights, features: Tensor) -> Maps:
    """Run the map network on (images, grid, grid, channels) features."""
    heat = ridge.heat(features, weights["ridge.weight"])
    scale = features.shape[-1] ** 0.5 / features.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    projection, bias = layer(weights, "map.features")
    hidden = (F.linear(features, projection) * scale + bias).permute(0, 3, 1, 2)
    cues = _cues(features, heat, len(weights["ridge.weight"]) - 1)
    hidden = hidden + F.conv2d(
        cues.contiguous(memory_format=torch.channels_last), *layer(weights, "map.cues"), padding=1
    )
    for index, dilation in enumerate(DILATIONS):
        hidden = hidden + F.conv2d(
            hidden.relu(), *layer(weights, f"map.{index}"), padding=dilation, dilation=dilation
        )
    outputs = F.linear(hidden.relu().permute(0, 2, 3, 1), *layer(weights, "map.out"))
    quality, reach, layers = outputs.split(_OUTPUTS, -1)
    centres, reach = cell_centres(heat.shape[1], heat.device), (reach - 1.5).sigmoid()
    boxes = torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)
    return Maps(heat, quality[..., 0] - 2, boxes, layers)


def propose(maps: Maps, count: int) -> tuple[Tensor, Tensor]:
    """The best boxes, (images, count, 4), with their quality. Cells that agree on a box average their votes."""
    quality, cells = maps.quality.flatten(1).sigmoid().topk(min(_CANDIDATES, maps.heat[0].numel()), 1)
    boxes = inside_image(maps.boxes.flatten(1, 2).take_along_dim(cells[..., None], 1))
    chosen, qualities, left = [], [], quality
    for _ in range(count):
        best, cell = left.max(1, keepdim=True)
        agree = iou(boxes.take_along_dim(cell[..., None], 1), boxes) > _SAME_OBJECT_IOU
        votes = (quality.square() + 1e-12) * agree
        chosen.append((votes[..., None] * boxes).sum(1) / votes.sum(1, keepdim=True))
        qualities.append(best)
        left = left * ~agree
    return torch.stack(chosen, 1), torch.cat(qualities, 1)


def sampling_weights(low: Tensor, high: Tensor, samples: int, grid: int) -> Tensor:
    """(searches, samples, grid): linear interpolation at even steps from low to high, with zeros outside."""
    steps = (torch.arange(samples, device=low.device) + 0.5) / samples
    positions = torch.lerp(low[:, None], high[:, None], steps) * grid - 0.5
    return (1 - (positions[..., None] - torch.arange(grid, device=low.device)).abs()).clamp(min=0)


class HeatScene:
    """A view is a small square sample of the maps over the box and its surroundings, and the box itself."""

    def __init__(self, maps: Maps, config: LocalizationConfig) -> None:
        self.maps, self.config = maps, config
        layers = torch.cat([maps.heat[..., None], maps.layers.sigmoid()], -1)
        self.layers = layers.transpose(2, 3).flatten(2)  # (images, rows, channels × columns)

    def look(self, images: Tensor, boxes: Tensor) -> Tensor:
        samples, grid = self.config.agent.samples, self.layers.shape[1]
        left, top, right, bottom = widened(boxes, self.config.agent.context).unbind(1)
        rows = sampling_weights(top, bottom, samples, grid) @ self.layers.index_select(0, images)
        view = rows.view(len(boxes), -1, grid) @ sampling_weights(left, right, samples, grid).mT
        return torch.cat([0.5 * view.flatten(1), boxes], 1)

    def starts(self) -> tuple[Tensor, Tensor]:
        if self.config.search.starts:
            return propose(self.maps, self.config.search.starts)
        boxes, _ = whole_image_starts(len(self.layers), self.layers.device)
        return boxes, self.maps.quality.flatten(1).amax(1, keepdim=True).sigmoid()
