"""Delimited text, gzipped or not, streamed as blocks of cells. Rows may differ in length."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rayjam.errors import InputError

BLOCK_CHARS, MAX_LINE_CHARS, HEAD_LINES = 1 << 21, 1 << 25, 200
PADDING = ' \t"'
# The first that most rows show is the delimiter. None is any white space, as between two numbers.
DELIMITERS = {";": ";", None: r"^[^,]*\d +-?[\d.]+(\s|$)", "\t": r"[^,]\t", ",": ",", "|": r"\|"}
# Windows' C runtime prints NaN and infinity as -1.#J, 1.#INF, -nan(ind) and the like.
NOT_A_NUMBER = re.compile(r"|-+|\?|#?n/?a|null|none|-?1\.#\w*|-?nan\(\w*\)")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before any error in reading it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path}: the gzip file is cut short or damaged; zcat recovers its start") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read the capture: {error.strerror}") from None


def number(cell: str) -> float | None:
    """NaN for a cell that marks a missing value, and None for any other text."""
    cell = cell.strip().strip(PADDING).lower().replace("−", "-")
    try:
        return float(cell)
    except ValueError:
        return math.nan if NOT_A_NUMBER.fullmatch(cell) else {"true": 1.0, "false": 0.0}.get(cell)


class Cells:
    """A block of rows. `lines` holds each row's line number in the file."""

    def __init__(self, rows: pa.ListArray, lines: np.ndarray) -> None:
        offsets = rows.offsets.to_numpy()
        self._cells, self._starts = rows.values, offsets[:-1]
        self.lines, self.widths = lines, np.diff(offsets)

    def text(self, columns: np.ndarray | int, rows: np.ndarray | slice = slice(None)) -> pa.Array:
        """The cells of these columns, row by row; null beyond a row's end."""
        places, absent = self._starts[rows, None] + columns, columns >= self.widths[rows, None]
        picks = pa.array(places.ravel(), mask=absent.ravel() if absent.any() else None)
        return pc.ascii_trim(self._cells.take(picks), PADDING)

    def numbers(self, columns: np.ndarray) -> np.ndarray:
        """(rows, columns), with NaN for a missing or infinite value."""
        cells = self.text(columns)
        try:
            values = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            coded = cells.dictionary_encode()
            distinct = [number(cell) for cell in coded.dictionary.to_pylist()]
            if None in distinct:
                cell = coded.dictionary[distinct.index(None)]
                row, column = divmod(cells.index(cell).as_py(), len(columns))
                place = f"line {self.lines[row]}, column {columns[column] + 1}"
                raise InputError(f"{place}: {cell.as_py()[:40]!r} is not a number") from None
            values = pa.array(distinct, pa.float64()).take(coded.indices)
        table = values.to_numpy(zero_copy_only=False).reshape(-1, len(columns))
        return np.where(np.isinf(table), np.nan, table)


class TextFile:
    """`head` maps the numbers of the first lines that are not blank to their text."""

    def __init__(self, path: Path) -> None:
        self.path, self.ends_cut = path, False
        with self._open() as stream:
            text = _read_block(stream)
        if "\0" in text[:4096]:
            raise InputError("not a text file; a capture is CSV in UTF-8, gzipped or not")
        lines = enumerate(text.split("\n", HEAD_LINES)[:HEAD_LINES], 1)
        self.head = {index: line for index, line in lines if line.strip(PADDING + ",;")}
        if not self.head:
            raise InputError("the file is empty")
        rows = [line for line in self.head.values() if not line.startswith("#")]
        counts = {
            mark: sum(bool(re.search(sign, row[:500])) for row in rows) for mark, sign in DELIMITERS.items()
        }
        self._delimiter = next((mark for mark, count in counts.items() if 2 * count > len(rows)), None)

    def split(self, line: str) -> list[str]:
        return [cell.strip(PADDING) for cell in self._with_points(line).split(self._delimiter)]

    def blocks(self, first_line: int, min_cells: int) -> Iterator[Cells]:
        """The rows from this line on, without blank lines and comments.

        Only the last row may have under `min_cells` cells; it is then left out, and `ends_cut` is set.
        """
        cut = None
        for rows, lines in self._rows(first_line):
            widths = rows.value_lengths().to_numpy()
            if cut is None and (short := np.flatnonzero(widths < min_cells)).size:
                cut = f"line {lines[short[0]]} has {widths[short[0]]} cells, where {min_cells} are needed"
                self.ends_cut, rows, lines = True, rows[:-1], lines[:-1]
                if short[0] < len(lines):
                    raise InputError(cut)
            elif cut is not None:
                raise InputError(cut)
            if lines.size:
                yield Cells(rows, lines)

    def _rows(self, first_line: int) -> Iterator[tuple[pa.ListArray, np.ndarray]]:
        with self._open() as stream:
            for _ in range(first_line - 1):
                stream.readline()
            while text := self._with_points(_read_block(stream)):
                lines = pc.split_pattern(pa.array([self._without_cut_number(text)]), "\n").values
                content = pc.ascii_ltrim(lines, PADDING + ",;\0")
                keep = pc.and_not(pc.not_equal(content, ""), pc.starts_with(lines, "#"))
                if (kept := np.flatnonzero(keep.to_numpy(zero_copy_only=False))).size:
                    yield self._split_all(lines.take(kept)), first_line + kept
                first_line += len(lines) - 1

    def _open(self) -> IO[str]:
        with self.path.open("rb") as raw:
            opener = gzip.open if raw.read(2) == b"\x1f\x8b" else open
        return opener(self.path, "rt", encoding="utf-8-sig", errors="replace")

    def _with_points(self, text: str) -> str:
        """A comma that does not separate cells is a decimal comma."""
        return text if self._delimiter == "," else text.replace(",", ".")

    def _without_cut_number(self, text: str) -> str:
        """A recorder that was stopped may leave -5 of -56.49, which would replay as a strong signal."""
        if text.endswith("\n"):
            return text
        cut = re.search(r"\.\d+(?:[,;\t] *| +)-\d*\.?$", text[-40:])
        return text[: text.rindex("-")] if cut else text

    def _split_all(self, lines: pa.Array) -> pa.ListArray:
        if self._delimiter is None:
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        return pc.split_pattern(lines, self._delimiter)


def _read_block(stream: IO[str]) -> str:
    return stream.read(BLOCK_CHARS) + stream.readline(MAX_LINE_CHARS)
