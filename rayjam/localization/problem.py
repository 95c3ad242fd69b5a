"""Few-shot localization as a family of tasks for the engine."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from rayjam.config import Domain, Space, suggestion
from rayjam.config.localization import LocalizationConfig
from rayjam.errors import InputError
from rayjam.localization import metrics, ridge
from rayjam.localization.agents import make_agent
from rayjam.localization.baselines import BASELINES
from rayjam.localization.dataset import Dataset, open_dataset
from rayjam.localization.experience import Experience, GuidedExplorer, SearchBatch
from rayjam.localization.networks import action_values
from rayjam.localization.predict import predict
from rayjam.localization.tasks import Catalogue, Exam, category_task
from rayjam.meta import (
    Batch,
    ClosedFormFit,
    Learner,
    OutsidePolicy,
    Problem,
    QLearning,
    Role,
    Scores,
    Split,
    Task,
    Weights,
    derive_seed,
)
from rayjam.meta.rollout import start_rollout

if TYPE_CHECKING:
    from gymnasium import spaces

    from rayjam.localization.environments import ParallelLocalizationEnv

GALLERY_IMAGES = 8
_GREEDY = 1e4
"""Values times this are logits whose softmax is the best action."""


class LocalizationProblem(Problem[LocalizationConfig]):
    """A task is a category. Its support data are `shots` labelled images, drawn by the seed."""

    config_type = LocalizationConfig
    objective = "accuracy"
    headline = ("accuracy", "ap50", "recall", "mean_iou", "steps", "stop_rate")

    def __init__(self, config: LocalizationConfig, dataset: Dataset | None = None) -> None:
        """`dataset` takes the place of the folder that `config.data` names."""
        super().__init__(config)
        self.agent, self._dataset = make_agent(config), dataset

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.config, self._dataset or open_dataset(self.config.data, self.config.test_share))

    @cached_property
    def learner(self) -> Learner:
        """Only the heat view has anything to fit."""
        return ClosedFormFit(self) if self.config.agent.view == "heat" else QLearning(self)

    def check(self) -> None:
        for name in self.config.categories.test:
            self.catalogue.draw(category_task(name, "test"), 0)
        self.agent.backbone.check()

    def prepare(self, splits: Sequence[Split]) -> None:
        splits = [split for split in splits if split != "train" or self.config.iterations]
        photos = [photo for split in splits for photo in self.catalogue.needed(split)]
        self.agent.cache.fill([photo.path for photo in photos])

    def task_space(self) -> Space:
        categories, shots = self.catalogue.categories("train"), self.catalogue.training_shots
        return {"category": Domain(choice=list(categories)), "shots": Domain(choice=list(shots))}

    def tasks(self, split: Split) -> list[Task]:
        return [category_task(name, split) for name in self.catalogue.categories(split)]

    def task_features(self, task: Task, seed: int) -> np.ndarray:
        """The backbone's average over the examples' boxes, at unit length."""
        examples = self.catalogue.examples(task, seed)
        maps = self.agent.cache.load([photo.path for photo in examples])
        shares, _ = ridge.covered(examples, task["category"], maps.shape[1], maps.device)
        views = F.normalize(torch.einsum("nyx,nyxc->nc", shares, maps), dim=1)
        return F.normalize(views.mean(0), dim=0).cpu().numpy()

    def initial_weights(self, seed: int) -> Weights:
        return self.agent.initial_weights(torch.Generator().manual_seed(seed))

    def fit(self, weights: Weights, task: Task, seed: int) -> Weights:
        return self.agent.fit(weights, self.catalogue.examples(task, seed), task["category"])

    def stream(self, task: Task, seed: int, role: Role) -> Experience:
        images = self.catalogue.query(task, seed) if role == "query" else self.catalogue.draw(task, seed)[0]
        steps = 1 if role == "online" else self.config.learning.steps
        if self.config.agent.view == "grid":
            images = sorted(images)  # the loss's order, so that both use one stack of maps
        rng = np.random.default_rng(derive_seed(seed, role))
        env = SearchBatch(self.agent, self.catalogue, images, task["category"], rng)
        return Experience(env, start_rollout(self, env, GuidedExplorer(env, rng)), steps)

    def loss(self, weights: Weights, target: Weights, batch: Batch) -> Tensor:
        return self.agent.loss(weights, target, batch, self.catalogue)

    def score(self, weights: Weights, task: Task, seed: int) -> Scores:
        return self._score_on(self.catalogue.exam(task, seed), weights, task, seed)

    def score_afresh(self, weights: Weights, task: Task, seed: int, repeat: int) -> Scores:
        """The test images are fixed, so another seed would score them again."""
        return self._score_on(self.catalogue.spare(task, seed, repeat), weights, task, seed)

    def _score_on(self, exam: Exam, weights: Weights, task: Task, seed: int) -> Scores:
        predictions = predict(self.agent, weights, [photo.path for photo in exam.photos], seed)
        return metrics.score(predictions, exam, task["category"])

    def score_outside(self, policy: OutsidePolicy, task: Task, seed: int) -> Scores:
        from rayjam.localization.environments import ParallelLocalizationEnv

        exam, weights, count = (
            self.catalogue.exam(task, seed),
            self.initial_weights(0),
            self.agent.images_per_pass,
        )
        predictions = []
        for first in range(0, len(exam.photos), count):
            photos = exam.photos[first : first + count]
            predictions += ParallelLocalizationEnv(self.agent, weights, photos, task["category"]).play(policy)
        return metrics.score(predictions, exam, task["category"])

    def baselines(self) -> Sequence[str]:
        return ("centre-box", "probe")

    def score_baseline(self, name: str, task: Task, seed: int) -> Scores:
        if name not in BASELINES:
            raise InputError(
                f"'{name}' is no localization baseline{suggestion(name, BASELINES)}: {list(BASELINES)}"
            )
        exam, examples = self.catalogue.exam(task, seed), self.catalogue.examples(task, seed)
        images = [photo.path for photo in exam.photos]
        return metrics.score(
            BASELINES[name](self.agent.cache, examples, task["category"], images), exam, task["category"]
        )

    def draw(self, weights: Weights, task: Task, seed: int, folder: Path) -> list[Path]:
        """A gallery of the first scored images, hits and misses alike."""
        from rayjam.localization.drawing import file_name, gallery

        category = task["category"]
        photos = [photo for photo in self.catalogue.exam(task, seed).photos if photo.boxes(category)][
            :GALLERY_IMAGES
        ]
        predictions = predict(self.agent, weights, [photo.path for photo in photos], seed)
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"gallery-{file_name(category)}.png"
        gallery(photos, predictions, category).save(path)
        return [path]

    def spaces(self) -> tuple[spaces.Space, spaces.Space]:
        from rayjam.localization.environments import agent_spaces

        return agent_spaces(self.agent)

    def environment(self, weights: Weights, task: Task, seed: int) -> ParallelLocalizationEnv:
        """One agent for each of the task's example images."""
        from rayjam.localization.environments import ParallelLocalizationEnv

        return ParallelLocalizationEnv(
            self.agent, weights, self.catalogue.examples(task, seed), task["category"]
        )

    def action_logits(self, weights: Weights, observations: Tensor) -> Tensor:
        return _GREEDY * action_values(weights, observations)

    def action_values(self, weights: Weights, observations: Tensor) -> Tensor:
        return action_values(weights, observations)
