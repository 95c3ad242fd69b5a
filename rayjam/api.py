"""The Python interface. `overrides` are `key=value` words or a mapping; keywords set top-level keys."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rayjam.config import Overrides, RunConfig, load_config, override, parse_overrides
from rayjam.errors import InputError
from rayjam.service.progress import Listener, ignore

if TYPE_CHECKING:
    from rayjam.meta import Split
    from rayjam.policy import Policy
    from rayjam.service.training import Result

Source = str | Path | Mapping[str, Any]


def _changes(overrides: Overrides, settings: dict[str, Any]) -> dict[str, Any]:
    changes = parse_overrides([overrides] if isinstance(overrides, str) else overrides) | settings
    return {key: str(value) if isinstance(value, Path) else value for key, value in changes.items()}


def train(
    config: Source | RunConfig | None = None,
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    address: str | None = None,
    progress: Listener = ignore,
    **settings: Any,
) -> Result:
    """Train a preset, a config file or a mapping, and score it on the test tasks.

    Ray starts embedded, unless `address` or RAY_ADDRESS names a cluster or this process has joined one.
    """
    changes = _changes(overrides, settings)
    resolved = override(config, changes) if isinstance(config, RunConfig) else load_config(config, changes)
    from rayjam.service import training

    return training.train(resolved, out, address, progress)


def sweep(
    file: Source,
    overrides: Overrides = (),
    *,
    out: str | Path | None = None,
    address: str | None = None,
    progress: Listener = ignore,
    **settings: Any,
) -> Result:
    """Run a sweep file, or a mapping with the same keys. The summary holds the `ranking`."""
    from rayjam.config.sweep import load_sweep

    resolved = load_sweep(file, _changes(overrides, settings))
    from rayjam.service import training

    return training.sweep(resolved, out, address, progress)


def resume(
    folder: str | Path,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    progress: Listener = ignore,
    **settings: Any,
) -> Result:
    """Continue a run, a sweep or a comparison from where it stopped, in the same MLflow run."""
    from rayjam import studies
    from rayjam.service import resuming
    from rayjam.service.folders import load_record, locate

    carry_on = studies.resume if load_record(locate(folder)).kind in studies.KINDS else resuming.resume
    return carry_on(folder, _changes(overrides, settings), address, progress)


def load_policy(source: str | Path, overrides: Overrides = (), **settings: Any) -> Policy:
    """The policy of a run folder, an S3 URI or `runs:/RUN_ID`, or one that ships with the package."""
    from rayjam.service import policies

    return policies.load_policy(source, _changes(overrides, settings))


def evaluate(
    policy: str | Path | Policy,
    overrides: Overrides = (),
    *,
    split: Split = "test",
    progress: Listener = ignore,
    **settings: Any,
) -> dict[str, Any]:
    """Score a policy, before and after adaptation and beside the baselines, or a baseline alone. No Ray."""
    changes = _changes(overrides, settings)
    from rayjam.service import policies

    return policies.evaluate(policy, changes, split, progress)


def adapt(
    policy: str | Path | Policy, overrides: Overrides = (), *, out: str | Path | None = None, **settings: Any
) -> tuple[Policy, dict[str, Any]]:
    """A copy adapted to a held-out task, and its scores before and after. `out` saves it as a run folder."""
    from rayjam.service.folders import new_folder

    changes, folder = _changes(overrides, settings), None if out is None else new_folder(out, "adapted")
    from rayjam.service import policies

    return policies.adapt(policy, changes, folder)


def inspect(
    source: str | Path, overrides: Overrides = (), *, draw: str | Path | None = None
) -> dict[str, Any]:
    """How a spectrum capture, a flight log or a scenario was read. `draw` is a folder for pictures of it."""
    changes = _changes(overrides, {})
    from rayjam.jamming import inspection

    try:
        return inspection.inspect(str(source), changes, None if draw is None else Path(draw))
    except OSError as error:
        raise InputError(f"cannot use {error.filename}: {error.strerror}") from None
