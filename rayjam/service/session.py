"""Everything around the trials of a command: checks, the cluster, the folder's lock and the tracker."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rayjam.config import RunConfig
from rayjam.errors import InputError, RunError
from rayjam.meta import Split
from rayjam.meta.weights import check_device
from rayjam.rllib import bundles
from rayjam.service import cluster, nodes, resources
from rayjam.service.delivery import Delivery, tracking, tracking_uri
from rayjam.service.folders import Record, abandon, holding, storage_errors
from rayjam.service.progress import Listener, Progress
from rayjam.service.storage import Folder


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
    tracking_uri(configs[0], folder, record)
    if numbered := [config.device for config in configs if config.device not in ("cpu", "cuda", "cuda:0")]:
        raise InputError(
            f"device={numbered[0]}: Ray assigns GPUs, so set device=cuda and CUDA_VISIBLE_DEVICES"
        )
    if embedded:
        listener(Progress("Preparing the data"))
        nodes.check_data(configs, split)
        for config in configs:
            check_device(config.device)
            resources.refuse_too_large_for_this_machine(bundles(config))
    with holding(folder, new=create is not None), tracking(configs[0], folder, record) as delivery:
        ready = False
        try:
            if embedded:
                nodes.prepare_data(configs, split)
            listener(Progress("Starting Ray" if embedded else "Joining the cluster"))
            with cluster.connect(address):
                capacity = max(resources.require_capacity(bundles(c), c.wait_for_nodes) for c in configs)
                with storage_errors(folder):
                    (create or (lambda: record.save(folder)))()
                if not embedded:
                    _ready_nodes(folder, record, configs, split, listener)
                ready = True
                listener(Progress("Starting the driver"))
                yield Session(delivery, capacity)
        except OSError as error:
            raise RunError(
                f"{error}, in {folder}. Its checkpoints are intact: `rayjam resume` continues"
            ) from None
        finally:
            if create and not ready:
                abandon(folder)


def _ready_nodes(
    folder: Folder, record: Record, configs: Sequence[RunConfig], split: Split, listener: Listener
) -> None:
    """Every node is checked before any prepares, which can take minutes."""
    plain = [config.model_dump(mode="json") for config in configs]
    listener(Progress("Checking storage and data on each node"))
    resources.on_every_node(nodes.check_node, str(folder), record.key, plain, split)
    listener(Progress("Preparing the data"))
    resources.on_every_node(nodes.prepare_node, plain, split)
