"""One feature map per image on disk, keyed by the image's bytes and the backbone."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from rayjam.caches import default_folder
from rayjam.errors import InputError
from rayjam.localization.backbone import Backbone
from rayjam.localization.files import file_digest
from rayjam.localization.images import read_image, square_pixels

FORMAT_VERSION = 1
_MANY = 20


def compute_maps(backbone: Backbone, images: Sequence[Path]) -> Iterator[Tensor]:
    """Each image's (grid, grid, channels) map in float16, as the cache stores it."""

    def pixels(path: Path) -> np.ndarray:
        return square_pixels(read_image(path, at_least=backbone.settings.size), backbone.settings.size)

    # On a CPU, single images are as fast as batches, and no map depends on its neighbours' rounding.
    batch = 1 if backbone.device.type == "cpu" else 32
    with ThreadPoolExecutor(min(batch, 8)) as decoders:
        for start in range(0, len(images), batch):
            yield from (
                backbone(np.stack(list(decoders.map(pixels, images[start : start + batch])))).half().cpu()
            )


class FeatureCache:
    """A map appears under its final name only once it is whole, so writers need no lock and may be killed."""

    def __init__(self, backbone: Backbone, folder: str | Path | None = None) -> None:
        self.backbone = backbone
        self._root = Path(folder).expanduser() if folder else default_folder()

    @cached_property
    def folder(self) -> Path:
        return self._root / f"features-v{FORMAT_VERSION}" / self.backbone.fingerprint

    def file(self, image: Path) -> Path:
        digest = file_digest(image)[:32]
        return self.folder / f"{digest[:2]}/{digest}.npy"

    def fill(self, images: Sequence[Path]) -> None:
        """Compute the maps that are missing. Many get a progress bar, and the GPU if there is one."""
        missing = [image for image in dict.fromkeys(images) if not self.file(image).exists()]
        backbone, many = self.backbone, len(missing) >= _MANY
        if many and backbone.device.type == "cpu" and torch.cuda.is_available():
            backbone = Backbone(backbone.settings, torch.device("cuda"))
        chunk = 1 if backbone.device.type == "cpu" else 256
        chunks = [missing[start : start + chunk] for start in range(0, len(missing), chunk)]
        for group in _with_progress(chunks) if many else chunks:
            # Checked again, since another process may be filling the same cache.
            self._compute(backbone, [image for image in group if not self.file(image).exists()])

    def _compute(self, backbone: Backbone, images: Sequence[Path]) -> None:
        for image, features in zip(images, compute_maps(backbone, images), strict=True):
            path = self.file(image)
            partial = path.with_suffix(f".{uuid.uuid4().hex}.partial")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with partial.open("wb") as file:
                    np.save(file, features.contiguous().numpy())
                partial.replace(path)
            except OSError as error:
                raise InputError(
                    f"cannot write the feature cache in {self.folder}: {error.strerror}. "
                    "Set `cache` or RAYJAM_CACHE to another folder."
                ) from error
            finally:
                if partial.exists():
                    partial.unlink()

    def _mapped(self, image: Path) -> Tensor:
        try:
            stored = np.load(self.file(image), mmap_mode="c")
        except (OSError, ValueError, EOFError):  # missing, or cut short by a power failure
            self._compute(self.backbone, [image])
            stored = np.load(self.file(image), mmap_mode="c")
        return torch.from_numpy(stored)

    def load(self, images: Sequence[Path]) -> Tensor:
        """(images, grid, grid, channels) in float32, on the device. No file stays mapped afterwards."""
        first = self._mapped(images[0])
        maps = torch.empty(len(images), *first.shape, device=self.backbone.device)
        for index, image in enumerate(images):
            maps[index] = self._mapped(image) if index else first
        return maps


def _with_progress(chunks: list[list[Path]]) -> Iterator[list[Path]]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    console.print(f"Computing the features of {sum(map(len, chunks)):,} images, once")
    yield from track(chunks, description="Features", console=console)
