"""Where a table's rows begin, and what its header says of the columns."""

import math
import re
from collections import Counter

import numpy as np

from rayjam.errors import InputError
from rayjam.jamming.recordings.spectrum.text import TextFile, number

TIMESTAMP = re.compile(r"\d:\d\d|^\d{1,4}([-/.])\w{1,3}\1\d{2,4}$")
NUMBER = r"(\d+(?:\.\d+)?(?:e\+?\d\d?)?)"
FREQUENCY = re.compile(rf"{NUMBER}[ _(\[]*([kmg]?hz)|^f?_?{NUMBER}\b")
HZ = {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
MIN_BARE_HZ, MIN_BARE_MHZ = 1e6, 300
"""A bare number in a header is in Hz from the first, in MHz from the second, and else a channel's."""


def find_header(text: TextFile) -> tuple[int, list[str]]:
    """The number of the first line of data, and each column's name in lower case; empty if it has none."""
    rows = {index: text.split(line.lstrip("#% ")) for index, line in text.head.items()}
    data = [index for index, row in rows.items() if text.head[index][0] != "#" and _is_mostly_data(row)]
    if not data:
        index, line = next(iter(text.head.items()))
        raise InputError(
            "neither the output of rtl_power, hackrf_sweep or soapy_power, nor a table of numbers with a row "
            f"for each time and a column for each channel; line {index} is {line[:40]!r}"
        )
    width = Counter(len(rows[index]) for index in data).most_common(1)[0][0]
    data = [index for index in data if 2 * len(rows[index]) > width]
    first = data[1] if len(data) > 1 and _names_channels(rows[data[0]], rows[data[1]]) else data[0]
    # Titles fill few cells; units may have a row of their own; R gives its index column no cell.
    ends_in_delimiter = not rows[first][-1]
    header = [
        [*row, ""] if ends_in_delimiter else [""] * (width - len(row)) + row
        for index, row in rows.items()
        if index < first and width - len(row) in (0, 1) and 2 * sum(map(bool, row)) > width
    ]
    return first, [" ".join(row[column] for row in header).strip().lower() for column in range(width)]


def bin_edges_hz(names: list[str], corner: str) -> np.ndarray | None:
    """(2, columns), if every name is a centre frequency. The header's first cell may hold their unit."""
    shared_unit = re.search(r"[kmg]?hz", corner)
    centres = []
    for name in names:
        if not (found := FREQUENCY.search(name)):
            return None
        value, unit = float(found[1] or found[3]), found[2] or (shared_unit and shared_unit[0])
        if not unit and value < MIN_BARE_MHZ:
            return None
        centres.append(value * HZ[unit or ("hz" if value >= MIN_BARE_HZ else "mhz")])
    distinct, places = np.unique(centres, return_inverse=True)
    if len(distinct) < max(2, len(centres)):
        return None
    gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    half_widths = np.minimum(gaps[:-1], gaps[1:])[places] / 2
    return np.stack([centres - half_widths, centres + half_widths])


def _is_mostly_data(row: list[str]) -> bool:
    filled = [cell for cell in row[:50] if cell.strip("-")]
    data = sum(number(cell) is not None or bool(TIMESTAMP.search(cell)) for cell in filled)
    return len(row) > 1 and 2 * data > len(filled) and any(number(cell) is not None for cell in filled)


def _names_channels(row: list[str], below: list[str]) -> bool:
    """Whether a row of numbers is a header: channel numbers or frequencies, unlike the row below it."""

    def ascends(cells: list[str]) -> bool:
        values = [
            value for cell in cells[1:] if (value := number(cell)) is not None and not math.isnan(value)
        ]
        steps = np.diff(values)
        if len(values) < 2 or values[0] < 0 or np.any(steps <= 0):
            return False
        has_corner = not cells[0] or (number(cells[0]) is None and not TIMESTAMP.search(cells[0]))
        return has_corner or values[0] > 300 or (values[-1] > 1 and np.allclose(steps, steps[0]))

    return ascends(row) and not ascends(below)
