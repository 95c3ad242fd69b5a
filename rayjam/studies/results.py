"""A comparison's measurements, as arrays of the shape (seeds, tasks)."""

from dataclasses import dataclass

import numpy as np

from rayjam.service.storage import Folder
from rayjam.studies.plan import Grid
from rayjam.studies.raw import Measured, Series, read_episode


@dataclass(frozen=True)
class Results:
    """Subjects go by their label, and points by their place on the axis. A task's episodes are averaged."""

    grid: Grid
    measured: dict[tuple[int, str], list[Measured]]
    """Only the subjects that have all their episodes at a point: any other would have had an easier test."""

    @property
    def labels(self) -> list[str]:
        return [subject.label for subject in self.grid.design.subjects]

    def metrics(self) -> list[str]:
        return list(dict.fromkeys(name for cell in self.measured.values() for name in cell[0].metrics))

    def scores(self, subject: str, metric: str, point: int = 0) -> np.ndarray | None:
        """(seeds, tasks), or None where it was not measured."""
        values = np.array(
            [one.metrics.get(metric, np.nan) for one in self.measured.get((point, subject), [])]
        )
        return self._by_seed_and_task(values, point) if values.size and np.isfinite(values).all() else None

    def curves(self, subject: str, series: str, point: int = 0) -> Series | None:
        """Values of the shape (seeds, tasks, steps), or None for a subject that does not adapt by steps."""
        found = [
            one.curves[series] for one in self.measured.get((point, subject), []) if series in one.curves
        ]
        steps = min((one.steps for one in found), key=len, default=np.zeros(0))
        if not len(steps):
            return None
        return Series(
            steps, self._by_seed_and_task(np.array([one.values[: len(steps)] for one in found]), point)
        )

    def ratio(self, subject: str, metric: str, other: str, point: int = 0) -> float:
        """Of two metrics that measure one thing in different units."""
        totals = [sum(one.metrics[name] for one in self.measured[point, subject]) for name in (metric, other)]
        return totals[0] / totals[1] if totals[1] else 0.0

    def _by_seed_and_task(self, values: np.ndarray, point: int) -> np.ndarray:
        shape = (len(self.grid.seeds), len(self.grid.columns[point].tasks), -1, *values.shape[1:])
        return values.reshape(shape).mean(axis=2, dtype=float)


def load_results(folder: Folder, grid: Grid) -> Results:
    present, measured = set(folder.files()), {}
    for point, subject in grid.cells():
        files = [episode.file for episode in grid.episodes(point, subject)]
        if present.issuperset(files):
            measured[point, grid.design.subjects[subject].label] = [
                read_episode(folder, one) for one in files
            ]
    return Results(grid, measured)
