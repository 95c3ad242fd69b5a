"""Finding a new category in a user's own photographs, from a folder of labelled examples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from rayjam.config import RunConfig
from rayjam.config.localization import LocalizationConfig, category_name
from rayjam.errors import InputError
from rayjam.localization.annotations import Photo
from rayjam.localization.dataset import Dataset, image_files, read_folder
from rayjam.localization.drawing import draw_search
from rayjam.localization.images import read_header, upright_size
from rayjam.localization.metrics import HIT_IOU, best_overlaps
from rayjam.localization.predict import Detection, predict
from rayjam.localization.problem import LocalizationProblem
from rayjam.localization.tasks import category_task
from rayjam.meta import Pool, Weights, adapt_weights
from rayjam.meta.weights import check_device, copied

MAX_INSTANCES = 16
MAX_LEFT_OUT = 20
FURTHER_INSTANCE_SHARE = 0.5
"""A further instance is returned only if it scores this share of the image's best."""
_DRAWING_SIZE = 1024


class Trained(Protocol):
    """What `rayjam.load_policy` returns."""

    config: RunConfig
    pool: Pool


@dataclass(frozen=True)
class Found:
    """One image's boxes, best first."""

    image: Path
    size: tuple[int, int]
    detections: list[Detection]

    def records(self) -> list[dict[str, Any]]:
        """Boxes in pixels of the upright image, from its top left corner."""
        pixels = np.array(self.size * 2, float)
        return [
            {
                "image": str(self.image),
                "box": (one.box * pixels).round(1).tolist(),
                "score": round(one.score, 4),
            }
            for one in self.detections
        ]


class Locator:
    """A policy, adapted to one category. `shots` draws that many of the examples; by default all are used."""

    def __init__(
        self, policy: Trained, examples: str | Path, category: str, shots: int | None = None
    ) -> None:
        if not isinstance(policy.config, LocalizationConfig):
            raise InputError(f"'{policy.config.name}' is a {policy.config.problem} policy; try voc-fewshot")
        check_device(policy.config.device)
        self.category, self.pool = category_name(category), policy.pool
        self._config, self._task = policy.config, category_task(self.category, "test")
        self.labelled = read_folder(Path(examples).expanduser())
        problem = LocalizationProblem(self._config, Dataset(self.labelled.copy))
        available = len(problem.catalogue.showing(self.category, "test"))
        task = self._task | {"shots": max(available, 1) if shots is None else shots}
        self.examples = problem.catalogue.examples(task, self._config.seed)
        self._agent = problem.agent
        self._agent.cache.fill([photo.path for photo in self.examples])
        self._weights = self._adapted(self.examples)

    def _adapted(self, examples: list[Photo]) -> Weights:
        problem = LocalizationProblem(self._config, Dataset(examples.copy))
        problem.agent = self._agent
        task, seed = self._task | {"shots": len(examples)}, self._config.seed
        start = copied(self.pool.slots[self.pool.match(problem, task, seed)], self._config.device)
        return adapt_weights(problem, start, task, seed, self._config.adaptation_steps)[0]

    def find(self, images: Sequence[str | Path], instances: int = 1, min_score: float = 0.0) -> list[Found]:
        """Search image files, and the images in folders. Every image gets its best box, whatever it shows,
        unless that scores below `min_score`."""
        if not 1 <= instances <= MAX_INSTANCES:
            raise InputError(f"instances must be from 1 to {MAX_INSTANCES}, not {instances}")
        paths = expand(images)
        sizes = [upright_size(*read_header(path)) for path in paths]
        starts = self._config.search.starts
        search = self._config.search.model_copy(update={"starts": starts and max(starts, 2 * instances)})
        agent = self._agent.with_search(search)
        agent.cache.fill(paths)
        found = []
        for path, size, prediction in zip(paths, sizes, predict(agent, self._weights, paths), strict=True):
            lowest = max(min_score, FURTHER_INSTANCE_SHARE * prediction[0].score)
            found.append(Found(path, size, [one for one in prediction[:instances] if one.score >= lowest]))
        return found

    def leave_one_out(self) -> list[bool]:
        """Whether each example is found by a fit to the others; at most MAX_LEFT_OUT are tried."""
        if len(self.examples) < 2:
            return []
        tried, boxes = self.examples[:MAX_LEFT_OUT], []
        for photo in tried:
            weights = self._adapted([other for other in self.examples if other is not photo])
            boxes.append(predict(self._agent, weights, [photo.path])[0][0].box)
        return (best_overlaps(boxes, tried, self.category) >= HIT_IOU).tolist()


def expand(images: Sequence[str | Path]) -> list[Path]:
    """Files as they are, and each folder's images."""
    paths = []
    for path in (Path(image).expanduser() for image in images):
        inside = image_files(path) if path.is_dir() else [path]
        if not inside:
            raise InputError(f"{path} holds no images")
        if not inside[0].is_file():
            raise InputError(f"there is no image {inside[0]}")
        paths += inside
    return paths


def save_drawings(found: Sequence[Found], folder: Path) -> list[Path]:
    """Draw each image's boxes into `folder`. No file is overwritten: a name that is taken gets a number."""
    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for one in found:
            path, number = folder / f"{one.image.stem}.located.jpg", 1
            while path.exists():
                number += 1
                path = folder / f"{one.image.stem}.located-{number}.jpg"
            draw_search(one.image, one.detections, min(max(*one.size, 512), _DRAWING_SIZE)).save(
                path, quality=90
            )
            written.append(path)
    except OSError as error:
        raise InputError(f"cannot write drawings in {folder}: {error.strerror}") from error
    return written
