"""The shipped agent with the real DINOv2-small, on real photographs."""

import os

import pytest

from rayjam.localization.dataset import open_dataset
from rayjam.policy import evaluate

pytestmark = pytest.mark.real_data
CATEGORIES = ["cat", "aeroplane"]


def test_the_shipped_agent_finds_held_out_categories(tmp_path):
    if "RAYJAM_TEST_VOC" not in os.environ:
        pytest.fail("set RAYJAM_TEST_VOC to a VOCdevkit folder")
    source, year = open_dataset(os.environ["RAYJAM_TEST_VOC"], 0.3), tmp_path / "VOC2007"
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (year / folder).mkdir(parents=True)
    for side, photos, count in (("trainval", source.train, 5), ("test", source.test, 20)):
        chosen = {one.path for name in CATEGORIES for one in [p for p in photos if p.boxes(name)][:count]}
        for image in chosen:
            labels = f"Annotations/{image.stem}.xml"
            (year / "JPEGImages" / image.name).symlink_to(image.absolute())
            (year / labels).symlink_to(image.absolute().parents[1] / labels)
        (year / f"ImageSets/Main/{side}.txt").write_text("\n".join(image.stem for image in chosen))
    settings = {
        "data": str(year),
        "cache": str(tmp_path),
        "categories.test": CATEGORIES,
        "shots": 5,
        "episodes": 1,
    }
    report = evaluate("voc-fewshot", settings)
    # Forty images leave a standard error of 0.06.
    assert report["accuracy"] >= 0.7 and report["ap50"] >= 0.6
    assert report["accuracy"] > report["baselines"]["centre-box"]["accuracy"]
