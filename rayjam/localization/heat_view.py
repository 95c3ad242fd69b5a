"""The heat-map agent's view of a box."""

import torch
from torch import Tensor

from rayjam.config.localization import LocalizationConfig
from rayjam.localization.boxes import WHOLE_IMAGE, widened
from rayjam.localization.heatmaps import Maps, propose

VIEW_CHANNELS = 3
_VIEW_SCALE = 0.25
"""Hundreds of alike inputs would otherwise move together too far in one update."""


def sampling_weights(low: Tensor, high: Tensor, samples: int, grid: int) -> Tensor:
    """(searches, samples, grid): linear interpolation at even steps from low to high, with zeros outside."""
    steps = (torch.arange(samples, device=low.device) + 0.5) / samples
    positions = torch.lerp(low[:, None], high[:, None], steps) * grid - 0.5
    return (1 - (positions[..., None] - torch.arange(grid, device=low.device)).abs()).clamp(min=0)


class HeatScene:
    """Each start follows one proposed instance.

    A view is a small square sample, over the box and its surroundings, of the heat, the category's map and
    that instance's mask; and the box itself.
    """

    def __init__(self, maps: Maps, config: LocalizationConfig) -> None:
        self.settings = config.agent
        masks, self.boxes, self.promise = propose(maps, max(config.search.starts, 1))
        if not config.search.starts:
            self.boxes = self.boxes.new_tensor(WHOLE_IMAGE).expand_as(self.boxes)
        shared = [one[:, None].expand_as(masks) for one in (maps.heat, maps.inside.clamp(min=-15).sigmoid())]
        # (starts, rows, channels × columns)
        self.layers = _VIEW_SCALE * torch.stack([*shared, masks], 3).flatten(0, 1).flatten(2)

    def look(self, starts: Tensor, boxes: Tensor) -> Tensor:
        samples, grid = self.settings.samples, self.layers.shape[1]
        left, top, right, bottom = widened(boxes, self.settings.context).unbind(1)
        rows = sampling_weights(top, bottom, samples, grid) @ self.layers.index_select(0, starts)
        view = rows.view(len(boxes), -1, grid) @ sampling_weights(left, right, samples, grid).mT
        return torch.cat([view.flatten(1), boxes], 1)

    def starts(self) -> tuple[Tensor, Tensor]:
        return self.boxes, self.promise
