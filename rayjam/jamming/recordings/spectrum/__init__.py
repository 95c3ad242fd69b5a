"""Spectrum captures, replayed as interference."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock

from rayjam.caches import cache_folder
from rayjam.compiling import source_digest
from rayjam.config.spectrum import SpectrumSettings
from rayjam.errors import InputError
from rayjam.jamming.recordings.spectrum.capture import KEY
from rayjam.jamming.recordings.spectrum.channels import Band
from rayjam.jamming.recordings.spectrum.replay import read_capture
from rayjam.jamming.recordings.spectrum.sweeps import first_sweep_line
from rayjam.jamming.recordings.spectrum.text import TextFile, naming
from rayjam.jamming.recordings.spectrum.time import stretch

__all__ = ["Band", "Interference", "describe_capture", "is_sweep_file", "load_interference"]

DISK_CACHE_FROM_BYTES = 16 << 20

Reading = tuple[dict[str, Any], np.ndarray]


@dataclass(frozen=True, eq=False)
class Interference:
    inr: np.ndarray
    """(sweeps, channels): interference power over the receiver's noise floor, linear. Shared by callers."""
    slots_per_sweep: float

    def stretch(self, split: str) -> range:
        """The sweeps of "train", "validation" or "test"."""
        return stretch(len(self.inr), split)


def load_interference(settings: SpectrumSettings, band: Band) -> Interference:
    report, inr = _read(settings, band)
    return Interference(inr, report["slots_per_sweep"])


def describe_capture(settings: SpectrumSettings, band: Band | None) -> dict[str, Any]:
    """How the file was read, as JSON data. With a band, also how it is replayed."""
    return json.loads(json.dumps(_read(settings, band)[0]))


def is_sweep_file(path: Path | str) -> bool:
    """Whether the first lines are those of rtl_power, hackrf_sweep or soapy_power."""
    with suppress(InputError), naming(Path(path)):
        return first_sweep_line(TextFile(Path(path))) is not None
    return False


def capture_path(settings: SpectrumSettings) -> Path:
    if not settings.file:
        raise InputError(f"no capture to read; give {KEY}.file")
    return Path(settings.file).expanduser()


def _read(settings: SpectrumSettings, band: Band | None) -> Reading:
    path = capture_path(settings)
    with naming(path):
        found = path.stat()
        return _cached(path.absolute(), found.st_size, found.st_mtime_ns, settings, band)


@lru_cache(maxsize=4)
def _cached(path: Path, size: int, mtime_ns: int, settings: SpectrumSettings, band: Band | None) -> Reading:
    folder = cache_folder("captures") if size >= DISK_CACHE_FROM_BYTES else None
    if folder is None:
        return read_capture(path, settings, band)
    key = repr((path, size, mtime_ns, settings, band, source_digest(__name__)))
    saved = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    # Workers start together; one reads the capture while the others wait for its result.
    with FileLock(saved.with_suffix(".lock")):
        with suppress(OSError, ValueError, EOFError, BadZipFile), saved.open("rb") as stream:
            arrays = np.load(stream)
            return json.loads(arrays["report"].item()), arrays["inr"]
        report, inr = read_capture(path, settings, band)
        partial = saved.with_suffix(".partial.npz")
        with suppress(OSError):
            np.savez(partial, report=json.dumps(report), inr=inr)
            partial.replace(saved)
        partial.unlink(missing_ok=True)
        return report, inr
