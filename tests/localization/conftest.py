import numpy as np
import pytest

from rayjam.config import load_config
from rayjam.meta import Trainer
from rayjam.policy import Policy, make_problem
from tests.localization.generated import tiny_overrides


def train(config):
    problem, rng = make_problem(config), np.random.default_rng(0)
    trainer, space = Trainer(problem), problem.task_space()
    for _ in range(config.iterations):
        draws = range(config.meta.tasks_per_iteration)
        trainer.step([{key: rng.choice(one.choice).item() for key, one in space.items()} for _ in draws])
    return Policy(config, trainer.pool)


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """The folder of the generated data set, backbones and cache."""
    folder = tmp_path_factory.mktemp("world")
    tiny_overrides(folder)
    return folder


@pytest.fixture(scope="session")
def configure(world):
    def build(preset="voc-fewshot", **changes):
        changes = {key.replace("__", "."): value for key, value in changes.items()}
        return load_config(preset, tiny_overrides(world, vgg=preset != "voc-fewshot") | changes)

    return build


@pytest.fixture(scope="session")
def trained(configure):
    return train(configure(iterations=60))
