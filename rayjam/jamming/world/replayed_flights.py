"""Motion replayed from flight logs."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pymap3d

from rayjam.config.flights import FlightSettings
from rayjam.errors import InputError
from rayjam.jamming.kernels.fastmath import F32, kernel, reflect
from rayjam.jamming.recordings.flights import load_tracks
from rayjam.jamming.recordings.flights.track import Track

# An even grid spares the kernel a search. At 2 g, a straight line over this step is 2.5 cm off at most.
GRID_S = 0.1


class Grid(NamedTuple):
    """All the logs, one after another, with a point every GRID_S."""

    points: np.ndarray  # (points, 3) in metres
    first: np.ndarray  # each log's first point
    steps: np.ndarray  # each log's length in steps of the grid
    extent_m: np.ndarray  # along x and y


@kernel
def _replay(
    positions: np.ndarray, points: np.ndarray, pairs: np.ndarray, elapsed: float, width: float, depth: float
) -> None:
    """Each row of `pairs` holds its log's first point and steps, a starting step, a rotation and a shift."""
    for i in range(pairs.shape[0]):
        step, _ = reflect(pairs[i, 2] + elapsed, pairs[i, 1])
        whole = np.floor(step)
        before, after, share = (
            np.uint64(pairs[i, 0] + whole),
            np.uint64(pairs[i, 0] + whole + 1),
            F32(step - whole),
        )
        x = points[before, 0] + share * (points[after, 0] - points[before, 0])
        y = points[before, 1] + share * (points[after, 1] - points[before, 1])
        positions[0, i] = pairs[i, 3] * x - pairs[i, 4] * y + pairs[i, 5]
        positions[1, i] = pairs[i, 4] * x + pairs[i, 3] * y + pairs[i, 6]
        positions[2, i] = max(points[before, 2] + share * (points[after, 2] - points[before, 2]), F32(0))
    for axis, side in enumerate((F32(width), F32(depth))):
        for i in range(pairs.shape[0]):
            positions[axis, i] = min(reflect(positions[axis, i], side)[0], side)


class ReplayedFlights:
    """`positions` is (3, environments, pairs): each transmitter's x, y and height, in metres."""

    def __init__(
        self,
        settings: FlightSettings,
        slot_s: float,
        area_m: tuple[float, float],
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> None:
        as_flown = settings.placement == "as-flown"
        grid = _grid(load_tracks(settings), as_flown)
        if as_flown:
            _check_fit(grid, settings, area_m)
            logs = np.broadcast_to(np.arange(shape[1]) % grid.first.size, shape)
            starts = rng.random(shape) * grid.steps[logs]
            together = rng.random((shape[0], 1)) * grid.steps.max()
            starts[:, : grid.first.size] = together if settings.start_s is None else settings.start_s / GRID_S
            angles, shifts = np.zeros(shape), np.full((*shape, 2), 0.5) * area_m
        else:
            # The turns start at a random log, so that all are flown even when they outnumber the pairs.
            logs = (np.arange(shape[1]) + rng.integers(grid.first.size, size=(shape[0], 1))) % grid.first.size
            starts = rng.random(shape) * grid.steps[logs]
            # Reflection repeats every two sides, so this shift leaves a drone anywhere with equal chance.
            angles, shifts = rng.random(shape) * math.tau, rng.random((*shape, 2)) * 2 * area_m
        columns = grid.first[logs], grid.steps[logs], starts, np.cos(angles), np.sin(angles), shifts
        self._pairs = np.dstack(columns).reshape(-1, 7)
        self._points, self._steps_per_slot = grid.points, slot_s / GRID_S
        self._width, self._depth = map(float, area_m)
        self.positions = np.empty((3, *shape), F32)
        self._flat = self.positions.reshape(3, -1)
        self.move(-1)

    def move(self, slot: int) -> None:
        """From `slot` to `slot + 1`."""
        elapsed = (slot + 1) * self._steps_per_slot
        _replay(self._flat, self._points, self._pairs, elapsed, self._width, self._depth)


@lru_cache(maxsize=8)
def _grid(tracks: tuple[Track, ...], as_flown: bool) -> Grid:
    delays, lengths = np.zeros(len(tracks)), np.array([track.seconds[-1] for track in tracks])
    starts = np.array([track.start_s for track in tracks])
    order = np.argsort(starts)
    if as_flown and (starts[order][1:] < np.maximum.accumulate((starts + lengths)[order])[:-1]).all():
        # Logs that overlap share one clock, and each drone waits while its own log is not running.
        delays = starts - starts.min()
        lengths[:] = (delays + lengths).max()
    steps = np.maximum(np.ceil(lengths / GRID_S - 1e-4), 1).astype(int)
    # One point more than the end, which the kernel reads with a weight of 0.
    logs = [
        t.at(np.arange(n + 2) * GRID_S - delay).T for t, n, delay in zip(tracks, steps, delays, strict=True)
    ]
    for log, track in zip(logs, tracks, strict=True):
        log[:, :2] += _offset(track, tracks[0]) if as_flown else -log[0, :2]
    points = np.concatenate(logs)
    low, high = points[:, :2].min(axis=0), points[:, :2].max(axis=0)
    points[:, :2] -= (low + high) / 2
    return Grid(np.ascontiguousarray(points, F32), np.cumsum(steps + 2) - steps - 2, steps, high - low)


def _offset(track: Track, reference: Track) -> np.ndarray:
    """Where one track's x = y = 0 lies in the other's frame."""
    if track.origin and reference.origin:
        return np.array(pymap3d.geodetic2enu(*track.origin, 0, *reference.origin, 0)[:2])
    if track.origin or reference.origin:
        raise InputError(
            "scenario.flights.files mixes logs in latitude and longitude with logs in x and y, so their "
            "relative positions are unknown. Give scenario.flights.placement=scattered"
        )
    return np.zeros(2)


def _check_fit(grid: Grid, settings: FlightSettings, area_m: tuple[float, float]) -> None:
    if (grid.extent_m > area_m).any():
        width, depth = np.maximum(np.ceil(grid.extent_m), np.ceil(area_m)).astype(int)
        raise InputError(
            f"{', '.join(settings.files)}: as flown, the logs cover {grid.extent_m[0]:.0f} × "
            f"{grid.extent_m[1]:.0f} m, and the area is {area_m[0]:g} × {area_m[1]:g} m. "
            f"Give 'scenario.area_m=[{width}, {depth}]', or scenario.flights.placement=scattered"
        )
