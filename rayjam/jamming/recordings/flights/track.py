"""A flight log as its file gives it, and as a checked track in metres."""

from dataclasses import dataclass, field

import numpy as np

GAP_STEPS, SHORTEST_GAP_S = 2.5, 0.25


@dataclass
class RawLog:
    """One entry for each row of the file, NaN where it has no value."""

    format: str
    geodetic: bool
    seconds: np.ndarray | None = None
    # (2, rows): longitude and latitude in degrees if geodetic, else x and y in metres
    horizontal: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))
    vertical: np.ndarray | None = None  # metres up
    is_altitude: bool = False  # above sea level, or another level than the ground
    columns: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Track:
    format: str
    columns: dict[str, str]
    units: dict[str, str]
    start_s: float  # on the log's own clock, which is Unix time if it has dates
    seconds: np.ndarray  # from 0, rising
    positions: np.ndarray  # (3, samples) in metres: east, north, above the ground
    origin: tuple[float, float] | None  # the latitude and longitude of x = y = 0
    ground_m: float  # what was subtracted from the log's heights
    dropped: dict[str, int]  # rows, by cause
    repaired: dict[str, int]  # rows, by what was done

    @property
    def step_s(self) -> float:
        return float(np.median(np.diff(self.seconds)))

    @property
    def gaps(self) -> np.ndarray:
        """The index of the last sample before each gap."""
        return np.flatnonzero(np.diff(self.seconds) > max(GAP_STEPS * self.step_s, SHORTEST_GAP_S))

    @property
    def top_speed_m_s(self) -> float:
        """Over a second at a time, so that a receiver's noise does not count as speed."""
        window = min(1.0, self.seconds[-1])
        return float(np.linalg.norm(self.at(self.seconds + window) - self.positions, axis=0).max() / window)

    def at(self, seconds: np.ndarray) -> np.ndarray:
        """(3, times) positions: on straight lines between the samples, and at rest before and after them."""
        return np.array([np.interp(seconds, self.seconds, axis) for axis in self.positions])
