"""One image's VOC XML file, as PASCAL, labelImg and CVAT write it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from rayjam.config.localization import category_name
from rayjam.errors import InputError
from rayjam.localization.files import file_stamp
from rayjam.localization.images import read_header, upright_size

MAX_BYTES = 5_000_000
Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as shares of the upright image's width and height."""

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


@dataclass(frozen=True, slots=True)
class Instance:
    category: str
    box: Box
    difficult: bool = False
    """Such an instance counts neither way."""


@dataclass(frozen=True, slots=True)
class Photo:
    path: Path
    instances: tuple[Instance, ...] = ()

    def boxes(self, category: str, difficult: bool = False) -> list[Box]:
        return [one.box for one in self.instances if one.category == category and one.difficult == difficult]


def read_photo(annotation: Path, image: Path) -> Photo:
    """The image with its labelled objects."""
    return _read_photo(annotation, image, file_stamp(annotation), file_stamp(image))


def named_image(annotation: Path) -> str:
    """The file name that the XML gives for its image, without any folder."""
    return _parse(annotation).findtext("filename", "").strip().replace("\\", "/").rpartition("/")[2]


@lru_cache(maxsize=100_000)
def _read_photo(annotation: Path, image: Path, *stamps: object) -> Photo:
    root = _parse(annotation)
    stored, orientation = read_header(image)
    upright = upright_size(stored, orientation)
    stated = tuple(_number(root, f"size/{side}", annotation, missing=0) for side in ("width", "height"))
    if not all(stated) or stated == upright:
        size, orientation = upright, 1
    elif stated == stored:  # labelled in a tool that ignores EXIF rotation
        size = stored
    else:
        raise InputError(
            f"{annotation} describes an image of {stated[0]:g} × {stated[1]:g} pixels, but {image.name} has "
            f"{upright[0]} × {upright[1]}. Was the image resized or turned after labelling?"
        )
    return Photo(
        image, tuple(_instance(one, size, orientation, annotation) for one in root.findall("object"))
    )


def _parse(path: Path) -> Element:
    if file_stamp(path)[-1] > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        root = ElementTree.fromstring(path.read_bytes())
    except DefusedXmlException:
        raise InputError(f"{path} declares XML entities, which are never expanded; remove them") from None
    except (ParseError, OSError, ValueError, LookupError) as error:
        raise InputError(f"cannot read the annotation {path}: {error}") from None
    if root.tag != "annotation":
        raise InputError(f"{path} is not PASCAL VOC XML: its root is <{root.tag}>, not <annotation>")
    return root


def _number(parent: Element, tag: str, path: Path, missing: float | None = None) -> float:
    text = parent.findtext(tag, "").strip()
    if not text and missing is not None:
        return missing
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{path}: <{tag}> must be a number such as 12 or 12.5, not '{text:.40}'")
    return value


def _instance(element: Element, size: tuple[int, int], orientation: int, path: Path) -> Instance:
    category = category_name(element.findtext("name", ""))
    if not category:
        raise InputError(f"{path}: an <object> has no <name>")
    flag = element.findtext("difficult", "").strip().lower()
    if flag not in _FLAGS:
        raise InputError(f"{path}: <difficult> must be 0 or 1, not '{flag:.40}'")
    if len(element.findall("bndbox")) != 1:
        raise InputError(f"{path}: each <object> needs exactly one <bndbox>, and a '{category}' does not")
    xmin, ymin, xmax, ymax = (_number(element, f"bndbox/{corner}", path) for corner in _CORNERS)
    described = f"{path}: the '{category}' box ({xmin:g}, {ymin:g}, {xmax:g}, {ymax:g})"
    if xmax < xmin or ymax < ymin:
        raise InputError(f"{described} is inverted: xmin and ymin may not exceed xmax and ymax")
    if max(xmax, ymax) < 1:
        raise InputError(f"{described} is under one pixel; coordinates are pixels, not shares of the image")
    # VOC counts pixels from 1 and includes both ends.
    left, right = max(xmin - 1, 0) / size[0], min(xmax / size[0], 1)
    top, bottom = max(ymin - 1, 0) / size[1], min(ymax / size[1], 1)
    if right <= left or bottom <= top:
        raise InputError(f"{described} lies outside the image of {size[0]} × {size[1]} pixels")
    return Instance(category, _turned((left, top, right, bottom), orientation), _FLAGS[flag])


def _turned(box: Box, orientation: int) -> Box:
    """From the stored pixels to the upright image. Only quarter turns change the size, and so come here."""
    if orientation == 1:
        return box
    top, left, bottom, right = box
    if orientation in (6, 7):
        left, right = 1 - right, 1 - left
    if orientation in (7, 8):
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom
