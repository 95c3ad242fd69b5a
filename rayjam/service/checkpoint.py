"""A run's checkpoint: one safetensors file, replaced in one step, so that it is always whole."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from statistics import fmean

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from rayjam.errors import InputError
from rayjam.service.storage import Folder

FORMAT_VERSION = 1
CHECKPOINT = "checkpoints/latest.safetensors"
CURVE_POINTS = 200

Arrays = dict[str, np.ndarray]


@dataclass
class History:
    """What a run has measured. The config alone fixes the rows' iterations, so a resume repeats them."""

    rows: list[dict[str, float]] = field(default_factory=list)
    window: dict[str, list[float]] = field(default_factory=dict)
    """The values since the last row."""
    validations: int = 0
    seconds: float = 0.0

    def add(self, iteration: int, iterations: int, measured: dict[str, float]) -> None:
        for name, value in measured.items():
            self.window.setdefault(name, []).append(value)
        if iteration == iterations or iteration % -(-iterations // CURVE_POINTS) == 0:
            means = {f"train/{name}": fmean(values) for name, values in self.window.items()}
            self.rows.append({"iteration": iteration, **means})
            self.window = {}


def save_checkpoint(folder: Folder, trainer: Arrays, history: History) -> None:
    arrays = {f"trainer/{name}": np.require(array, requirements="C") for name, array in trainer.items()}
    arrays["history"] = np.frombuffer(json.dumps(asdict(history)).encode(), np.uint8)
    stamps = {"format_version": np.array([FORMAT_VERSION]), "checksum": np.array([_checksum(arrays)])}
    folder.write(CHECKPOINT, save(arrays | stamps))


def load_checkpoint(folder: Folder) -> tuple[Arrays, History] | None:
    """The trainer's state and the history, or None if the run never got that far."""
    if not folder.has(CHECKPOINT):
        return None
    damaged = InputError(f"{folder / CHECKPOINT} is damaged; delete it to train again from the start")
    try:
        arrays = load(folder.read(CHECKPOINT))
        version, checksum = int(arrays.pop("format_version")[0]), int(arrays.pop("checksum")[0])
    except (SafetensorError, KeyError):
        raise damaged from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{folder / CHECKPOINT} has format version {version}, "
            f"and this rayjam reads version {FORMAT_VERSION}"
        )
    if checksum != _checksum(arrays):
        raise damaged
    history = History(**json.loads(arrays.pop("history").tobytes()))
    return {name.removeprefix("trainer/"): array for name, array in arrays.items()}, history


def _checksum(arrays: Arrays) -> int:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(
            arrays[name].reshape(-1).view(np.uint8).data, zlib.crc32(name.encode(), checksum)
        )
    return checksum
