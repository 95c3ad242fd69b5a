"""What the readers of sweep files and of tables have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Literal

import numpy as np

KEY = "scenario.spectrum"


class Capture(ABC):
    """A file whose layout is known from its first rows. A table's row is a sweep, and its column a bin."""

    format: str
    bins: int
    edges_hz: np.ndarray | None = None
    """(2, bins): where each bin starts and ends. None for a table with no frequencies."""
    clock: Literal["seconds", "index", "unknown unit"] | None = None
    """What the sweeps' times are in, if the file has any."""
    doubt: str | None = None
    """Why the values may not be in dB, and the settings to choose from."""

    # Counted while reading.
    missing_rows = 0
    incomplete_last_sweep = False

    @abstractmethod
    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Times (sweeps,) and values (sweeps, bins), with NaN where either is unknown.

        An incomplete last sweep is left out.
        """
