"""The papers that `rayjam reproduce` knows.

A paper is a module with `comparisons(full: bool) -> list[Comparison]`. It may also have
`findings(results: dict[str, Results]) -> list[Table]`, for figures that are worked out from the comparisons.
"""

import importlib
from types import ModuleType

from rayjam.config import suggestion
from rayjam.errors import InputError

PAPERS = ("uav", "voc")


def paper_module(paper: str) -> ModuleType:
    if paper not in PAPERS:
        raise InputError(f"unknown paper '{paper}'{suggestion(paper, PAPERS)}; there are {', '.join(PAPERS)}")
    return importlib.import_module(f"rayjam.studies.{paper}")
