"""Splits delimited text into a header and rows, and reads its numbers."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rayjam.errors import InputError

SAMPLE_LINES = 200
# Spaces also occur inside cells, so the numbers that they split off count for less.
DELIMITERS = {";": 1, "\t": 1, ",": 1, "|": 1, " ": 0.7}
NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
CLOCK = re.compile(r"(?<![\d:])(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)\s*([ap]m)?", re.IGNORECASE)
# Between spaces, a date stays with its time of day and a name with its unit.
SPACED_CELL = re.compile(
    r'"[^"]*"|date\s+time\b|\d+[-/.]\d+[-/.]\d+\s+\d+:\S+(?: [ap]m)?|\S+(?:\s+[(\[][^)\]]*[)\]])?',
    re.IGNORECASE,
)
UNIT_CELL = re.compile(r"[(\[]?([mun]?s|sec|[cm]?m|ft|feet|deg|degrees|met(er|re)s)[)\]]?")
THOUSANDS = {mark: re.compile(rf"(?<=\d)[{mark}'\s](?=\d{{3}}(\D|$))") for mark in ".,"}


@dataclass(frozen=True)
class Table:
    header: list[str]  # empty if there is none
    rows: list[list[str]]
    width: int

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def numbers(self, column: int) -> np.ndarray:
        """The column's values, with NaN where a cell is not a finite number."""
        values = np.array([self._number(cell) for cell in self.cells(column)])
        return np.where(np.isfinite(values), values, np.nan)

    def name(self, column: int) -> str:
        return (self.header[column] if self.header else "") or f"column {column + 1}"

    def preview(self) -> str:
        """The header, or else the first row, with the columns numbered."""
        cells = self.header or self.rows[0]
        listed = ", ".join(f"{number}: {cell:.40}" for number, cell in enumerate(cells[:16], 1))
        return f"its {'header' if self.header else 'first row'} is {listed}{', ...' * (len(cells) > 16)}"

    @cached_property
    def _decimal_comma(self) -> bool:
        numbers = [cell for row in self.rows[:SAMPLE_LINES] for cell in row if NUMBER.fullmatch(cell)]
        return sum(np.sign(cell.rfind(",") - cell.rfind(".")) for cell in numbers) > 0

    def _number(self, cell: str) -> float:
        if self._decimal_comma:
            cell = THOUSANDS["."].sub("", cell).replace(",", ".")
        try:
            return float(THOUSANDS[","].sub("", cell).replace("−", "-").rstrip("°"))
        except ValueError:
            return np.nan


def split_table(text: str) -> Table:
    """The table in `text`, below any title and comments."""
    if text[:1000].count("\0") > 10:
        raise InputError("is not a GPX file, a ULog file or a table in UTF-8; export it as one of those")
    lines = [line for line in text.replace("\0", "").splitlines() if line.strip(' \t,;"')]
    sample = lines[:SAMPLE_LINES]
    delimiter = max(
        DELIMITERS,
        key=lambda mark: DELIMITERS[mark] * sum(_count_numbers(_split(line, mark)) for line in sample),
    )
    rows = [_split(line, delimiter) for line in lines]
    numeric = [index for index, row in enumerate(rows[:SAMPLE_LINES]) if _count_numbers(row) >= 2]
    if not numeric:
        raise InputError("has no rows of numbers; a flight log is a CSV, GPX or ULog file")
    width = Counter(len(rows[index]) for index in numeric).most_common(1)[0][0]
    first = next(index for index in numeric if len(rows[index]) >= width)
    filled = max(column for column, cell in enumerate(rows[first], 1) if cell)
    header, start = _find_header(lines[:first], delimiter, filled)
    body = [row for row in rows[start:] if not row[0].startswith("#") and row != header]
    if delimiter == " ":  # a blank leaves no cell here, so the later columns have moved
        body = [row if len(row) >= width else [""] for row in body]
    width = max(width, len(header))
    return Table(header and header + [""] * (width - len(header)), body, width)


def _find_header(lines: list[str], delimiter: str, width: int) -> tuple[list[str], int]:
    """The last line that names every column, joined to a row of units, and where the data start."""
    header: list[str] = []
    start = len(lines)
    for index, line in enumerate(lines):
        for mark in (delimiter, *DELIMITERS):
            cells = _split(line.lstrip("#%/ "), mark)
            fits = len(cells) == width or (len(cells) > width and mark != " ")
            if fits and not _count_numbers(cells) and not CLOCK.search(line):
                if header and _is_unit_row(cells):
                    cells = [
                        f"{name} ({unit.strip('()[]')})" for name, unit in zip(header, cells, strict=False)
                    ]
                if sum(map(bool, cells)) >= sum(map(bool, header)) / 2:
                    header, start = cells, index + 1
                break
    return header, start


def _is_unit_row(cells: list[str]) -> bool:
    lettered = [cell for cell in cells if any(map(str.isalpha, cell))]
    return sum(bool(UNIT_CELL.fullmatch(cell)) for cell in lettered) >= min(2, len(lettered))


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        cells = [match.group() for match in SPACED_CELL.finditer(line)]
    elif '"' in line:
        cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return [cell.strip().strip("\"'") for cell in cells] or [""]


def _count_numbers(cells: list[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
