"""Policies wherever they are kept: a folder, an S3 URI or an MLflow run. Nothing here starts Ray."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rayjam import policy as policies
from rayjam.config import Overrides, dump_config
from rayjam.errors import InputError
from rayjam.meta import Split
from rayjam.service.folders import CONFIG, Record, holding, storage_errors
from rayjam.service.progress import Listener, Progress
from rayjam.service.storage import Folder, open_folder
from rayjam.service.store import downloaded_policy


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


def evaluate(source: Any, overrides: Overrides, split: Split, listener: Listener) -> dict[str, Any]:
    def one_by_one(score: Callable[[Any], Any], jobs: list[Any]) -> Iterator[Any]:
        for done, job in enumerate(jobs):
            listener(Progress(f"Scoring on the {split} tasks", done, len(jobs)))
            yield score(job)

    with fetched(source) as local:
        subject = policies.resolve(local, overrides)
    return policies.evaluate(subject, split=split, mapper=one_by_one)


def adapt(source: Any, overrides: Overrides, folder: Folder | None) -> tuple[policies.Policy, dict[str, Any]]:
    with fetched(source) as local:
        policy, report = policies.adapt(local, overrides)
    if folder:
        from rayjam.service.results import save_policy, save_results

        with holding(folder, new=True), storage_errors(folder):
            folder.write(CONFIG, dump_config(policy.config).encode())
            save_policy(folder, policy)
            save_results(folder, policy, report, adapted_to=policy.adapted_to)
            Record(kind="adapt", status="finished").save(folder)
    return policy, report
