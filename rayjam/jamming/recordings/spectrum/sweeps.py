"""rtl_power, hackrf_sweep and soapy_power: `date, time, hz_low, hz_high, hz_step, samples, dB, dB, ...`

A row is one segment of a sweep.
"""

from collections.abc import Iterator

import numpy as np

from rayjam.errors import InputError
from rayjam.jamming.recordings.spectrum.capture import KEY, Capture
from rayjam.jamming.recordings.spectrum.text import Cells, TextFile, number
from rayjam.jamming.recordings.spectrum.time import clock_seconds

FREQUENCIES, FIRST_VALUE = np.arange(2, 5), 6
STEP_ROUNDING_HZ = 0.005
JOINED = "the frequencies change; if the file joins captures with different settings, split it"


def first_sweep_line(text: TextFile) -> int | None:
    """The number of the first line that is a segment, if any is."""
    for index, line in text.head.items():
        cells = text.split(line[:300])
        if len(cells) > FIRST_VALUE and ":" in cells[1] and not line.startswith("#"):
            low, high, step = (number(cells[column]) or 0 for column in FREQUENCIES)
            if 0 < step < 1.5 * (high - low) and high > 10_000:
                return index
    return None


class SweepFile(Capture):
    clock = "seconds"

    def __init__(self, text: TextFile, first_line: int) -> None:
        self._text, self._first_line = text, first_line
        first = text.split(text.head[first_line].rstrip(",; \t"))
        # The first rows, until segments have come round twice, give the layout of every sweep.
        rows = np.empty((0, 3))
        for cells in text.blocks(first_line, FIRST_VALUE + 1):
            rows = np.concatenate([rows, cells.numbers(FREQUENCIES)])
            if len(rows) > 3 * len(np.unique(rows[:, 0])):
                break
        _, firsts, segments = np.unique(rows[:, 0], return_index=True, return_inverse=True)
        self._segments = rows[firsts]
        low, high, step = self._segments.T
        if not (np.all(high > low) and np.all(step > STEP_ROUNDING_HZ)):
            raise InputError("a row's hz_low, hz_high and hz_step do not describe a range of frequencies")
        values, spanned = len(first) - FIRST_VALUE, round((rows[0, 1] - rows[0, 0]) / rows[0, 2])
        repeats_last = values > spanned and first[-1] == first[-2]
        if abs(values - spanned) > 3 + spanned / 50:
            raise InputError(
                f"line {first_line} has {values} values, but its frequencies span {spanned} bins"
            )
        # Values beyond hz_high (rtl_power's repeat, and one more when it crops) are not bins.
        # hz_step is rounded, in old versions down to whole hertz, so it only bounds the number of bins.
        bounds = (np.maximum(np.rint((high - low) / (step + error)), 1) for error in (1, -STEP_ROUNDING_HZ))
        counts = np.clip(values - repeats_last, *bounds)
        places = np.arange(int(counts.max()))
        self._is_bin, self._columns = places < counts[:, None], FIRST_VALUE + places
        width = ((high - low) / counts)[:, None]
        starts = low[:, None] + width * places
        self.edges_hz = np.stack([starts[self._is_bin], (starts + width)[self._is_bin]])
        self.bins = int(counts.sum())
        # In a fixed hopping order the first segment always opens a sweep, even after one that lacks it.
        moves = np.diff(firsts.argsort().argsort()[segments]) % len(firsts)
        self._opener = int(segments[0]) if 4 * np.sum(moves == 1) > 3 * len(moves) else None
        self.format = _tool(first, high[0] - low[0], repeats_last)
        if all(0 <= (number(cell) or 0) < 1 for cell in first[FIRST_VALUE:]) and "e-" in "".join(first):
            self.doubt = f"its values look like linear power; give {KEY}.values=linear or {KEY}.values=db"

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        seen: set[int] = set()
        times, sweeps = np.empty(0), np.empty((0, *self._is_bin.shape))
        rows = finished = 0
        for cells in self._text.blocks(self._first_line, FIRST_VALUE + 1):
            segments = self._segments_of(cells)
            opens = self._opens_sweep(segments, seen)
            if 4 * (len(segments) + len(self._segments)) < opens.sum() * len(self._segments):
                raise InputError(f"lines {cells.lines[0]} to {cells.lines[-1]}: {JOINED}")
            index = len(sweeps) - 1 + opens.cumsum()
            sweeps = np.concatenate([sweeps, np.full((opens.sum(), *self._is_bin.shape), np.nan)])
            sweeps[index, segments] = cells.numbers(self._columns)
            times = np.append(times, clock_seconds(cells.text(0, opens), cells.text(1, opens)))
            rows, finished = rows + len(segments), finished + len(sweeps) - 1
            if len(sweeps) > 1:
                yield times[:-1], sweeps[:-1, self._is_bin]
            times, sweeps = times[-1:], sweeps[-1:]  # it may go on in the next block
            ends_short = cells.widths[-1] < FIRST_VALUE + self._is_bin[segments[-1]].sum()
        self.missing_rows = finished * len(self._segments) - (rows - len(seen))
        is_complete = len(seen) == len(self._segments) and not ends_short
        self.incomplete_last_sweep = self._text.ends_cut or not is_complete
        if is_complete:
            yield times, sweeps[:, self._is_bin]

    def _segments_of(self, cells: Cells) -> np.ndarray:
        rows = cells.numbers(FREQUENCIES)
        segments = np.minimum(np.searchsorted(self._segments[:, 0], rows[:, 0]), len(self._segments) - 1)
        if (strange := cells.lines[~np.isclose(rows, self._segments[segments], 1e-7).all(axis=1)]).size:
            raise InputError(f"line {strange[0]}: {JOINED}")
        return segments

    def _opens_sweep(self, segments: np.ndarray, seen: set[int]) -> np.ndarray:
        """A sweep starts when an hz_low repeats; timestamps change inside sweeps, and repeat across them."""
        opens = np.zeros(len(segments), bool)
        for row, segment in enumerate(segments.tolist()):
            if segment in seen or segment == self._opener or not seen:
                opens[row] = True
                seen.clear()
            seen.add(segment)
        return opens


def _tool(row: list[str], width_hz: float, repeats_last: bool) -> str:
    if repeats_last:
        return "rtl_power"
    if "." in row[2]:
        return "soapy_power"
    return "hackrf_sweep" if "." in row[1] or width_hz == 5e6 else "rtl_power"
