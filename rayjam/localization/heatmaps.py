"""From a category's heat map to its instances.

Two small convolutional networks share the work. One says which cells show the category. It sees only the
heat, never the features, so it cannot learn the training categories by heart. The other sees an early
layer's features and embeds each cell so that the cells of one instance lie close together.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.localization import ridge
from rayjam.localization.boxes import inside_image
from rayjam.localization.networks import layer, layer_weights
from rayjam.meta import Weights

CUES = 3
EMBEDDING = 10
PENALTY_DIRECTIONS = 32
_DILATIONS = {"presence": (1, 2, 4), "grouping": (1, 3)}


@dataclass(frozen=True)
class Maps:
    """All are (images, grid, grid), with a last axis for the embedding."""

    heat: Tensor
    inside: Tensor
    """The logit of lying in an instance's box."""
    central: Tensor
    """The logit of how central a cell is in its instance."""
    embedding: Tensor
    tightness: Tensor
    """How fast an instance's mask falls off with distance from this cell's embedding."""


def map_weights(channels: int, width: int, generator: torch.Generator) -> Weights:
    """`channels` is the length of one layer's features."""
    weights = {
        "ridge.weight": torch.zeros(channels + 1),
        "ridge.log_penalty": torch.full((channels + 1,), math.log(ridge.PENALTY)),
        "ridge.directions": 0.05 * torch.randn(channels + 1, PENALTY_DIRECTIONS, generator=generator),
        "grouping.features": 0.3 * torch.randn(width, channels, generator=generator),
    }
    for name, size, outputs in (("presence", width // 2, 2), ("grouping", width, EMBEDDING + 1)):
        weights |= layer_weights(f"{name}.cues", (size, CUES, 3, 3), generator, gain=0.4)
        for index in range(len(_DILATIONS[name])):
            weights |= layer_weights(f"{name}.{index}", (size, size, 3, 3), generator, gain=0.4)
        weights |= layer_weights(f"{name}.out", (outputs, size), generator, gain=0.1)
    return weights


def fitted_ridge(weights: Weights, gram: Tensor, product: Tensor) -> Tensor:
    return ridge.solve(gram, product, weights["ridge.log_penalty"].exp(), 0.1 * weights["ridge.directions"])


def cell_centres(grid: int, device: torch.device) -> Tensor:
    """(grid, grid, 2), as x and y."""
    line = (torch.arange(grid, device=device) + 0.5) / grid
    return torch.stack(torch.meshgrid(line, line, indexing="xy"), -1)


def _cues(patches: Tensor, heat: Tensor) -> Tensor:
    """The heat, the heat relative to its peak, and each patch's likeness to the image's hottest patches.

    The last spreads from the parts that the examples showed to the whole of this image's object.
    """
    relative = heat / heat.amax((1, 2), keepdim=True).clamp(min=0.05)
    with torch.no_grad():
        patches = patches.flatten(1, 2)
        prototype = F.normalize((8 * relative).flatten(1).softmax(1)[:, None] @ patches, dim=2)
        likeness = (prototype @ patches.mT)[:, 0] / patches.norm(dim=2).clamp(min=1e-6)
    return torch.stack([2 * heat, relative.clamp(min=-1), 2 * likeness.view_as(heat) - 1], -1)


def _convolve(weights: Weights, name: str, cells: Tensor, dilation: int = 1) -> Tensor:
    maps = F.conv2d(cells.permute(0, 3, 1, 2), *layer(weights, name), padding=dilation, dilation=dilation)
    return maps.permute(0, 2, 3, 1)


def _presence(weights: Weights, cues: Tensor) -> Tensor:
    hidden = _convolve(weights, "presence.cues", cues)
    for index, dilation in enumerate(_DILATIONS["presence"]):
        hidden = hidden + _convolve(weights, f"presence.{index}", hidden.relu(), dilation)
    return F.linear(hidden.relu(), *layer(weights, "presence.out"))


def _grouping(weights: Weights, cues: Tensor, patches: Tensor) -> Tensor:
    own = F.linear(patches, weights["grouping.features"]) * (
        3 / patches.norm(dim=-1, keepdim=True).clamp(min=1e-6)
    )
    hidden = _convolve(weights, "grouping.cues", cues) + own - own.mean((1, 2), keepdim=True)
    for index, dilation in enumerate(_DILATIONS["grouping"]):
        normal = F.layer_norm(hidden, hidden.shape[-1:])
        hidden = hidden + _convolve(weights, f"grouping.{index}", normal.relu(), dilation)
    return F.linear(hidden.relu(), *layer(weights, "grouping.out"))


def compute_maps(weights: Weights, features: Tensor) -> Maps:
    """The maps of (images, grid, grid, channels) features, which hold the earliest kept layer first."""
    channels = weights["grouping.features"].shape[1]
    heat = ridge.heat(features, weights["ridge.weight"])
    cues = _cues(features[..., -channels:], heat)
    inside, central = _presence(weights, cues).unbind(-1)
    embedding, tightness = _grouping(weights, cues, features[..., :channels]).split(EMBEDDING, -1)
    # Two axes start as the cell's position, so an untrained mask is a blob around its seed.
    position = F.pad(4 * cell_centres(heat.shape[1], heat.device), (0, EMBEDDING - 2))
    return Maps(heat, inside, central - 2, embedding + position, tightness[..., 0].clamp(max=8).exp())


def instance_masks(maps: Maps, seeds: Tensor) -> Tensor:
    """(images, seeds) cell numbers to (images, seeds, grid, grid): the instance that each seed lies in."""
    cells = maps.embedding.flatten(1, 2)
    own = cells.take_along_dim(seeds[..., None], 1)
    squared = own.square().sum(-1)[..., None] + cells.square().sum(-1)[:, None] - 2 * own @ cells.mT
    spread = maps.tightness.flatten(1).gather(1, seeds)[..., None] * squared.clamp(min=0)
    # The cap keeps far cells clear of subnormal numbers, which are slow.
    near = (-0.5 * spread.clamp(max=30)).exp().unflatten(-1, maps.heat.shape[1:])
    return near * (maps.inside[:, None] + 2).clamp(min=-15).sigmoid()


def mask_boxes(masks: Tensor) -> Tensor:
    """(..., grid, grid) to (..., 4): the box with the squared mask's mean and variance along each axis."""
    grid, mass = masks.shape[-1], masks.square()
    marginals = torch.stack([mass.sum(-2), mass.sum(-1)], -2) / mass.sum((-1, -2), keepdim=True).clamp(
        min=1e-6
    )
    line = (torch.arange(grid, device=masks.device) + 0.5) / grid
    mean = marginals @ line
    half = (3 * (marginals @ line.square() - mean.square()).clamp(min=0) + 0.25 / grid**2).sqrt()
    return torch.cat([mean - half, mean + half], -1)


def propose(maps: Maps, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The likeliest instances: masks, boxes (images, count, 4) and promise (images, count) in 0 to 1.

    Each grows from the most central cell that no earlier one has taken.
    """
    left, found, centrality = maps.central.flatten(1).sigmoid(), [], []
    for _ in range(count):
        best, seed = left.max(1, keepdim=True)
        found.append(instance_masks(maps, seed))
        centrality.append(best)
        mask = found[-1].flatten(1)
        left = left * (1 - 1.5 * mask / mask.gather(1, seed)).clamp(min=0)
    masks = torch.cat(found, 1)
    heat = (masks * maps.heat[:, None]).sum((2, 3)) / masks.sum((2, 3))
    return masks, inside_image(mask_boxes(masks)), torch.cat(centrality, 1) * heat.clamp(1e-3, 1)
