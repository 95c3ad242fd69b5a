"""The paper's joint loss, and the heat-map agent's loss on its maps."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config.localization import LearningSettings
from rayjam.localization.annotations import Photo
from rayjam.localization.boxes import STOP, area, centres, coverage, iou, padded, sides
from rayjam.localization.heatmaps import Maps, cell_centres, instance_masks, mask_boxes
from rayjam.localization.networks import OFFSET_UNIT, action_values, box_offsets
from rayjam.localization.ridge import covered
from rayjam.meta import Batch, Weights

_SEEDS = 8


def action_loss(weights: Weights, target: Weights, batch: Batch, settings: LearningSettings) -> Tensor:
    """Eq. 10: the mean of (y - Q(s, a))², where y = r + γ max Q_target(s', ·), or r alone after a stop.

    With `all_actions` the mean is also over the actions that were not taken, and y = r.
    """
    if settings.all_actions:
        return F.mse_loss(action_values(weights, batch["state"]), batch["action_rewards"])
    with torch.no_grad():
        future = action_values(target, batch["next_state"]).amax(1) * (batch["action"] != STOP)
    values = action_values(weights, batch["state"]).gather(1, batch["action"][:, None])[:, 0]
    return F.mse_loss(values, batch["reward"] + settings.gamma * future)


def regression_loss(weights: Weights, batch: Batch, settings: LearningSettings) -> Tensor:
    """Eqs. 11-12: smooth L1 between t and t*, averaged over the boxes that are close enough to an object."""
    close = batch["iou"] > settings.regression_iou
    predicted, wanted = box_offsets(weights, batch["state"][close]), batch["offsets"][close]
    return F.smooth_l1_loss(predicted / OFFSET_UNIT, wanted / OFFSET_UNIT, reduction="sum") / max(
        len(wanted), 1
    )


def joint_loss(weights: Weights, target: Weights, batch: Batch, settings: LearningSettings) -> Tensor:
    """Eq. 9: L_action + λ L_reg."""
    regression = regression_loss(weights, batch, settings)
    return action_loss(weights, target, batch, settings) + settings.regression_weight * regression


def cell_owners(truth: Tensor, grid: int) -> tuple[Tensor, Tensor]:
    """Each cell's instance, (images, grid, grid, 4), and how central the cell is in it, from 1 down to 0.

    A cell belongs to the instance that it is most central in. A small instance owns its middle cell.
    """
    boxes = truth[:, None, None]
    reach = (sides(boxes) / 2).clamp(min=0.75 / grid)
    distance = (cell_centres(grid, truth.device)[:, :, None] - centres(boxes)).abs() / reach
    centrality, owner = ((1 - distance.square()).clamp(min=0).prod(-1) * (area(boxes) > 0)).max(-1)
    return boxes.take_along_dim(owner[..., None, None], 3)[..., 0, :], centrality


def _instance_loss(maps: Maps, goals: Tensor, centrality: Tensor) -> Tensor:
    """From cells spread evenly through the instances' central mass: Dice of the mask, and IoU of its box."""
    mass = centrality.flatten(1).square().cumsum(1)
    shown = mass[:, -1] > 0
    marks = mass[:, -1:] * (torch.arange(_SEEDS, device=mass.device) + 0.5) / _SEEDS
    seeds = torch.searchsorted(mass, marks)
    masks, boxes = (
        instance_masks(maps, seeds)[shown],
        goals.flatten(1, 2).take_along_dim(seeds[..., None], 1)[shown],
    )
    wanted = coverage(boxes, masks.shape[-1])
    dice = 2 * (masks * wanted).sum((2, 3)) / (masks.square() + wanted.square()).sum((2, 3))
    return (2 * (1 - dice) + 1 - iou(mask_boxes(masks), boxes)).sum() / max(dice.numel(), 1)


def map_loss(maps: Maps, photos: Sequence[Photo], category: str) -> Tensor:
    """Cells should know whether they lie in an instance, how centrally, and which other cells share it."""
    grid, device = maps.heat.shape[1], maps.heat.device
    shares, counts = covered(photos, category, grid, device)
    goals, centrality = cell_owners(padded([photo.boxes(category) for photo in photos], device), grid)
    # A focal loss, in which each image weighs about the same whatever the size of its objects.
    focus = (maps.central.sigmoid() - centrality).square() / (centrality.sum((1, 2), keepdim=True) + 10)
    miss = F.binary_cross_entropy_with_logits(maps.central, centrality, reduction="none")
    central = (miss * focus * counts).sum((1, 2)).mean()
    inside = F.binary_cross_entropy_with_logits(maps.inside, shares, counts.float())
    heat = ((maps.heat - shares).square() * counts).mean()
    return 4 * central + inside + 2 * heat + _instance_loss(maps, goals, centrality)
