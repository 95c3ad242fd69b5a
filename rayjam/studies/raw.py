"""One scored episode on disk: an .npz file of `metrics/NAME`, `samples/NAME` and the adaptation's curves."""

from __future__ import annotations

import io
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from rayjam.errors import InputError
from rayjam.service.storage import Folder

if TYPE_CHECKING:
    from rayjam.policy import Outcome


SERIES, MAX_CURVE_POINTS = ("rewards", "losses"), 2000


@dataclass(frozen=True)
class Series:
    """`values[..., i]` is the mean over the stretch of steps that ends with `steps[i]`, counted from 1."""

    steps: np.ndarray
    values: np.ndarray

    def thinned(self, most: int) -> Series:
        """At most this many stretches."""
        if len(self.steps) <= most:
            return self
        edges, lengths = np.linspace(0, len(self.steps), most + 1).astype(int), np.diff(self.steps, prepend=0)
        sums, counts = (np.add.reduceat(one, edges[:-1], axis=-1) for one in (self.values * lengths, lengths))
        return Series(self.steps[edges[1:] - 1], sums / counts)


@dataclass(frozen=True)
class Measured:
    """An episode's metrics, and the curves of the adaptation before it: the `SERIES` and, where
    `adapt.scored_steps` is set, each metric after so many steps."""

    metrics: dict[str, float]
    curves: dict[str, Series]


def write_episode(folder: Folder, file: str, outcome: Outcome) -> None:
    arrays: dict[str, Any] = {f"metrics/{name}": value for name, value in outcome.after.metrics.items()}
    arrays |= {f"samples/{name}": values for name, values in outcome.after.samples.items()}
    for name in SERIES:
        values = np.array(getattr(outcome.curve, name))
        curve = Series(np.arange(1, len(values) + 1), values).thinned(MAX_CURVE_POINTS)
        arrays |= {f"{name}/steps": curve.steps, f"{name}/values": curve.values.astype(np.float32)}
    if outcome.by_step:
        arrays["adaptation/steps"] = list(outcome.by_step)
        for name in outcome.after.metrics:
            arrays[f"adaptation/{name}/values"] = [one.metrics[name] for one in outcome.by_step.values()]
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    folder.write(file, content.getvalue())


def read_episode(folder: Folder, file: str) -> Measured:
    try:
        with np.load(io.BytesIO(folder.read(file))) as arrays:
            names = [name for name in arrays if name.startswith("metrics/")]
            metrics = {name.removeprefix("metrics/"): float(arrays[name]) for name in names}
            curves = {name: Series(arrays[f"{name}/steps"], arrays[f"{name}/values"]) for name in SERIES}
            if "adaptation/steps" in arrays:
                steps = arrays["adaptation/steps"]
                curves |= {name: Series(steps, arrays[f"adaptation/{name}/values"]) for name in metrics}
            return Measured(metrics, curves)
    except (BadZipFile, EOFError, KeyError, ValueError, zlib.error):
        raise InputError(
            f"{folder / file} is damaged; delete it, and `rayjam resume` scores that episode again"
        ) from None
