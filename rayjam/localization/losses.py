"""The paper's joint loss, and the heat-map agent's loss on its maps."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config.localization import LearningSettings
from rayjam.localization.annotations import Photo
from rayjam.localization.boxes import STOP, area, centres, iou, padded, sides
from rayjam.localization.heatmaps import Maps, cell_centres
from rayjam.localization.networks import OFFSET_UNIT, action_values, box_offsets
from rayjam.localization.ridge import covered
from rayjam.meta import Batch, Weights


def action_loss(
    weights: Weights, target: Weights, states: Tensor, batch: Batch, settings: LearningSettings
) -> Tensor:
    """Eq. 10: the mean of (y - Q(s, a))², where y = r + γ max Q_target(s', ·), or r alone after a stop."""
    with torch.no_grad():
        future = action_values(target, batch["next_state"]).amax(1) * (batch["action"] != STOP)
    values = action_values(weights, states)
    loss = F.mse_loss(
        values.gather(1, batch["action"][:, None])[:, 0], batch["reward"] + settings.gamma * future
    )
    return loss + F.mse_loss(values[:, STOP], batch["stop_reward"]) if settings.every_stop else loss


def regression_loss(weights: Weights, states: Tensor, batch: Batch, settings: LearningSettings) -> Tensor:
    """Eqs. 11-12: smooth L1 between t and t*, averaged over the boxes that are close enough to an object."""
    close = batch["iou"] > settings.regression_iou
    predicted, wanted = box_offsets(weights, states[close]), batch["offsets"][close]
    return F.smooth_l1_loss(predicted / OFFSET_UNIT, wanted / OFFSET_UNIT, reduction="sum") / max(
        len(wanted), 1
    )


def joint_loss(
    weights: Weights, target: Weights, states: Tensor, batch: Batch, settings: LearningSettings
) -> Tensor:
    """Eq. 9: L_action + λ L_reg."""
    regression = regression_loss(weights, states, batch, settings)
    return action_loss(weights, target, states, batch, settings) + settings.regression_weight * regression


def cell_owners(truth: Tensor, grid: int) -> tuple[Tensor, Tensor]:
    """Each cell's instance, (images, grid, grid, 4), and how central the cell is in it, from 1 down to 0.

    A cell belongs to the instance that it is most central in. A small instance owns the cell under its middle.
    """
    boxes = truth[:, None, None]
    reach = (sides(boxes) / 2).clamp(min=0.75 / grid)
    distance = (cell_centres(grid, truth.device)[:, :, None] - centres(boxes)).abs() / reach
    centrality, owner = ((1 - distance.square()).clamp(min=0).prod(-1) * (area(boxes) > 0)).max(-1)
    return boxes.take_along_dim(owner[..., None, None], 3)[..., 0, :], centrality


def map_loss(maps: Maps, photos: Sequence[Photo], category: str) -> Tensor:
    """Cells should know whether they lie in an instance, its box, and how good their guess of that box is."""
    grid, device = maps.heat.shape[1], maps.heat.device
    shares, counts = covered(photos, category, grid, device)
    goals, centrality = cell_owners(padded([photo.boxes(category) for photo in photos], device), grid)
    overlap = iou(maps.boxes, goals)
    # Each image weighs the same, whatever the size of its objects.
    mass = centrality.sum((1, 2), keepdim=True)
    edges = (maps.boxes - goals).abs().sum(-1) / sides(goals).sum(-1).clamp(min=0.1)
    box = ((1 - overlap + 0.5 * edges) * centrality / mass.clamp(min=1e-6)).sum((1, 2)).mean()
    wanted = overlap.detach() * centrality.sqrt()
    miss = F.binary_cross_entropy_with_logits(maps.quality, wanted, reduction="none")
    quality = (miss * (maps.quality.sigmoid() - wanted).square() * counts / (mass + 10)).sum((1, 2)).mean()
    inside = F.binary_cross_entropy_with_logits(maps.layers[..., 0], shares, counts.float())
    return 2 * box + 4 * quality + inside + 2 * ((maps.heat - shares).square() * counts).mean()
