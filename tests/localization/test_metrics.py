from pathlib import Path

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from rayjam.localization.annotations import Instance, Photo
from rayjam.localization.baselines import centre_box, hottest_boxes
from rayjam.localization.metrics import score
from rayjam.localization.predict import Detection, distinct
from rayjam.localization.tasks import Exam

LEFT, RIGHT = (0.0, 0.0, 0.4, 1.0), (0.6, 0.0, 1.0, 1.0)


def photo(*boxes, difficult=()):
    return Photo(
        Path(), (*(Instance("x", box) for box in boxes), *(Instance("x", box, True) for box in difficult))
    )


def found(box, value, steps=1, stopped=True):
    return Detection(np.array(box, np.float32), value, np.array([(0, 0, 1, 1)] * steps, np.float32), stopped)


def test_every_metric_by_hand():
    photos = [photo(LEFT, RIGHT), photo(LEFT, difficult=[RIGHT]), photo()]
    predictions = [
        [found(LEFT, 0.9, 2), found(LEFT, 0.8), found(RIGHT, 0.5)],  # a hit, its duplicate, a hit
        [found(RIGHT, 0.7, 6, False)],  # on a difficult instance
        [found(LEFT, 0.6)],  # a miss that stands for three
    ]
    assert score(predictions, Exam(photos, [1, 1, 3]), "x").metrics == pytest.approx(
        {
            "accuracy": 0.5,
            "ap50": (1 + 2 / 6) / 3,
            "recall": 2 / 3,
            "mean_iou": 0.5,
            "steps": 4,
            "stop_rate": 0.5,
            "start_accuracy": 0,
        }
    )


def test_equal_scores_gain_nothing_from_the_order_of_the_images():
    exam = Exam([photo(LEFT)] * 100 + [photo()] * 300, [1] * 400)
    assert score([[found(LEFT, 1)]] * 400, exam, "x").metrics["ap50"] == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_ap_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    photos = [photo(*[LEFT, RIGHT][: rng.integers(3)]) for _ in range(60)]
    predictions = [
        [
            found([LEFT, RIGHT][rng.integers(2)] + rng.normal(0, 0.07, 4), value)
            for value in sorted(rng.random(3))[::-1]
        ]
        for _ in photos
    ]

    def record(image, box, **more):
        return {
            "image_id": image,
            "category_id": 1,
            "bbox": [*box[:2], box[2] - box[0], box[3] - box[1]],
            **more,
        }

    labels = [record(i, box, iscrowd=0, area=1) for i, one in enumerate(photos) for box in one.boxes("x")]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(len(photos))],
        "categories": [{"id": 1}],
        "annotations": [label | {"id": number} for number, label in enumerate(labels, 1)],
    }
    truth.createIndex()
    answers = [
        record(i, one.box.tolist(), score=one.score) for i, some in enumerate(predictions) for one in some
    ]
    judge = COCOeval(truth, truth.loadRes(answers), "bbox")
    # One threshold inside each step of recall turns COCO's sampled curve into VOC's exact area.
    judge.params.iouThrs, judge.params.recThrs = np.array([0.5]), (np.arange(len(labels)) + 0.5) / len(labels)
    judge.evaluate()
    judge.accumulate()
    ours = score(predictions, Exam(photos, [1] * len(photos)), "x").metrics
    assert 0.1 < ours["ap50"] < 0.9
    assert ours["ap50"] == pytest.approx(judge.eval["precision"][0, :, 0, 0, -1].mean())
    assert ours["recall"] == pytest.approx(judge.eval["recall"][0, 0, 0, -1])


def test_overlapping_boxes_yield_to_the_best():
    boxes = torch.tensor([[LEFT, RIGHT, (0.0, 0.1, 0.4, 1.0)]])
    assert distinct(boxes, torch.tensor([[0.5, 0.2, 0.9]])) == [[2, 1]]


def test_the_probe_frames_the_hot_cells():
    heat = torch.zeros(1, 10, 10)
    heat[0, 2:5, 3:9], heat[0, 9, 0] = 0.8, 1.0
    boxes, scores = hottest_boxes(heat)
    assert [*boxes[0].tolist(), scores.item()] == pytest.approx([0.3, 0.2, 0.9, 0.5, 0.8])


def test_the_centre_box_takes_its_size_from_the_examples():
    wide = (0.1, 0.4, 0.9, 0.6)
    ((answer,),) = centre_box(None, [photo(wide), photo(wide), photo((0, 0, 1, 1))], "x", [Path()])
    assert answer.box == pytest.approx(wide)
