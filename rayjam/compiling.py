"""Numba's cache, made to notice edits in other files.

Numba checks only the file that a function is written in, so a cached caller would keep the old code of a
function from another file. Here each module's cache folder is named after all the source that it imports.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

from rayjam.caches import cache_folder, is_writable

PACKAGE = Path(__file__).parent
IMPORT = re.compile(rb"^(?:from|import) (rayjam[\w.]*)(?: import (\w+))?", re.MULTILINE)


def compiler(**options: Any) -> Callable[[Any], Any]:
    """A decorator like `numba.njit(cache=True, **options)`."""

    def decorate(function: Any) -> Any:
        root = _kernel_cache()
        if root is None:
            return numba.njit(**options)(function)
        others_folder = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(root / source_digest(function.__module__))
        try:
            return numba.njit(cache=True, **options)(function)
        finally:
            numba.config.CACHE_DIR = others_folder

    return decorate


@cache
def source_digest(module: str) -> str:
    """A hash of a module of rayjam's, and of each one that it imports at its top level, directly or not."""
    sources, pending = {}, [module]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = _source(name)
            for package, member in IMPORT.findall(sources[name]):
                pending += [package.decode(), f"{package.decode()}.{member.decode()}"]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:16]


@cache
def _source(module: str) -> bytes:
    place = PACKAGE.parent / module.replace(".", "/")
    paths = (place.with_name(f"{place.name}.py"), place / "__init__.py")
    return b"".join(path.read_bytes() for path in paths if path.is_file())


@cache
def _kernel_cache() -> Path | None:
    preferred = Path(os.environ.get("NUMBA_CACHE_DIR") or PACKAGE / "__pycache__", "rayjam-kernels")
    return preferred if is_writable(preferred) else cache_folder("kernels")
