"""Where rayjam keeps what it can compute again."""

import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path


def default_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return Path(os.environ.get("RAYJAM_CACHE") or base / "rayjam")


def is_writable(folder: Path) -> bool:
    """Create the folder if need be, and try it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def cache_folder(name: str) -> Path | None:
    """A writable folder in the user's cache, or else among the temporary files. None if there is neither."""
    if (folder := default_folder() / name).parts[0] != "~" and is_writable(folder):
        return folder
    with suppress(OSError, AttributeError):
        private = Path(tempfile.gettempdir(), f"rayjam-cache-{os.getuid()}")
        private.mkdir(mode=0o700, exist_ok=True)
        # Compiled code is loaded from here, so it must be a folder that nobody else can write to.
        found = private.lstat()
        is_ours = found.st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700
        if is_ours and is_writable(private / name):
            return private / name
    return None
