"""Reading photographs as a viewer shows them: upright, in RGB."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from rayjam.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_QUARTER_TURNS = (5, 6, 7, 8)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from error


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """The stored (width, height) and the EXIF orientation, 1 to 8."""
    with _opened(path) as image:
        # The base method reads the header's tags; PNG's own would decode every pixel first.
        return image.size, Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def upright_size(stored: tuple[int, int], orientation: int) -> tuple[int, int]:
    return (stored[1], stored[0]) if orientation in _QUARTER_TURNS else stored


def read_image(path: Path, at_least: int | None = None) -> Image.Image:
    """The upright RGB image. With `at_least`, a large JPEG is decoded at a fraction of its size."""
    with _opened(path) as image:
        if at_least:
            image.draft(None, (2 * at_least, 2 * at_least))
        return _rgb(ImageOps.exif_transpose(image))


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def square_pixels(
    image: Image.Image, size: int, crop: tuple[float, float, float, float] | None = None
) -> np.ndarray:
    """(size, size, 3) bytes. Stretching an axis changes no IoU, so every image gets the same grid."""
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, crop))
