import codecs
import unicodedata

import numpy as np
import pytest
from PIL import Image

from rayjam.errors import InputError
from rayjam.localization.dataset import open_dataset, read_folder
from rayjam.localization.images import read_image
from tests.localization.generated import SIZE, annotation, picture, write_photos, write_year

RED = ("red", (25, 11, 72, 30))
RED_BOX = (0.25, 0.125, 0.75, 0.375)
XML = annotation([RED])


def folder_with(folder, xml=XML, name="a.png", image=None, **options):
    folder.mkdir(exist_ok=True)
    (image or picture([RED], np.random.default_rng(0))).save(folder / name, **options)
    (folder / name).with_suffix(".xml").write_bytes(xml if isinstance(xml, bytes) else xml.encode())
    return folder


def red_box(photo):
    """Where the red pixels really are, in the image as it is read."""
    pixels = np.asarray(read_image(photo.path)).astype(int)
    rows, columns = np.nonzero(pixels[..., 0] - pixels[..., 1] > 100)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / (
        pixels.shape[1::-1] * 2
    )


@pytest.mark.parametrize(
    "xml",
    [
        XML,
        codecs.BOM_UTF8 + XML.replace("\n", "\r\n\r\n").encode(),
        ('<?xml version="1.0" encoding="UTF-16"?>' + XML).encode("utf-16"),
        XML.replace(">25<", "> 25.0\n<").replace(">72<", ">7.2e1<").replace(">red<", "> red <"),
        XML.replace("<difficult>0</difficult>", "").replace("size>", "other>"),
        annotation([RED], size=(0, 0)),
        XML.replace("<bndbox>", "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part><bndbox>"),
    ],
    ids=["clean", "bom-crlf", "utf-16", "decimals", "no-optional-tags", "zero-size", "part"],
)
def test_annotations_as_people_save_them(tmp_path, xml):
    (photo,) = read_folder(folder_with(tmp_path / "mes photos é", xml))
    assert [(one.category, one.box, one.difficult) for one in photo.instances] == [("red", RED_BOX, False)]
    assert red_box(photo) == pytest.approx(RED_BOX)


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (XML[:-30], "cannot read"),
        ("", "cannot read"),
        ("<annotations/>", "not PASCAL VOC"),
        (annotation([("red", (72, 11, 25, 30))]), "inverted"),
        (annotation([("red", (200, 11, 250, 30))]), "outside"),
        (annotation([("red", (0.1, 0.1, 0.5, 0.5))]), "not shares"),
        (annotation([("red", ("2,5", 11, 72, 30))]), "must be a number"),
        (annotation([("red", ("nan", 11, 72, 30))]), "must be a number"),
        (annotation([("", RED[1])]), "no <name>"),
        (annotation([RED], size=(500, 375)), "resized"),
        (XML.replace(">0</diff", ">maybe</diff"), "difficult"),
        ('<!DOCTYPE a [<!ENTITY x "red">]>' + XML.replace(">red<", ">&x;<"), "entities"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, xml, message):
    with pytest.raises(InputError, match=rf"a\.xml.*{message}|{message}.*a\.xml"):
        read_folder(folder_with(tmp_path, xml))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_with_labels_on_either_frame(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    (photo,) = read_folder(
        folder_with(tmp_path / "a", annotation([]), "a.JPG", exif=exif, quality=100, subsampling=0)
    )
    size, seen = read_image(photo.path).size, red_box(photo)
    assert size == (SIZE[::-1] if orientation > 4 else SIZE)
    upright = annotation([("red", (seen * (size * 2) + [1, 1, 0, 0]).round())], size)
    for name, xml in {"upright": upright, **({"stored": XML} if orientation > 4 else {})}.items():
        (labelled,) = read_folder(folder_with(tmp_path / name, xml, "a.JPG", exif=exif))
        assert labelled.boxes("red")[0] == pytest.approx(seen)


@pytest.mark.parametrize(
    ("mode", "value", "expected"),
    [
        ("L", 90, (90, 90, 90)),
        ("I;16", 90 * 256, (90, 90, 90)),
        ("RGBA", (9, 8, 7, 255), (9, 8, 7)),
        ("RGBA", (9, 8, 7, 0), (255, 255, 255)),
        ("LA", (90, 255), (90, 90, 90)),
    ],
)
def test_other_colour_modes_read_as_a_viewer_shows_them(tmp_path, mode, value, expected):
    (photo,) = read_folder(folder_with(tmp_path, name="a.PNG", image=Image.new(mode, SIZE, value)))
    assert read_image(photo.path).getpixel((0, 0)) == expected


def test_a_broken_image_is_named(tmp_path):
    path = folder_with(tmp_path, name="a.jpg") / "a.jpg"
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=r"a\.jpg"):
        read_image(path)
    path.write_text("not an image")
    with pytest.raises(InputError, match=r"a\.jpg"):
        read_folder(tmp_path)


