import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F

from rayjam.config.localization import BackboneSettings
from rayjam.errors import InputError
from rayjam.localization.backbone import Backbone
from rayjam.localization.boxes import coverage, widened
from rayjam.localization.cache import FeatureCache
from rayjam.localization.pooling import VIEW_LENGTH, CropScene, PooledScene
from tests.localization.generated import write_dinov2

PIXELS = np.random.default_rng(0).integers(256, size=(2, 56, 56, 3), dtype=np.uint8)
NORMALISED = (
    torch.tensor((PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(0, 3, 1, 2)
)


def backbone(folder, **settings):
    settings = {"size": 56, "precision": "float32"} | settings
    return Backbone(BackboneSettings(name=str(folder), **settings), torch.device("cpu"))


@pytest.fixture
def images(world):
    return sorted((world / "VOCdevkit/VOC2007/JPEGImages").iterdir())[:6]


def test_dinov2_agrees_with_transformers(world):
    from transformers import Dinov2Model

    model = Dinov2Model.from_pretrained(world / "dinov2").eval()
    with torch.no_grad():
        output = model(NORMALISED, output_hidden_states=True)
        expected = torch.cat([model.layernorm(output.hidden_states[1]), output.last_hidden_state], -1)[:, 1:]
    torch.testing.assert_close(
        backbone(world / "dinov2", layers=[2, 1])(PIXELS).flatten(1, 2), expected, atol=1e-4, rtol=0
    )


def test_vgg_agrees_with_torch_layers(world):
    layers = []
    for inputs, pools in ((3, False), (16, True), (16, True), (16, False)):
        layers += [nn.Conv2d(inputs, 16, 3, padding=1), nn.ReLU(), *[nn.MaxPool2d(2)] * pools]
    model = nn.ModuleDict({"features": nn.Sequential(*layers)})
    model.load_state_dict(load_file(world / "vgg/model.safetensors"))
    expected = model.features(NORMALISED).detach().permute(0, 2, 3, 1)
    torch.testing.assert_close(backbone(world / "vgg")(PIXELS), expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("name", ["dinov2", "vgg"])
def test_bfloat16_stays_close(world, name, monkeypatch):
    monkeypatch.setattr("rayjam.localization.backbone.has_fast_bfloat16", lambda device: True)
    exact, fast = (backbone(world / name, precision=precision)(PIXELS) for precision in ("float32", "auto"))
    assert 0 < (exact - fast).norm() / exact.norm() < 0.03


def test_unusable_backbones_are_named(world, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    shutil.copy(world / "vgg/model.safetensors", tmp_path)
    for unusable, message in (
        (backbone(tmp_path / "nowhere"), "no model.safetensors"),
        (backbone(tmp_path), "neither DINOv2"),
        (backbone(world / "dinov2", size=60), "multiple of 7"),
        (backbone(world / "dinov2", layers=[3]), "has 2 transformer layers"),
    ):
        with pytest.raises(InputError, match=message):
            unusable.check()


def test_the_cache_follows_content_and_not_names(world, images, tmp_path):
    cache = FeatureCache(backbone(world / "dinov2"), tmp_path / "cache")
    copy = tmp_path / "copy.jpg"
    shutil.copy(images[0], copy)
    assert cache.file(copy) == cache.file(images[0])
    shutil.copy(images[1], copy)
    assert cache.load([copy]).equal(cache.load(images[1:2]))

    moved = backbone(shutil.copytree(world / "dinov2", tmp_path / "moved"))
    assert moved.fingerprint == cache.backbone.fingerprint
    others = [backbone(write_dinov2(tmp_path / "other", seed=1))]
    others += [
        backbone(world / "dinov2", **change)
        for change in ({"size": 28}, {"layers": [1]}, {"precision": "auto"})
    ]
    assert len({one.fingerprint for one in (moved, *others)}) == 5


def test_concurrent_writers_and_cut_files_give_the_same_maps(world, images, tmp_path):
    alone = FeatureCache(backbone(world / "dinov2"), tmp_path / "alone").load(images)
    caches = [FeatureCache(backbone(world / "dinov2"), tmp_path / "shared") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert all(maps.equal(alone) for maps in pool.map(lambda cache: cache.load(images), caches))
    assert sorted(caches[0].folder.glob("*/*")) == sorted(map(caches[0].file, images))
    for image, kept in zip(images, (0, 50, 500), strict=False):
        caches[0].file(image).write_bytes(caches[0].file(image).read_bytes()[:kept])
    assert caches[0].load(images).equal(alone)


def test_an_interrupted_fill_keeps_whole_maps_only(world, images, tmp_path, monkeypatch):
    cache, saves, save = FeatureCache(backbone(world / "dinov2"), tmp_path), [], np.save

    def interrupted_once(file, array):
        saves.append(file)
        if len(saves) == 3:
            file.write(b"half")
            raise KeyboardInterrupt
        save(file, array)

    monkeypatch.setattr(np, "save", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        cache.fill(images)
    assert sorted(cache.folder.glob("*/*")) == sorted(map(cache.file, images[:2]))
    cache.fill(images)
    assert len(saves) == len(images) + 1


def test_an_unwritable_cache_says_what_to_set(world, images, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="RAYJAM_CACHE"):
        FeatureCache(backbone(world / "dinov2"), tmp_path / "file").fill(images)


def test_the_summed_area_table_gives_the_plain_average():
    generator = torch.Generator().manual_seed(0)
    maps, rows = torch.rand(3, 7, 7, 5, generator=generator), torch.arange(30) % 3
    boxes = torch.rand(30, 2, 2, generator=generator).sort(1).values.flatten(1)
    boxes[0] = torch.tensor([0, 0, 1, 1])
    sums = torch.einsum("nyx,nyxc->nc", coverage(widened(boxes, 0.1), 7), maps[rows])
    seen = PooledScene(maps, 0.1).look(rows, boxes)
    torch.testing.assert_close(seen, VIEW_LENGTH * F.normalize(sums), atol=1e-3, rtol=0)


def test_a_crop_view_is_the_backbone_on_that_crop(world, tmp_path):
    pixels = np.zeros((112, 224, 3), np.uint8)
    pixels[56:, 56:112] = PIXELS[0]
    Image.fromarray(pixels).save(tmp_path / "a.png")
    vgg = backbone(world / "vgg")
    seen = CropScene(vgg, [tmp_path / "a.png"], 0).look(
        torch.tensor([0]), torch.tensor([[0.25, 0.5, 0.5, 1]])
    )
    torch.testing.assert_close(seen, VIEW_LENGTH * F.normalize(vgg(PIXELS[:1]).mean((1, 2))))
