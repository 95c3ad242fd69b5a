"""Ways to place a box with no reinforcement learning. They get the same examples as the agent."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rayjam.localization import ridge
from rayjam.localization.annotations import Photo
from rayjam.localization.boxes import WHOLE_IMAGE, iou, padded
from rayjam.localization.cache import FeatureCache
from rayjam.localization.metrics import HIT_IOU
from rayjam.localization.predict import Detection, Prediction

Baseline = Callable[[FeatureCache, Sequence[Photo], str, Sequence[Path]], list[Prediction]]
PROBE_THRESHOLD = 0.5
IMAGES_PER_PASS = 16


def _answer(box: np.ndarray, score: float = 1.0) -> Prediction:
    return [Detection(box, score, np.empty((0, 4)))]


def whole_image(
    cache: FeatureCache, examples: Sequence[Photo], category: str, images: Sequence[Path]
) -> list[Prediction]:
    return [_answer(np.array(WHOLE_IMAGE, np.float32))] * len(images)


def centre_box(
    cache: FeatureCache, examples: Sequence[Photo], category: str, images: Sequence[Path]
) -> list[Prediction]:
    """The centred box whose size hits the most examples; mean IoU breaks ties."""
    halves = torch.cartesian_prod(*[torch.arange(2, 21) / 40] * 2)
    boxes = torch.cat([0.5 - halves, 0.5 + halves], 1)
    overlaps = iou(boxes[:, None, None], padded([photo.boxes(category) for photo in examples])).amax(2)
    return [_answer(boxes[((overlaps >= HIT_IOU).sum(1) + overlaps.mean(1)).argmax()].numpy())] * len(images)


def hottest_boxes(heat: Tensor) -> tuple[Tensor, Tensor]:
    """Each map's box of whole cells with the most heat above half the peak, and its mean heat."""
    grid, device = heat.shape[1], heat.device
    low, high = torch.triu_indices(grid + 1, grid + 1, 1, device=device)
    cells = torch.arange(grid, device=device)
    spans = ((cells >= low[:, None]) & (cells < high[:, None])).float()
    level = PROBE_THRESHOLD * heat.amax((1, 2))
    excess, best = (spans @ (heat - level[:, None, None]) @ spans.T).flatten(1).max(1)
    rows, columns = best // len(spans), best % len(spans)
    boxes = torch.stack([low[columns], low[rows], high[columns], high[rows]], 1) / grid
    return boxes, level + excess / ((high - low)[rows] * (high - low)[columns])


def probe(
    cache: FeatureCache, examples: Sequence[Photo], category: str, images: Sequence[Path]
) -> list[Prediction]:
    """A plain ridge fit on the policy's own backbone, then an exhaustive search for the best box."""
    weights = ridge.solve(*ridge.moments(cache, examples, category), ridge.PENALTY)
    predictions: list[Prediction] = []
    for first in range(0, len(images), IMAGES_PER_PASS):
        boxes, scores = hottest_boxes(
            ridge.heat(cache.load(images[first : first + IMAGES_PER_PASS]), weights)
        )
        predictions += map(_answer, boxes.cpu().numpy(), scores.tolist())
    return predictions


BASELINES: dict[str, Baseline] = {"whole-image": whole_image, "centre-box": centre_box, "probe": probe}
