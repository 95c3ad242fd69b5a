"""A small generated data set and tiny backbones, for tests that need no download.

`load_config("voc-fewshot", tiny_overrides(folder))` takes seconds; pass `vgg=True` for the paper's presets.
A category is a colour, and an instance is a rectangle of it on a noisy grey ground.
"""

import json
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

COLOURS = {
    "red": (230, 30, 30),
    "green": (30, 220, 30),
    "blue": (30, 30, 230),
    "yellow": (230, 230, 30),
    "cyan": (30, 230, 230),
    "magenta": (230, 30, 230),
}
HELD_OUT = ["cyan", "magenta"]
SIZE = (96, 80)


def annotation(objects, size=SIZE, filename=""):
    """VOC XML for (name, (xmin, ymin, xmax, ymax)) or (name, box, difficult) objects."""
    parts = [
        f"<filename>{escape(filename)}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    ]
    for name, box, *difficult in objects:
        corners = "".join(
            f"<{tag}>{value}</{tag}>"
            for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        )
        parts.append(
            f"<object><name>{escape(name)}</name><difficult>{int(any(difficult))}</difficult>"
            f"<bndbox>{corners}</bndbox></object>"
        )
    return "<annotation>\n" + "\n".join(parts) + "\n</annotation>\n"


def picture(objects, rng):
    pixels = rng.integers(105, 135, (SIZE[1], SIZE[0], 3), np.uint8)
    for name, (xmin, ymin, xmax, ymax), *_ in objects:
        pixels[ymin - 1 : ymax, xmin - 1 : xmax] = COLOURS[name]
    return Image.fromarray(pixels)


def random_object(name, rng):
    width, height = rng.integers(30, 56, 2).tolist()
    left, top = int(rng.integers(SIZE[0] - width)), int(rng.integers(SIZE[1] - height))
    return name, (left + 1, top + 1, left + width, top + height)


def write_photos(images, annotations, names, prefix="", seed=0):
    """One image of each name, with its XML file; returns their stems."""
    rng, stems = np.random.default_rng(seed), []
    for folder in (images, annotations):
        folder.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(names):
        stems.append(f"{prefix}{index:03d}")
        objects = [random_object(name, rng)]
        picture(objects, rng).save(images / f"{stems[-1]}.jpg", quality=95)
        (annotations / f"{stems[-1]}.xml").write_text(annotation(objects), encoding="utf-8")
    return stems


def write_year(folder, sides, seed=0):
    """A standard layout; `sides` gives each list's number of images a category."""
    (folder / "ImageSets/Main").mkdir(parents=True)
    for index, (side, count) in enumerate(sides.items()):
        where = folder / "JPEGImages", folder / "Annotations"
        stems = write_photos(*where, list(COLOURS) * count, f"{folder.name}_{side}", seed + index)
        (folder / f"ImageSets/Main/{side}.txt").write_text("\n".join(stems) + "\n")
    return folder


def _write_model(folder, config, weights):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    save_file(weights, folder / "model.safetensors")
    return folder


def write_dinov2(folder, width=16, depth=2, patch=7, seed=0):
    generator = torch.Generator().manual_seed(seed)

    def noise(*shape, scale=0.1):
        return scale * torch.randn(*shape, generator=generator)

    weights = {
        "embeddings.cls_token": noise(1, 1, width),
        "embeddings.mask_token": noise(1, width),
        "embeddings.position_embeddings": noise(1, 26, width),
        "embeddings.patch_embeddings.projection.weight": noise(width, 3, patch, patch),
        "embeddings.patch_embeddings.projection.bias": noise(width, scale=1),
    }
    norms, shapes = ["layernorm"], {"mlp.fc1": (4 * width, width), "mlp.fc2": (width, 4 * width)}
    for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
        shapes[f"attention.{part}"] = (width, width)
    for block in (f"encoder.layer.{index}" for index in range(depth)):
        norms += [f"{block}.norm1", f"{block}.norm2"]
        weights |= {f"{block}.layer_scale{index}.lambda1": 1 + noise(width) for index in (1, 2)}
        for name, shape in shapes.items():
            weights |= {
                f"{block}.{name}.weight": noise(*shape, scale=0.2),
                f"{block}.{name}.bias": noise(shape[0]),
            }
    for name in norms:
        weights |= {f"{name}.weight": 1 + noise(width), f"{name}.bias": noise(width)}
    config = {
        "model_type": "dinov2",
        "hidden_size": width,
        "num_hidden_layers": depth,
        "num_attention_heads": 2,
    }
    config |= {"patch_size": patch, "image_size": 5 * patch, "layer_norm_eps": 1e-6}
    return _write_model(folder, config, weights)


def write_vgg(folder, width=16):
    """Four convolutions, with pooling after the second and the third."""
    generator, weights = torch.Generator().manual_seed(0), {}
    for index, inputs in ((0, 3), (2, width), (5, width), (8, width)):
        weights[f"features.{index}.weight"] = 0.15 * torch.randn(width, inputs, 3, 3, generator=generator)
        weights[f"features.{index}.bias"] = 0.1 * torch.randn(width, generator=generator)
    return _write_model(folder, {"architecture": "vgg11"}, weights)


def tiny_overrides(folder, vgg=False):
    """Overrides that put any localization preset on generated data, which is written to `folder` once."""
    folder = Path(folder)
    if not (folder / "VOCdevkit").exists():
        write_year(folder / "VOCdevkit/VOC2007", {"trainval": 12, "test": 6})
        write_dinov2(folder / "dinov2")
        write_vgg(folder / "vgg")
    backbone = {"name": str(folder / ("vgg" if vgg else "dinov2")), "size": 32 if vgg else 56, "layers": []}
    return {
        "data": str(folder / "VOCdevkit"),
        "cache": str(folder / "cache"),
        "categories.test": HELD_OUT,
        **{f"backbone.{key}": value for key, value in backbone.items()},
        "shots": 3,
        "episodes": 1,
        "iterations": 3,
        "validation_share": 0.25,
        "agent.hidden": [32],
        "agent.samples": 6,
        "agent.map_channels": 16,
        "learning.images": 4,
        "learning.searches": 16,
        "learning.steps": 3,
        "meta.tasks_per_iteration": 2,
        "meta.group_size": 1,
        "meta.online_steps": 8,
        "adapt.batch_size": 32,
        "adapt.steps": 8 if vgg else 0,
    }