def test_files_without_a_partner_are_never_skipped_in_silence(tmp_path, caplog):
    folder_with(tmp_path, annotation([]))
    Image.new("RGB", SIZE).save(tmp_path / "unlabelled.png")
    assert [photo.instances for photo in read_folder(tmp_path)] == [()]
    assert "unlabelled.png" in caplog.text
    (tmp_path / "lost.xml").write_text(XML)
    with pytest.raises(InputError, match=r"lost\.xml has no image"):
        read_folder(tmp_path)


def test_the_xml_settles_which_image_is_meant(tmp_path):
    folder_with(folder_with(tmp_path), name="a.jpg")
    with pytest.raises(InputError, match=r"a\.jpg or a\.png"):
        read_folder(tmp_path)
    (tmp_path / "a.xml").write_text(annotation([RED], filename="C:\\photos\\a.png"))
    assert read_folder(tmp_path)[0].path.name == "a.png"


def test_split_accents_are_the_same_category(tmp_path):
    folder_with(tmp_path, annotation([(unicodedata.normalize("NFD", "clé à molette"), RED[1])]))
    assert read_folder(tmp_path)[0].boxes("clé à molette") == [RED_BOX]


def sides(folder):
    dataset = open_dataset(str(folder), 0.3)
    return [sorted({photo.path.stem[:-3] for photo in side}) for side in (dataset.train, dataset.test)]


def test_the_years_alone_and_together(tmp_path):
    kit = tmp_path / "VOCdevkit"
    late = write_year(kit / "VOC2012", {"train": 1, "val": 1, "trainval": 1})
    (late / "ImageSets/Main/test.txt").write_text("2008_000001\n")  # its labels are not public
    assert sides(kit) == [["VOC2012_train"], ["VOC2012_val"]]
    early = write_year(kit / "VOC2007", {"trainval": 1, "test": 1})
    assert sides(early) == [["VOC2007_trainval"], ["VOC2007_test"]]
    assert sides(kit) == sides(tmp_path) == [["VOC2007_trainval", "VOC2012_trainval"], ["VOC2007_test"]]


def test_image_lists_as_people_save_them(tmp_path):
    year = write_year(tmp_path / "VOC2007", {"trainval": 1, "test": 1})
    clean, listing = open_dataset(str(year), 0.3).train, year / "ImageSets/Main/trainval.txt"
    names = listing.read_text().split()
    listing.write_bytes(codecs.BOM_UTF8 + " \r\n\r\n".join([*reversed(names), names[0]]).encode())
    assert open_dataset(str(year), 0.3).train == clean
    listing.write_text("gone\n")
    with pytest.raises(InputError, match=r"trainval\.txt lists 'gone'"):
        _ = open_dataset(str(year), 0.3).train
    listing.write_text("\n")
    with pytest.raises(InputError, match="lists no images"):
        open_dataset(str(year), 0.3)
    listing.write_text("VOC2007_test000\n")
    with pytest.raises(InputError, match="both list VOC2007_test000"):
        open_dataset(str(year), 0.3)


def test_a_flat_folder_keeps_its_split_as_it_grows(tmp_path):
    write_photos(tmp_path, tmp_path, ["red"] * 30)
    before = open_dataset(str(tmp_path), 0.3)
    assert 3 < len(before.test) < 15 and len(before.train) + len(before.test) == 30
    write_photos(tmp_path, tmp_path, ["blue"] * 10, "new")
    after = open_dataset(str(tmp_path), 0.3)
    assert set(before.test) <= set(after.test) and set(before.train) <= set(after.train)


def test_a_missing_data_set_says_what_to_download(tmp_path):
    for data in (None, str(tmp_path), str(tmp_path / "nowhere")):
        with pytest.raises(InputError, match=r"VOCtrainval_06-Nov-2007.*JPEGImages"):
            open_dataset(data, 0.3)
