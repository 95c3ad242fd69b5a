"""Tables as CSV, Markdown and LaTeX. In each, text stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rayjam.studies.statistics import Estimate

Cell = str | int | float | Estimate | None

_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # at the start of a row, these two would belong to the \\ before them
    "*": "{*}",
}


@dataclass(frozen=True)
class Table:
    name: str
    """Of its files."""
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    def texts(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row] for row in self.rows]

    def flat(self) -> tuple[list[str], list[list[Any]]]:
        """Headers and rows at full precision, with three columns for each estimate."""
        wide = [any(isinstance(row[i], Estimate) for row in self.rows) for i in range(len(self.headers))]
        headers = [
            header + end
            for header, is_wide in zip(self.headers, wide, strict=True)
            for end in (("", " low", " high") if is_wide else ("",))
        ]
        return headers, [
            [part for cell, is_wide in zip(row, wide, strict=True) for part in _parts(cell, is_wide)]
            for row in self.rows
        ]


def _parts(cell: Cell, is_wide: bool) -> list[Any]:
    if isinstance(cell, Estimate):
        return [cell.value, cell.low, cell.high]
    return [cell, None, None] if is_wide else [cell]


def cell_text(cell: Cell) -> str:
    if not isinstance(cell, Estimate):
        return "-" if cell is None else f"{cell:g}" if isinstance(cell, float) else str(cell)
    size = max(abs(number) for number in (cell.value, cell.low or 0, cell.high or 0))
    digits = 3 if size < 10 else 1 if size < 1000 else 0
    value = f"{cell.value:z.{digits}f}"
    return value if cell.low is None else f"{value} [{cell.low:z.{digits}f}, {cell.high:z.{digits}f}]"


def to_csv(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """With a byte-order mark, without which Excel misreads accents, and no text that reads as a formula."""
    content = io.StringIO()
    csv.writer(content).writerows([_inert(cell) for cell in row] for row in (headers, *rows))
    return content.getvalue().encode("utf-8-sig")


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell)


def to_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rows = [line(_escaped_row(row, _markdown_text)) for row in (table.headers, *table.rows)]
    rows.insert(1, line("---" for _ in table.headers))
    blocks = [f"## {_markdown_text(table.title)}", "\n".join(rows), _markdown_text(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def to_latex(table: Table) -> str:
    """A `table` for the booktabs and graphicx packages. It shrinks if the page is too narrow."""
    header, *rows = [
        " & ".join(_escaped_row(row, _latex_text)) + r" \\" for row in (table.headers, *table.rows)
    ]
    columns = "".join("l" if isinstance(cell, str) else "r" for cell in (table.rows or [table.headers])[0])
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize",
        rf"\caption{{{_latex_text(f'{table.title}. {table.note}')}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escaped_row(row: Sequence[Cell], escape: Callable[[str], str]) -> list[str]:
    return [escape(cell) if isinstance(cell, str) else cell_text(cell) for cell in row]


def _markdown_text(text: str) -> str:
    special = r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."  # an inner _ is plain
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))
