"""Pictures of boxes and search paths."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rayjam.localization.annotations import Box, Photo
from rayjam.localization.images import read_image
from rayjam.localization.predict import Detection, Prediction

FOUND, PATH, TRUTH = (0, 114, 255), (255, 190, 0), (0, 200, 90)
_TILE, _COLUMNS, _CAPTION = 360, 4, 28


def file_name(text: str) -> str:
    """A user's name as one harmless, distinct part of a file name."""
    return quote(text, safe="").replace("%", "_")[:120]


def draw_search(
    path: Path, detections: Sequence[Detection], size: int, truth: Sequence[Box] = ()
) -> Image.Image:
    """The image, `size` pixels long: boxes in blue, the best one's path in amber, and truth in green."""
    picture = read_image(path, at_least=size // 2)
    scale = size / max(picture.size)
    picture = picture.resize((max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)))
    pen, line = ImageDraw.Draw(picture, "RGBA"), max(size // 300, 1)
    font = ImageFont.load_default(max(size // 40, 13))
    pixels = np.array([picture.width - 1, picture.height - 1] * 2)
    for true_box in truth:
        pen.rectangle((pixels * true_box).tolist(), outline=TRUTH, width=2 * line)
    steps = detections[0].path if detections else ()
    for age, box in enumerate(steps, 1):
        pen.rectangle((box * pixels).tolist(), outline=(*PATH, 90 + 165 * age // len(steps)), width=line)
    for found in reversed(detections):
        corners, label = (found.box * pixels).tolist(), f" {found.score:.2f} "
        pen.rectangle(corners, outline=FOUND, width=3 * line)
        pen.rectangle(pen.textbbox(corners[:2], label, font), fill=FOUND)
        pen.text(corners[:2], label, fill="white", font=font)
    return picture


def gallery(photos: Sequence[Photo], predictions: Sequence[Prediction], category: str) -> Image.Image:
    """Each image's best box and its path, beside the labels."""
    tiles = [
        draw_search(photo.path, found[:1], _TILE, photo.boxes(category))
        for photo, found in zip(photos, predictions, strict=True)
    ]
    columns, rows, pitch = min(len(tiles), _COLUMNS), -(-len(tiles) // _COLUMNS), _TILE + 8
    sheet = Image.new("RGB", (columns * pitch, rows * pitch + _CAPTION), "white")
    for index, tile in enumerate(tiles):
        row, column = divmod(index, _COLUMNS)
        sheet.paste(
            tile,
            (column * pitch + (pitch - tile.width) // 2, _CAPTION + row * pitch + (pitch - tile.height) // 2),
        )
    caption = "blue: answer, amber: search path, green: label"
    ImageDraw.Draw(sheet).text((4, 6), caption, fill="black", font=ImageFont.load_default(15))
    return sheet
