"""The agents: the paper's, which sees averaged features or a grid of them, and the few-shot one."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from pathlib import Path

import torch
from torch import Tensor

from rayjam.config.localization import LocalizationConfig, SearchSettings
from rayjam.localization import heatmaps, ridge
from rayjam.localization.annotations import Photo
from rayjam.localization.backbone import Backbone
from rayjam.localization.boxes import ACTIONS
from rayjam.localization.cache import FeatureCache
from rayjam.localization.grid_view import GridScene, projected_maps
from rayjam.localization.heat_view import VIEW_CHANNELS, HeatScene
from rayjam.localization.losses import joint_loss, map_loss
from rayjam.localization.networks import layer_weights, policy_weights
from rayjam.localization.pooling import CropScene, PooledScene
from rayjam.localization.search import Scene, Search
from rayjam.localization.tasks import Catalogue
from rayjam.meta import Batch, Weights


class Agent:
    """The paper's agent. Its views do not depend on its weights, and it adapts by gradient steps alone."""

    views_follow_weights = False
    images_per_pass = 16
    """How many images `predict` searches side by side."""

    def __init__(self, config: LocalizationConfig) -> None:
        self.config, self.device = config, torch.device(config.device)
        self.backbone = Backbone(config.backbone, self.device)
        self.cache = FeatureCache(self.backbone, config.cache)

    def with_search(self, search: SearchSettings) -> Agent:
        """The same backbone and cache under other search settings."""
        agent = copy(self)
        agent.config = self.config.model_copy(update={"search": search})
        return agent

    @property
    def view_size(self) -> int:
        return self.backbone.channels

    @property
    def state_size(self) -> int:
        return self.view_size + self.config.search.history * len(ACTIONS)

    def initial_weights(self, generator: torch.Generator) -> Weights:
        return policy_weights(self.state_size, self.config.agent.hidden, generator)

    def fit(self, weights: Weights, examples: Sequence[Photo], category: str) -> Weights:
        return weights

    def scene(self, weights: Weights, images: Sequence[Path]) -> Scene:
        if self.config.agent.view == "crop":
            return CropScene(self.backbone, images, self.config.agent.context)
        return PooledScene(self.cache.load(images), self.config.agent.context)

    def loss(self, weights: Weights, target: Weights, batch: Batch, catalogue: Catalogue) -> Tensor:
        return joint_loss(weights, target, batch, self.config.learning)


class GridAgent(Agent):
    """The paper's agent with the grid view. Its loss looks again, so that gradients reach the projection."""

    views_follow_weights = True
    images_per_pass = 512  # a scene keeps only the projected maps

    @property
    def view_size(self) -> int:
        return self.config.agent.grid_channels * self.config.agent.samples**2 + 4

    def initial_weights(self, generator: torch.Generator) -> Weights:
        shape = self.config.agent.grid_channels, self.backbone.channels
        return super().initial_weights(generator) | layer_weights("projection", shape, generator)

    def scene(self, weights: Weights, images: Sequence[Path]) -> GridScene:
        return GridScene(projected_maps(weights, self.cache, images), self.config.agent)

    def loss(self, weights: Weights, target: Weights, batch: Batch, catalogue: Catalogue) -> Tensor:
        images, rows = batch["image"].unique(return_inverse=True)
        paths = [photo.path for photo in catalogue.photos(images.tolist())]
        search = Search(rows, batch["box"], batch["state"][:, self.view_size :])
        seen = {"state": search.observe(self.scene(weights, paths))}
        if not self.config.learning.all_actions:
            after = search.step(batch["action"], self.config.search)
            seen["next_state"] = after.observe(self.scene(target, paths))
        return super().loss(weights, target, batch | seen, catalogue)


class HeatAgent(Agent):
    """Fits a category by ridge regression, and searches maps that are made from the fit's heat."""

    views_follow_weights = True

    @property
    def view_size(self) -> int:
        return VIEW_CHANNELS * self.config.agent.samples**2 + 4

    def initial_weights(self, generator: torch.Generator) -> Weights:
        channels = self.backbone.layer_channels, self.config.agent.map_channels
        return super().initial_weights(generator) | heatmaps.map_weights(*channels, generator)

    def fit(self, weights: Weights, examples: Sequence[Photo], category: str) -> Weights:
        moments = ridge.moments(self.cache, examples, category)
        return weights | {"ridge.weight": heatmaps.fitted_ridge(weights, *moments)}

    def scene(self, weights: Weights, images: Sequence[Path]) -> HeatScene:
        return HeatScene(heatmaps.compute_maps(weights, self.cache.load(images)), self.config)

    def loss(self, weights: Weights, target: Weights, batch: Batch, catalogue: Catalogue) -> Tensor:
        """The paper's loss, and the maps' loss on the batch's images, which reaches the ridge solve."""
        category = catalogue.names[int(batch["category"][0])]  # a batch comes from one task
        photos = catalogue.photos(batch["image"].unique().tolist())
        maps = heatmaps.compute_maps(weights, self.cache.load([photo.path for photo in photos]))
        return super().loss(weights, target, batch, catalogue) + map_loss(maps, photos, category)


def make_agent(config: LocalizationConfig) -> Agent:
    return {"heat": HeatAgent, "grid": GridAgent}.get(config.agent.view, Agent)(config)
