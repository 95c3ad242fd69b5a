"""Everything around the trials of a command: checks, the cluster, the folder's lock and the tracker."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from rayjam.config import RunConfig
from rayjam.errors import InputError, RunError
from rayjam.meta import Split
from rayjam.meta.weights import check_device
from rayjam.policy import episodes, make_problem
from rayjam.rllib import bundles
from rayjam.rllib.problems import config_from
from rayjam.service import cluster
from rayjam.service.delivery import Delivery, tracking
from rayjam.service.folders import RECORD, Record, holding, storage_errors
from rayjam.service.progress import Listener, Progress
from rayjam.service.storage import Folder, open_folder


@dataclass(frozen=True)
class Session:
    """A held folder on a checked cluster."""

    delivery: Delivery
    capacity: int
    """How many trials the cluster can run at once."""


@contextmanager
def open_session(
    folder: Folder,
    record: Record,
    configs: Sequence[RunConfig],
    split: Split,
    address: str | None,
    listener: Listener,
    create: Callable[[], None] | None = None,
) -> Iterator[Session]:
    """Check that `configs` can run and be scored on `split`, and connect. `create` fills a new folder.

    Bad input leaves no new folder behind, so the same command can be given again.
    """
    embedded = cluster.is_embedded(address)
    if embedded:
        listener(Progress("Preparing the data"))
        _check_and_prepare(configs, split, prepare=False)
    with holding(folder, new=create is not None), tracking(configs[0], folder, record) as delivery:
        ready = False
        try:
            if embedded:
                _check_and_prepare(configs, split, prepare=True)
            listener(Progress("Starting Ray" if embedded else "Joining the cluster"))
            with cluster.connect(address):
                capacity = max(cluster.require_capacity(bundles(c), c.wait_for_nodes) for c in configs)
                with storage_errors(folder):
                    (create or (lambda: record.save(folder)))()
                if not embedded:
                    listener(Progress("Checking storage and data on each node"))
                    texts = [config.model_dump_json() for config in configs]
                    cluster.on_every_node(_check_node, str(folder), record.key, texts, split)
                ready = True
                listener(Progress("Starting the driver"))
                yield Session(delivery, capacity)
        except OSError as error:
            raise RunError(
                f"{error}, in {folder}. Its checkpoints are intact: `rayjam resume` continues"
            ) from None
        finally:
            if create and not ready:
                with suppress(OSError):
                    folder.remove()


def _check_and_prepare(configs: Sequence[RunConfig], split: Split, prepare: bool) -> None:
    for config in configs:
        problem = make_problem(config)
        problem.check()
        episodes(problem, split)
        if prepare:
            problem.prepare(sorted({"train", split, *["validation"] * bool(config.validations)}))
        else:
            check_device(config.device)


def _check_node(location: str, key: str, configs: list[str], split: Split) -> None:
    folder = open_folder(location)
    if not folder.has(RECORD) or folder.read_json(RECORD)["key"] != key:
        raise InputError(
            f"{folder} is not shared with this node: "
            "give --out a folder that every node mounts, or an s3:// URI"
        )
    _check_and_prepare([config_from(text) for text in configs], split, prepare=True)
