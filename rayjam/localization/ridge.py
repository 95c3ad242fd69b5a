"""A category in closed form: ridge regression from a patch's features to how much of it a box covers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.localization.annotations import Photo
from rayjam.localization.boxes import coverage, padded
from rayjam.localization.cache import FeatureCache

PENALTY = 0.03
"""λ of the probe, and the meta-learned penalty's first value."""


def covered(photos: Sequence[Photo], category: str, grid: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Each cell's share inside an instance, and whether it counts: cells of difficult instances do not."""
    plain, difficult = (
        coverage(padded([photo.boxes(category, flag) for photo in photos], device), grid).amax(1)
        for flag in (False, True)
    )
    return plain, plain >= difficult


def moments(cache: FeatureCache, examples: Sequence[Photo], category: str) -> tuple[Tensor, Tensor]:
    """XᵀX and Xᵀy, summed over the examples, for unit-length last-layer features with a constant 1."""
    grams, products = zip(*(_image_moments(cache, photo, category) for photo in examples), strict=True)
    return sum(grams[1:], grams[0]), sum(products[1:], products[0])


@lru_cache(maxsize=64)  # leave-one-out fits ask for the same images again and again
def _image_moments(cache: FeatureCache, photo: Photo, category: str) -> tuple[Tensor, Tensor]:
    patches = cache.load([photo.path])[0, :, :, -cache.backbone.layer_channels :]
    shares, counts = covered([photo], category, len(patches), patches.device)
    inputs = F.pad(F.normalize(patches[counts[0]], dim=1), (0, 1), value=1.0)
    return inputs.T @ inputs / shares.numel(), inputs.T @ shares[counts] / shares.numel()


def solve(gram: Tensor, product: Tensor, penalty: Tensor | float, directions: Tensor | None = None) -> Tensor:
    """w = (XᵀX + diag(λ) + DDᵀ)⁻¹ Xᵀy. Learning λ and D learns a projection of the features."""
    system = gram + torch.eye(len(gram), device=gram.device) * penalty
    if directions is not None:
        system = system.addmm(directions, directions.T)
    return torch.linalg.solve(system, product)


def heat(maps: Tensor, ridge: Tensor) -> Tensor:
    """(images, grid, grid, channels) to (images, grid, grid): about 1 on the category and 0 elsewhere."""
    patches = maps[..., 1 - len(ridge) :]
    return (patches @ ridge[:-1]) / patches.norm(dim=-1).clamp(min=1e-6) + ridge[-1]
