"""The feature cache, the environment's views, `locate`, and training the presets.

The real backbones are downloaded. The training figures need RAYJAM_TEST_VOC, a VOCdevkit folder.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from PIL import Image

from benchmarks.measure import Result, seconds_per_call
from rayjam.config import load_config
from rayjam.localization import gym_env, parallel_env
from rayjam.localization.boxes import STOP, inside_image
from rayjam.localization.networks import action_values
from rayjam.localization.search import Search
from rayjam.meta import one_thread
from rayjam.policy import make_problem
from tests.localization.generated import write_photos

RAYJAM = [sys.executable, "-c", "from rayjam.cli import main; main()"]
EXAMPLES, QUERIES = 10, 40
BARE_PASSES = """
import sys, torch
from pathlib import Path
from rayjam.config import load_config
from rayjam.localization.backbone import Backbone
from rayjam.localization.cache import compute_maps
backbone = Backbone(load_config("voc-fewshot").backbone, torch.device("cpu"))
for _ in compute_maps(backbone, [Path(name) for name in sys.argv[1:]]): pass
"""
TRAIN_AND_SCORE = """
import sys
from rayjam.config import load_config
from rayjam.meta import Trainer
from rayjam.policy import Policy, evaluate, make_problem
problem = make_problem(load_config("voc-fewshot", [*sys.argv[1:], "task=cat", "episodes=1"]))
trainer = Trainer(problem)
for task in problem.tasks("train") * 5: trainer.step([task])
evaluate(Policy(problem.config, trainer.pool), compare=False)
"""


def seconds_per_step(images: Sequence[Path], searches: int, steps: int, **settings: object) -> float:
    """Loading the images or their maps, then looking, choosing and moving."""
    problem = make_problem(load_config("voc-maml", settings))
    weights, rows = problem.initial_weights(0), torch.arange(searches) % len(images)
    corners = torch.rand(searches, 2, 2, generator=torch.Generator().manual_seed(0))
    boxes = inside_image(corners.sort(1).values.flatten(1))

    def search_all() -> None:
        scene = problem.agent.scene(weights, images)
        search = Search.begin(rows, boxes, problem.config.search)
        for _ in range(steps):
            search = search.step(
                action_values(weights, search.observe(scene)).argmax(1), problem.config.search
            )

    return seconds_per_call(search_all, 3) / (searches * steps)


def steps(folder: Path) -> list[Result]:
    images, cache = sorted((folder / "examples").glob("*.jpg")), str(folder / "cache")
    cached = seconds_per_step(images, 256, 40, cache=cache)
    crop = seconds_per_step(images[:2], 2, 2, **{"agent.view": "crop"})
    settings = {"data": str(folder / "examples"), "cache": cache, "test_share": 1e-9, "shots": EXAMPLES}
    single, several = gym_env("red", **settings), parallel_env("red", **settings)

    def one_episode() -> None:
        single.reset()
        for step in range(40):
            single.step(step % STOP)

    def all_episodes() -> None:
        several.reset()
        for step in range(40):
            several.step(dict.fromkeys(several.agents, step % STOP))

    views = {
        "Gymnasium": seconds_per_call(one_episode) / 40,
        "PettingZoo": seconds_per_call(all_episodes) / 40 / EXAMPLES,
    }
    detail = f"{cached * 1e6:.0f} µs against {crop * 1e3:.0f} ms"
    return [
        Result(
            "cached steps per per-crop VGG-16 step, 256 searches", crop / cached, at_least=2000, detail=detail
        ),
        *(
            Result(f"{name} view's steps per per-crop step", crop / seconds, detail=f"{seconds * 1e6:.0f} µs")
            for name, seconds in views.items()
        ),
    ]


def cpu_seconds(command: Sequence[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def locating(folder: Path) -> list[Result]:
    bare = cpu_seconds([sys.executable, "-c", BARE_PASSES, *map(str, folder.glob("*/*.jpg"))])
    words = ["voc-fewshot", str(folder / "queries"), f"cache={folder / 'cache'}"]
    command = [*RAYJAM, "locate", *words, "--examples", str(folder / "examples"), "--category", "red"]
    cold, warm = cpu_seconds(command), cpu_seconds(command)
    detail = f"{cold:.1f} s against {bare:.1f} s; {warm:.1f} s when run again"
    name = f"locate on {EXAMPLES} + {QUERIES} images, over a script of backbone passes"
    return [Result(name, cold / bare, at_most=1.3, detail=detail)]


def seconds_and_gigabytes(command: Sequence[str], folder: Path) -> tuple[float, float]:
    """The wall time, and the most memory that the process and its children held at once."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):  # a child may end while it is being measured
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(one.memory_full_info().pss for one in family))
            time.sleep(2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 1e9


def memory_growth(data: str, folder: Path) -> Result:
    few, every = (
        seconds_and_gigabytes([sys.executable, "-c", TRAIN_AND_SCORE, f"data={data}", *limits], folder)[1]
        for limits in (["max_images=20", "negatives=20"], ["negatives=null"])
    )
    detail = f"{every:.2f} GB against {few:.2f} GB"
    return Result(
        "memory on all images, over that on about a tenth", every / few, at_most=1.15, detail=detail
    )


def training(data: str, folder: Path) -> list[Result]:
    make_problem(load_config("voc-fewshot", {"data": data, "negatives": None})).prepare(["train", "test"])
    seconds, gigabytes = seconds_and_gigabytes([*RAYJAM, "train", "voc-fewshot", f"data={data}"], folder)
    return [
        Result("rayjam train voc-fewshot with its scoring, warm cache: minutes", seconds / 60, at_most=5),
        Result("its memory, in GB", gigabytes, at_most=6),
        memory_growth(data, folder),
        *paper_training(data, folder),
    ]


def paper_training(data: str, folder: Path) -> list[Result]:
    make_problem(load_config("voc-maml", {"data": data})).prepare(["train", "validation", "test"])
    results = []
    for preset in ("voc-scratch", "voc-maml", "voc-pool"):
        seconds, gigabytes = seconds_and_gigabytes([*RAYJAM, "train", preset, f"data={data}"], folder)
        name = f"rayjam train {preset} with its scoring, warm cache: minutes"
        results.append(Result(name, seconds / 60, at_most=5, detail=f"{gigabytes:.1f} GB"))
    return results


def write_images(folder: Path) -> None:
    for seed, (name, count) in enumerate({"examples": EXAMPLES, "queries": QUERIES}.items()):
        write_photos(folder / name, folder / name, ["red"] * count, seed=seed)
    for path in (folder / "queries").glob("*.jpg"):
        Image.open(path).resize((500, 375)).save(path)


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory(prefix="rayjam-") as name, one_thread():
        folder = Path(name)
        write_images(folder)
        results = steps(folder) + locating(folder)
        if data := os.environ.get("RAYJAM_TEST_VOC"):
            return results + training(str(Path(data).absolute()), folder)
    print("  Training was not measured: set RAYJAM_TEST_VOC to a VOCdevkit folder.", file=sys.stderr)
    return results
