import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from rayjam.cli import app
from rayjam.localization.boxes import iou
from rayjam.policy import load_policy
from rayjam.policy.registry import shipped_policies
from tests.localization.conftest import train
from tests.localization.generated import picture, write_photos


@pytest.fixture(scope="module")
def home(tmp_path_factory, trained):
    folder, rng = tmp_path_factory.mktemp("mes photos é"), np.random.default_rng(0)
    trained.save(folder / "policy")
    write_photos(folder / "examples", folder / "examples", ["cyan"] * 4 + ["red"])
    picture([("cyan", (51, 21, 90, 70))], rng).resize((960, 800)).save(folder / "a=large.png")
    picture([("red", (51, 21, 90, 70))], rng).save(folder / "without.png")
    picture([("cyan", (1, 1, 36, 34)), ("cyan", (61, 47, 96, 80))], rng).save(folder / "two.png")
    return folder


def words(home, *more, policy="policy", category="cyan"):
    arguments = [str(home / word) if word.endswith(".png") else word for word in more]
    return [
        "locate",
        str(home / policy),
        *arguments,
        "--examples",
        str(home / "examples"),
        "--category",
        category,
    ]


def locate(home, *more, **options):
    return CliRunner().invoke(app, words(home, *more, **options))


def overlap(record, box):
    return iou(torch.tensor(record["box"]), torch.tensor(box)).item()


def test_boxes_are_in_pixels_and_an_absent_category_scores_low(home):
    result = locate(home, "a=large.png", "without.png", "--json")
    present, absent = json.loads(result.stdout)
    assert set(present) == {"image", "box", "score"} and present["image"] == str(home / "a=large.png")
    assert overlap(present, [500, 200, 900, 700]) > 0.6
    assert present["score"] > 1.5 * absent["score"]
    assert (
        "4 of 5 labelled images" in result.stderr and "Leave-one-out accuracy: 1.00 (4 of 4" in result.stderr
    )
    strict = locate(home, "a=large.png", "without.png", "--json", "--min-score", str(absent["score"] + 0.01))
    assert json.loads(strict.stdout) == [present]


def test_several_instances(home):
    records = json.loads(locate(home, "two.png", "--instances", "3", "--json").stdout)
    for box in ([0, 0, 36, 34], [60, 46, 96, 80]):
        assert max(overlap(record, box) for record in records) > 0.5


def test_drawings_never_overwrite(home, tmp_path):
    result = locate(home, "two.png", "two.png", "--draw", str(tmp_path), "--shots", "1")
    assert "two.png" in result.stdout and "needs two examples" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["two.located-2.jpg", "two.located.jpg"]
    pixels = np.asarray(Image.open(tmp_path / "two.located.jpg")).astype(int)
    assert (np.abs(pixels - [0, 114, 255]).sum(2) < 60).sum() > 200


def test_the_papers_policies_locate_too(home, configure):
    train(configure("voc-pool")).save(home / "pool")
    assert len(json.loads(locate(home, str(home / "examples"), "--json", policy="pool").stdout)) == 5


@pytest.mark.parametrize(
    ("more", "category", "message"),
    [
        (["two.png"], "cyaan", "did you mean 'cyan'"),
        (["two.png", "--shots", "5"], "cyan", "'cyan' needs 5 labelled images"),
        (["gone.png"], "cyan", "gone.png"),
        (["broken.png"], "cyan", "broken.png"),
        (["two.png", "search.stps=1"], "cyan", "unknown key 'search.stps'"),
    ],
)
def test_bad_input_is_named(home, more, category, message):
    (home / "broken.png").write_text("no image")
    result = locate(home, *more, category=category)
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr


def test_locate_loads_no_slow_library(home):
    script = (
        "import sys; from rayjam.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "print({'ray', 'mlflow', 'transformers', 'matplotlib', 'numba', 'pyarrow'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *words(home, "two.png")], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "set()"


def test_the_shipped_agent_is_small_and_is_the_preset():
    from rayjam.config import load_config

    folder, preset = shipped_policies()["voc-fewshot"], load_config("voc-fewshot")
    assert sum(path.stat().st_size for path in folder.iterdir()) < 2_000_000
    saved = load_policy(folder).config
    assert saved.model_dump(exclude=preset.service_keys()) == preset.model_dump(exclude=preset.service_keys())
