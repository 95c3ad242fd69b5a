"""Labelled images: a VOCdevkit, one of its years, or a folder of images with XML files beside them."""

from __future__ import annotations

import logging
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from rayjam.errors import InputError
from rayjam.localization.annotations import Photo, named_image, read_photo
from rayjam.localization.images import SUFFIXES
from rayjam.meta import derive_seed

logger = logging.getLogger(__name__)

HOW_TO_GET_DATA = (
    "Download VOCtrainval_06-Nov-2007.tar and VOCtest_06-Nov-2007.tar (and, if you like, "
    "VOCtrainval_11-May-2012.tar) from http://host.robots.ox.ac.uk/pascal/VOC/, unpack them in one place and "
    "pass data=PATH/VOCdevkit. Expected: VOCdevkit/VOC2007/{JPEGImages,Annotations,ImageSets/Main/"
    "{trainval,test}.txt}, or a folder of your own images, each with a VOC XML file of the same name."
)
_PRIVATE_TEST_LABELS = "VOC2012"


@dataclass
class Dataset:
    """Each side is read on first use, so training never opens a test label of a standard layout."""

    read_train: Callable[[], list[Photo]]
    read_test: Callable[[], list[Photo]] = list

    @cached_property
    def train(self) -> list[Photo]:
        return self.read_train()

    @cached_property
    def test(self) -> list[Photo]:
        return self.read_test()


def lot(photo: Photo, purpose: str) -> float:
    """A number in [0, 1) from the file's name alone, so adding images or labels moves no other image."""
    return derive_seed(purpose, _key(photo.path.stem)) / 2**63


def open_dataset(data: str | None, test_share: float) -> Dataset:
    """Find the layout. With no lists of images, `test_share` of the images become the test side."""
    if data is None:
        raise InputError(f"data is not set. {HOW_TO_GET_DATA}")
    root = Path(data)
    if not root.is_dir():
        raise InputError(f"data: there is no folder {root}. {HOW_TO_GET_DATA}")
    years = _years(root)
    tested = [year for year in years if _list(year, "test").is_file() and year.name != _PRIVATE_TEST_LABELS]
    if tested:
        return _listed([_training_list(year) for year in years], [_list(year, "test") for year in tested])
    if years and all(_list(year, side).is_file() for year in years for side in ("train", "val")):
        return _listed(*([_list(year, side) for year in years] for side in ("train", "val")))
    if not years and not _files(root, (".xml",)):
        raise InputError(f"data: {root} holds no VOC annotations. {HOW_TO_GET_DATA}")
    photos = [photo for folder in years or [root] for photo in read_folder(folder)]
    return Dataset(
        lambda: [photo for photo in photos if lot(photo, "test") >= test_share],
        lambda: [photo for photo in photos if lot(photo, "test") < test_share],
    )


def read_folder(folder: Path) -> list[Photo]:
    """Every annotated image of a flat folder, or of one with Annotations and JPEGImages inside."""
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    nested = (folder / "Annotations").is_dir()
    annotations = _files(folder / "Annotations" if nested else folder, (".xml",))
    if not annotations:
        raise InputError(f"{folder} holds no VOC XML files; label your images with labelImg or CVAT")
    images = _Images(folder / "JPEGImages" if (folder / "JPEGImages").is_dir() else folder)
    photos = [read_photo(path, images.of(path)) for path in annotations]
    labelled: set[Path] = set()
    for photo in photos:
        if photo.path in labelled:
            raise InputError(f"two XML files describe {photo.path}; remove one")
        labelled.add(photo.path)
    if unlabelled := [path.name for path in images.paths if path not in labelled]:
        shown = ", ".join(unlabelled[:5]) + (", ..." if len(unlabelled) > 5 else "")
        _warn_once(f"{folder}: left out {len(unlabelled)} image(s) with no XML file: {shown}")
    return photos


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


def image_files(folder: Path) -> list[Path]:
    return _files(folder, SUFFIXES)


class _Images:
    """A folder's images by name, whatever their extension."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.paths = folder, image_files(folder)
        self._by_name = {_key(path.name): path for path in self.paths}
        self._by_stem: dict[str, list[Path]] = {}
        for path in self.paths:
            self._by_stem.setdefault(_key(path.stem), []).append(path)

    def of(self, annotation: Path) -> Path:
        """The image with the XML file's own name; failing that, the one that it names."""
        stem = _key(annotation.stem)
        alike = self._by_stem.get(stem, [])
        if len(alike) == 1:
            return alike[0]
        if image := self._by_name.get(stem) or self._by_name.get(_key(named_image(annotation))):
            return image
        if alike:
            raise InputError(f"{annotation} could describe {' or '.join(path.name for path in alike)}")
        raise InputError(f"{annotation} has no image of that name in {self.folder}")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _files(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    try:
        names = sorted(path.name for path in folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {error.strerror}") from error
    # macOS leaves a hidden "._name" beside each file on foreign disks.
    return [folder / name for name in names if name.lower().endswith(tuple(suffixes)) and name[:2] != "._"]


def _years(root: Path) -> list[Path]:
    for candidates in ([root], sorted(root.glob("VOC*")), sorted(root.glob("VOCdevkit/VOC*"))):
        if found := [folder for folder in candidates if (folder / "Annotations").is_dir()]:
            return found
    return []


def _list(year: Path, side: str) -> Path:
    return year / "ImageSets" / "Main" / f"{side}.txt"


def _training_list(year: Path) -> Path:
    for side in ("trainval", "train"):
        if _list(year, side).is_file():
            return _list(year, side)
    raise InputError(f"data: there is no {_list(year, 'trainval')}. {HOW_TO_GET_DATA}")


def _names(listing: Path) -> list[str]:
    try:
        lines = listing.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {listing} as UTF-8 text: {error}") from None
    names = list(dict.fromkeys(_key(line.strip()) for line in lines if line.strip()))
    if not names:
        raise InputError(f"{listing} lists no images")
    return names


def _listed(train: list[Path], test: list[Path]) -> Dataset:
    for one, other in ((one, other) for one in train for other in test if one.parent == other.parent):
        if both := sorted(set(_names(one)) & set(_names(other))):
            raise InputError(
                f"{one} and {other.name} both list {both[0]}; a test image may not be trained on"
            )
    return Dataset(partial(_read_lists, train), partial(_read_lists, test))


def _read_lists(listings: list[Path]) -> list[Photo]:
    photos = []
    for listing in listings:
        year = listing.parents[2]
        images = _Images(year / "JPEGImages")
        annotations = {_key(path.stem): path for path in _files(year / "Annotations", (".xml",))}
        for name in sorted(_names(listing)):
            if name not in annotations:
                raise InputError(
                    f"{listing} lists {name!r:.80}, which has no XML file in {year / 'Annotations'}"
                )
            photos.append(read_photo(annotations[name], images.of(annotations[name])))
    return photos
