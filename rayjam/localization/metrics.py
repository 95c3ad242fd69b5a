"""Scoring predictions against labels, by the VOC rules."""

from collections.abc import Sequence

import numpy as np
import torch

from rayjam.localization.annotations import Photo
from rayjam.localization.boxes import iou, padded
from rayjam.localization.predict import Prediction
from rayjam.localization.tasks import Exam
from rayjam.meta import Scores

HIT_IOU = 0.5


def best_overlaps(boxes: Sequence[np.ndarray], photos: Sequence[Photo], category: str) -> np.ndarray:
    """Each image's box against its closest instance that is not difficult."""
    truth = padded([photo.boxes(category) for photo in photos])
    return iou(torch.from_numpy(np.stack(boxes))[:, None], truth).amax(1).numpy()


def average_precision(hits: np.ndarray, misses: np.ndarray, instances: int) -> float:
    """The area under the precision envelope (VOC 2010 and later), from weights in ranked order."""
    found = hits.cumsum()
    precision = found / np.maximum(found + misses.cumsum(), 1e-12)
    return float(np.maximum.accumulate(precision[::-1])[::-1] @ hits / instances)


def ranked_outcomes(
    predictions: Sequence[Prediction], exam: Exam, category: str
) -> tuple[np.ndarray, np.ndarray]:
    """The hits and misses of all boxes by falling score. A second box on an instance is a miss, and a box
    on a difficult instance is neither."""
    outcomes = []
    for prediction, photo, weight in zip(predictions, exam.photos, exam.weights, strict=True):
        plain = photo.boxes(category)
        truth = plain + photo.boxes(category, difficult=True)
        if not truth:
            outcomes += [(one.score, 0.0, weight) for one in prediction]
            continue
        boxes = torch.from_numpy(np.stack([one.box for one in prediction]))
        overlaps, nearest = iou(boxes[:, None], torch.tensor(truth)).max(1)
        claimed = set()
        for one, overlap, index in zip(prediction, overlaps.tolist(), nearest.tolist(), strict=True):
            if overlap < HIT_IOU or index in claimed:
                outcomes.append((one.score, 0.0, weight))
            elif index < len(plain):
                outcomes.append((one.score, weight, 0.0))
                claimed.add(index)
    # Equal scores are shuffled: the exam's own order would rank the images with the category first.
    scores, hits, misses = np.array(outcomes).reshape(-1, 3).T
    order = np.lexsort((np.random.default_rng(0).random(len(scores)), -scores))
    return hits[order], misses[order]


def score(predictions: Sequence[Prediction], exam: Exam, category: str) -> Scores:
    """AP and recall count every box; the rest judge the best box of each image that shows the category."""
    shown = [
        (one, photo) for one, photo in zip(predictions, exam.photos, strict=True) if photo.boxes(category)
    ]
    photos, best = [photo for _, photo in shown], [one[0] for one, _ in shown]
    overlaps = best_overlaps([one.box for one in best], photos, category)
    instances = sum(len(photo.boxes(category)) for photo in photos)
    hits, misses = ranked_outcomes(predictions, exam, category)
    metrics = {
        "accuracy": np.mean(overlaps >= HIT_IOU),
        "ap50": average_precision(hits, misses, instances),
        "recall": hits.sum() / instances,
        "mean_iou": overlaps.mean(),
        "steps": np.mean([len(one.path) for one in best]),
        "stop_rate": np.mean([one.stopped for one in best]),
        "start_accuracy": np.mean(best_overlaps([one.start for one in best], photos, category) >= HIT_IOU),
    }
    return Scores({name: float(value) for name, value in metrics.items()}, {"iou": overlaps})
