"""What a machine must have before trials run on it. Importing this does not load RLlib."""

from collections.abc import Sequence

from rayjam.config import RunConfig, load_config
from rayjam.errors import InputError
from rayjam.meta import Split
from rayjam.policy import episodes, make_problem, start_of
from rayjam.service.folders import RECORD
from rayjam.service.storage import open_folder


def check_data(configs: Sequence[RunConfig], split: Split) -> None:
    for config in configs:
        problem = make_problem(config)
        problem.check()
        start_of(problem)
        episodes(problem, split)


def prepare_data(configs: Sequence[RunConfig], split: Split) -> None:
    for config in configs:
        splits: set[Split] = {"train", split, "validation" if config.validations else split}
        make_problem(config).prepare(sorted(splits))


def check_node(location: str, key: str, configs: list[dict], split: Split) -> None:
    """The configs are plain data, so that a problem which this node cannot import gets its own message."""
    folder = open_folder(location)
    if not folder.has(RECORD) or folder.read_json(RECORD)["key"] != key:
        raise InputError(
            f"{folder} is not shared with this node: "
            "give --out a folder that every node mounts, or an s3:// URI"
        )
    check_data([load_config(config) for config in configs], split)


def prepare_node(configs: list[dict], split: Split) -> None:
    prepare_data([load_config(config) for config in configs], split)
