"""Policies wherever they are kept: a folder, an S3 URI or an MLflow run. Only `ppo` starts Ray here."""

from __future__ import annotations

import multiprocessing
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rayjam import policy as policies
from rayjam.config import Overrides, dump_config
from rayjam.config.run import STOCK_PPO
from rayjam.errors import InputError
from rayjam.meta import Split
from rayjam.service.folders import CONFIG, Record, holding, storage_errors
from rayjam.service.progress import Listener, Progress, ignore
from rayjam.service.storage import Folder, open_folder
from rayjam.service.store import downloaded_policy

_inherited: list[Callable[[Any], Any]] = []


@contextmanager
def fetched(source: Any) -> Iterator[Any]:
    """A local copy of a remote policy. Any other source is passed on as it is."""
    if isinstance(source, str) and source.startswith("runs:"):
        with downloaded_policy(source) as local:
            yield local
    elif isinstance(source, str) and "://" in source:
        folder = open_folder(source)
        with storage_errors(folder):
            found = [one for one in (folder / "policy", folder) if one.has("policy.json")]
            if not found:
                raise InputError(f"{folder} holds no policy; an unfinished run needs `rayjam resume`")
            with found[0].reading() as local:
                yield local
    else:
        yield source


def load_policy(source: str | Path, overrides: Overrides = ()) -> policies.Policy:
    with fetched(source) as local:
        return policies.load_policy(local, overrides)


def evaluate(source: Any, overrides: Mapping[str, Any], split: Split, listener: Listener) -> dict[str, Any]:
    """Here `workers=N` means N forked processes, which start at once, and not Ray's runners."""
    with fetched(source) as local:
        subject = policies.resolve(local, overrides)
    can_fork = sys.platform == "linux" and subject.config.device == "cpu"
    workers = subject.config.workers if can_fork and "workers" in overrides else 0

    def with_progress(score: Callable[[Any], Any], jobs: list[Any]) -> Iterator[Any]:
        stage = f"Scoring on the {split} tasks"
        with _mapped(score, jobs, min(workers, len(jobs))) as outcomes:
            listener(Progress(stage, 0, len(jobs)))
            for done, outcome in enumerate(outcomes, 1):
                listener(Progress(stage, done, len(jobs)))
                yield outcome

    with _ray_for_stock_ppo(subject, listener):
        return policies.evaluate(subject, split=split, mapper=with_progress)


@contextmanager
def _ray_for_stock_ppo(subject: policies.Policy | policies.Baseline, listener: Listener) -> Iterator[None]:
    names = [subject.name] if isinstance(subject, policies.Baseline) else subject.problem.baselines()
    if STOCK_PPO not in names:
        yield
        return
    from rayjam.service.cluster import connect

    subject.problem.check()
    listener(Progress("Training stock RLlib PPO"))
    with connect(None):
        yield


@contextmanager
def _mapped(score: Callable[[Any], Any], jobs: list[Any], workers: int) -> Iterator[Iterator[Any]]:
    if workers < 2:
        yield map(score, jobs)
        return
    # A fork inherits the initializer's argument, with all that its problem has loaded.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _inherited.append, (score,))
    try:
        yield pool.map(_score_inherited, jobs)
    finally:
        pool.shutdown(cancel_futures=True)


def _score_inherited(job: Any) -> Any:
    return _inherited[-1](job)


def adapt(source: Any, overrides: Overrides, folder: Folder | None) -> tuple[policies.Policy, dict[str, Any]]:
    with fetched(source) as local:
        is_loaded = isinstance(local, policies.Policy)
        start = local.with_overrides(overrides) if is_loaded else policies.load_policy(local, overrides)
    with _ray_for_stock_ppo(start, ignore):
        policy, report = policies.adapt(start)
    if folder:
        from rayjam.service.results import save_policy, save_results

        with holding(folder, new=True), storage_errors(folder):
            folder.write(CONFIG, dump_config(policy.config).encode())
            save_policy(folder, policy)
            save_results(folder, policy, report, adapted_to=policy.adapted_to)
            Record(kind="adapt", status="finished").save(folder)
    return policy, report
