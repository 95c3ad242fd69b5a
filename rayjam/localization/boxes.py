"""Box geometry. A box is (left, top, right, bottom) on the last axis, as shares of the image's sides."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rayjam.localization.annotations import Box

WHOLE_IMAGE = (0.0, 0.0, 1.0, 1.0)
MIN_SIDE = 0.02
ACTIONS = {
    "left": (-1.0, 0.0, -1.0, 0.0),
    "right": (1.0, 0.0, 1.0, 0.0),
    "up": (0.0, -1.0, 0.0, -1.0),
    "down": (0.0, 1.0, 0.0, 1.0),
    "wider": (-0.5, 0.0, 0.5, 0.0),
    "narrower": (0.5, 0.0, -0.5, 0.0),
    "taller": (0.0, -0.5, 0.0, 0.5),
    "shorter": (0.0, 0.5, 0.0, -0.5),
    "stop": (0.0, 0.0, 0.0, 0.0),
}
"""How far each edge goes, in steps."""
STOP = len(ACTIONS) - 1
_EDGE_STEPS = torch.tensor(list(ACTIONS.values()))


def sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def area(boxes: Tensor) -> Tensor:
    width, height = sides(boxes).unbind(-1)
    return width * height


def iou(one: Tensor, other: Tensor) -> Tensor:
    """Eq. 2, intersection over union; the leading axes broadcast. An empty box overlaps nothing."""
    shared = (one[..., 2:].minimum(other[..., 2:]) - one[..., :2].maximum(other[..., :2])).clamp(min=0)
    intersection = shared[..., 0] * shared[..., 1]
    return intersection / (area(one) + area(other) - intersection).clamp(min=1e-12)


def inside_image(boxes: Tensor) -> Tensor:
    """Cut at the image's border, and keep each side at least MIN_SIDE long."""
    low = boxes[..., :2].clamp(0, 1 - MIN_SIDE)
    return torch.cat([low, boxes[..., 2:].maximum(low + MIN_SIDE).clamp(max=1)], -1)


def move(boxes: Tensor, actions: Tensor, step: float) -> Tensor:
    """Apply the actions; a step is that share of the box's own width or height."""
    return inside_image(boxes + step * _EDGE_STEPS.to(boxes.device)[actions] * sides(boxes).tile(2))


def widened(boxes: Tensor, share: float) -> Tensor:
    """The box with that share of its sides added all round; it may leave the image."""
    margin = share * sides(boxes)
    return torch.cat([boxes[..., :2] - margin, boxes[..., 2:] + margin], -1)


def offsets_to(boxes: Tensor, goals: Tensor) -> Tensor:
    """The regression target t of Eq. 11: (Δx / w, Δy / h, log w'/w, log h'/h)."""
    size = sides(boxes)
    return torch.cat(
        [(centres(goals) - centres(boxes)) / size, (sides(goals) / size).clamp(min=1e-3).log()], -1
    )


def apply_offsets(boxes: Tensor, offsets: Tensor) -> Tensor:
    """The inverse of `offsets_to`, kept inside the image."""
    centre = centres(boxes) + offsets[..., :2] * sides(boxes)
    half = sides(boxes) * offsets[..., 2:].clamp(max=4).exp() / 2
    return inside_image(torch.cat([centre - half, centre + half], -1))


def padded(boxes: Sequence[Sequence[Box]], device: torch.device | str = "cpu") -> Tensor:
    """Each image's boxes as (images, most boxes, 4), filled up with empty boxes."""
    most = max(1, *map(len, boxes))
    return torch.tensor([[*some, *[(0.0,) * 4] * (most - len(some))] for some in boxes], device=device)


def coverage(boxes: Tensor, grid: int) -> Tensor:
    """(..., 4) to (..., grid, grid): the share of each cell that the box covers."""
    cells = torch.arange(grid, device=boxes.device)
    before = (boxes[..., None] * grid - cells).clamp(0, 1)
    columns, rows = (before[..., 2:, :] - before[..., :2, :]).unbind(-2)
    return rows[..., :, None] * columns[..., None, :]
