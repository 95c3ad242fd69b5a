"""A table with a row for each time and a column for each channel or frequency."""

import math
import re
from collections.abc import Iterator

import numpy as np

from rayjam.errors import InputError
from rayjam.jamming.recordings.spectrum.capture import KEY, Capture
from rayjam.jamming.recordings.spectrum.header import MIN_BARE_HZ, TIMESTAMP, bin_edges_hz, find_header
from rayjam.jamming.recordings.spectrum.text import Cells, TextFile, number
from rayjam.jamming.recordings.spectrum.time import clock_seconds

INDEX_WORDS = {
    "index",
    "idx",
    "id",
    "step",
    "timestep",
    "slot",
    "timeslot",
    "sweep",
    "row",
    "sample",
    "unnamed",
}
TIME_WORDS = {"t", "ts", "time", "timestamp", "date", "datetime", "epoch", "elapsed", "seconds", "millis"}
KEY_COLUMN = re.compile(r"(channel|chan|ch|freq|frequency)([ _(\[]+[a-z]+[)\]]?)?")
SECONDS = dict.fromkeys(("s", "sec", "seconds"), 1.0) | dict.fromkeys(("ms", "millis", "milliseconds"), 1e-3)
SECONDS |= {"us": 1e-6, "µs": 1e-6, "ns": 1e-9, "min": 60, "minutes": 60, "h": 3600, "hours": 3600}


class Table(Capture):
    format = "table"

    def __init__(self, text: TextFile, skip_columns: int | None) -> None:
        self._text = text
        self._first_line, names = find_header(text)
        self._width = len(names)
        if (cells := next(text.blocks(self._first_line, self._width), None)) is None:
            raise InputError("the table has no complete row")
        # A trailing delimiter or a spreadsheet's margin makes a column with no name and no values.
        columns = {column: cells.text(column, slice(1000)).to_pylist() for column in range(self._width)}
        used = [column for column, sample in columns.items() if names[column] or any(sample)] or [0]
        span = range(used[0], used[-1] + 1)
        labels = [column for column in span if _is_label(names[column], columns[column], column == used[0])]
        if skip_columns is not None:
            labels, span = (
                [column for column in labels if column < skip_columns],
                range(skip_columns, span.stop),
            )
        self._channels = np.array([column for column in span if column not in labels], int)
        self.bins = len(self._channels)
        if not self.bins:
            raise InputError(f"no column is left for channels; set {KEY}.skip_columns below {self._width}")
        self._refuse_one_reading_a_row(names, cells)
        self.edges_hz = bin_edges_hz([names[column] for column in self._channels], names[0] if labels else "")
        self._stamps = [column for column in labels if TIMESTAMP.search(columns[column][0])][:2]
        self._counter, self._unit = None, 1.0
        if self._stamps:
            self.clock = "seconds"
        elif counters := [column for column in labels if set(map(number, columns[column])) != {None}]:
            self._counter = min(counters, key=lambda column: not _words(names[column]) & TIME_WORDS)
            self._choose_clock(_words(names[self._counter]), cells.numbers(np.array([self._counter]))[:, 0])
        self.doubt = _doubt(self._values(cells), [names[column] for column in self._channels])

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for cells in self._text.blocks(self._first_line, self._width):
            if self._stamps:
                times = clock_seconds(*map(cells.text, self._stamps))
                unread = np.flatnonzero(np.isnan(times))
                for row, cell in zip(unread, cells.text(self._stamps[0], unread).to_pylist(), strict=True):
                    if cell.isalpha() and number(cell) is None:
                        raise InputError(f"line {cells.lines[row]}: {cell[:40]!r} is not a time")
            elif self._counter is not None:
                times = cells.numbers(np.array([self._counter]))[:, 0] * self._unit
            else:
                times = np.empty(0)
            yield times, self._values(cells)
        self.incomplete_last_sweep = self._text.ends_cut

    def _values(self, cells: Cells) -> np.ndarray:
        if (long := np.flatnonzero(cells.widths > self._width)).size:
            line, width = cells.lines[long[0]], cells.widths[long[0]]
            raise InputError(f"line {line} has {width} cells, and the first rows have {self._width}")
        try:
            return cells.numbers(self._channels)
        except InputError as error:
            raise InputError(f"{error}; {KEY}.skip_columns=N skips N leading columns") from None

    def _refuse_one_reading_a_row(self, names: list[str], cells: Cells) -> None:
        is_keyed = any(KEY_COLUMN.fullmatch(name) for name in names)
        if self.bins <= 3 and (is_keyed or np.any(self._values(cells)[0] >= MIN_BARE_HZ)):
            raise InputError(
                "it has a row for each reading of one channel or frequency. Give each of those a column "
                "and each time a row, or record in rtl_power's layout"
            )

    def _choose_clock(self, words: set[str], times: np.ndarray) -> None:
        self.clock = "seconds"
        epoch_units = [unit for unit in (1, 1e-3, 1e-6, 1e-9) if 9e8 < times[0] * unit < 5e9]
        if units := [SECONDS[word] for word in sorted(words) if word in SECONDS] or epoch_units:
            self._unit = units[0]
        elif words & INDEX_WORDS:
            self.clock = "index"
        elif not np.any(times % 1 > 0):
            self.clock = "index" if np.any(np.abs(np.diff(times)) == 1) else "unknown unit"
        elif 30_000 < times[0] < 60_000:
            self.clock = "unknown unit"  # a spreadsheet's days, or seconds since midnight


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-zµ]+", name))


def _is_label(name: str, sample: list[str], is_first: bool) -> bool:
    """Whether a column holds an index, a time or text: by its name, or by its first cells."""
    is_named = _words(name) & (INDEX_WORDS | TIME_WORDS) and ("unnamed" in name or not re.search(r"\d", name))
    if is_named or TIMESTAMP.search(sample[0]):
        return True
    numbers = [number(cell) for cell in sample]
    values = [value for value in numbers if value is not None and math.isfinite(value)]
    if not values:
        return None in numbers
    counts_up = values[0] >= 0 and values == sorted(values)
    return is_first and counts_up and len(set(values)) > max(2, len(values) // 100)


def _doubt(values: np.ndarray, names: list[str]) -> str | None:
    known = values[np.isfinite(values)]
    if np.isin(known, (0, 1)).all():
        return f"its values are 0 and 1; give {KEY}.values=good if 1 is a good channel, or {KEY}.values=busy"
    if known.min() < -1 or all(_words(name) & {"db", "dbm", "dbfs"} for name in names):
        return None
    return (
        f"its values, from {known.min():g} to {known.max():g}, may be dB or linear power; "
        f"give {KEY}.values=db or {KEY}.values=linear"
    )
