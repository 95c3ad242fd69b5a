"""Which images each task learns from and is scored on."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from rayjam.config import suggestion
from rayjam.config.localization import LocalizationConfig
from rayjam.errors import InputError
from rayjam.localization.annotations import Photo
from rayjam.localization.dataset import Dataset, lot
from rayjam.meta import Split, Task, derive_seed

MIN_SPARE_IMAGES = 10


@dataclass(frozen=True)
class Exam:
    """The images that a task is scored on."""

    photos: list[Photo]
    weights: list[float]
    """How many images of the whole split each one stands for."""


def category_task(category: str, split: Split) -> Task:
    return {"name": category, "category": category, "split": split}


@cache  # once, not for each repeat
def _warn_of_few_spare(category: str, count: int) -> None:
    logging.getLogger(__name__).warning(
        f"'{category}' has {count} training images besides the examples, so the check of the adapted policy "
        "includes the examples, which flatters it. Label more images, or lower shots"
    )


class Catalogue:
    """Images are named by their position on the data set's training side."""

    def __init__(self, config: LocalizationConfig, dataset: Dataset) -> None:
        self.config, self.dataset = config, dataset
        self._showing: dict[tuple[str, Split], list[int]] = {}

    @cached_property
    def names(self) -> list[str]:
        """Every category on the training side."""
        return sorted({one.category for photo in self.dataset.train for one in photo.instances})

    def categories(self, split: Split) -> list[str]:
        chosen = self.config.categories
        if split == "test":
            return chosen.test
        if split == "validation" and chosen.validation:
            return chosen.validation
        trained = chosen.train or [
            name for name in self.names if name not in (*chosen.test, *chosen.validation)
        ]
        if not trained:
            raise InputError(f"categories: none is left to train on; the data has {', '.join(self.names)}")
        if split == "validation":
            return [
                name for name in trained if any(self.dataset.train[i].boxes(name) for i in self._reserved)
            ]
        return trained

    @cached_property
    def _reserved(self) -> set[int]:
        share = self.config.validation_share
        return {index for index, photo in enumerate(self.dataset.train) if lot(photo, "validation") < share}

    def showing(self, category: str, split: Split) -> list[int]:
        """The images that a task of this split may take its examples from."""
        if (category, split) not in self._showing:
            if category not in self.names:
                raise InputError(
                    f"no labelled example shows '{category}'{suggestion(category, self.names)}. "
                    f"The labels have: {', '.join(self.names[:30]) or 'no objects'}"
                    + (
                        ""
                        if self.dataset.read_test is list
                        else ". Choose among them with categories.test=[...]"
                    )
                )
            photos, barred = self.dataset.train, () if split == "test" else self._reserved
            found = [
                index for index, photo in enumerate(photos) if index not in barred and photo.boxes(category)
            ]
            found.sort(key=lambda index: lot(photos[index], "order"))
            self._showing[category, split] = found if split == "test" else found[: self.config.max_images]
        return self._showing[category, split]

    @cached_property
    def training_images(self) -> list[int]:
        """Chosen by the training categories' labels alone."""
        return sorted({index for name in self.categories("train") for index in self.showing(name, "train")})

    def draw(self, task: Task, seed: int) -> tuple[list[int], list[int]]:
        """The task's examples, and the category's other images in a random order."""
        category, split = task["category"], task.get("split", "train")
        shots, images = task.get("shots", self.config.shots), self.showing(category, split)
        needed = shots + (split == "train")
        if len(images) < needed:
            advice = "Lower shots, or leave it out of categories.train" if split == "train" else "Lower shots"
            raise InputError(
                f"'{category}' needs {needed} labelled images for {shots} shots, and has {len(images)} "
                f"(difficult instances do not count). {advice}"
            )
        order = np.random.default_rng(derive_seed(seed, "examples", category)).permutation(images).tolist()
        return order[:shots], order[shots:]

    def examples(self, task: Task, seed: int) -> list[Photo]:
        return self.photos(self.draw(task, seed)[0])

    def query(self, task: Task, seed: int) -> list[int]:
        """Images for the outer loss: some with the category, and some without. None is an example."""
        learning, photos = self.config.learning, self.dataset.train
        chosen = self.draw(task, seed)[1][: learning.images]
        if not learning.empty_images:
            return chosen
        rng = np.random.default_rng(derive_seed(seed, "empty"))
        tried = rng.permutation(self.training_images)[: 16 * learning.empty_images].tolist()
        empty = [i for i in tried if all(one.category != task["category"] for one in photos[i].instances)]
        return chosen + empty[: learning.empty_images]

    def photos(self, indices: Sequence[int]) -> list[Photo]:
        return [self.dataset.train[index] for index in indices]

    def exam(self, task: Task, seed: int) -> Exam:
        """Every scored image with the category, and a fixed sample of those without it."""
        category, split = task["category"], task.get("split", "train")
        if split == "test":
            photos = self.dataset.test
        elif split == "validation" and not self.config.categories.validation:
            photos = self.photos(sorted(self._reserved))
        else:
            examples, others = self.draw(task, seed)
            photos = self.photos(sorted({*self.training_images, *others} - set(examples)))
        showing = [photo for photo in photos if photo.boxes(category)]
        if not showing:
            raise InputError(
                f"none of the {len(photos)} {split} images shows '{category}', so it cannot be scored"
            )
        rest = [photo for photo in photos if not photo.boxes(category)]
        sample = sorted(rest, key=lambda photo: lot(photo, "order"))[: self.config.negatives]
        return Exam(showing + sample, [1.0] * len(showing) + [len(rest) / len(sample) for _ in sample])

    def spare(self, task: Task, seed: int, repeat: int) -> Exam:
        """The category's training-side images that are no examples, shared out among `adapt.checks` repeats.

        Too few cannot tell two policies apart. Then every repeat has them all, and the examples too.
        """
        examples, others = self.draw(task, seed)
        parts = self.config.adapt.checks
        if len(others) < MIN_SPARE_IMAGES:
            _warn_of_few_spare(task["category"], len(others))
            chosen = others + examples
        else:
            chosen = others[repeat % min(parts, len(others)) :: parts]
        return Exam(self.photos(chosen), [1.0] * len(chosen))

    def needed(self, split: Split) -> list[Photo]:
        """Every image that the split's tasks can touch. It also finds each task that cannot be run."""
        names = self.categories(split)
        if split == "test" and self.config.task in names:
            names = [str(self.config.task)]
        photos = []
        for name in names:
            task = category_task(name, split)
            if split == "train":
                task["shots"] = max(self.training_shots)
            examples, others = self.draw(task, 0)
            photos += self.photos(examples + others)
            if split != "train":
                photos += self.exam(task, 0).photos
        return photos

    @property
    def training_shots(self) -> list[int]:
        """No training task has more examples than `shots`."""
        return [min(shots, self.config.shots) for shots in self.config.learning.shots] or [self.config.shots]
