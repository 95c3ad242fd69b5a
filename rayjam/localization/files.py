"""What a process may remember about a file, until the file changes."""

import hashlib
from functools import lru_cache
from pathlib import Path

from rayjam.errors import InputError


def file_stamp(path: Path) -> tuple[int, ...]:
    """Its times and, last, its size."""
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def file_digest(path: Path) -> str:
    """The SHA-256 of the file's content."""
    return _digest(path, file_stamp(path))


@lru_cache(maxsize=100_000)
def _digest(path: Path, stamp: object) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
