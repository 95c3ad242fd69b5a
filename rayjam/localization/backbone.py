"""A pretrained backbone, by Hugging Face hub name or local folder."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from rayjam.config.localization import BackboneSettings
from rayjam.errors import InputError
from rayjam.localization.architectures import Dinov2, Vgg, vgg_convolutions
from rayjam.localization.files import file_digest

_VGG = ("vgg11", "vgg13", "vgg16", "vgg19")
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


def model_file(name: str, filename: str) -> Path:
    """A file of a local model folder, or of a hub model, which is downloaded only once."""
    folder = Path(name).expanduser()
    if folder.is_dir() or folder.is_absolute() or name.startswith("."):
        if not (folder / filename).is_file():
            raise InputError(f"backbone.name: there is no {filename} in {folder}")
        return folder / filename
    import huggingface_hub

    try:
        cached = huggingface_hub.try_to_load_from_cache(name, filename)
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, filename))
    except (OSError, ValueError) as error:
        raise InputError(
            f"backbone.name: '{name}' is not a folder, and the Hugging Face hub did not give {filename} "
            f"({type(error).__name__}). Offline, give a folder with config.json and model.safetensors."
        ) from error


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support, bfloat16 is emulated and far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Backbone:
    """Turns square images into feature maps. The weights load on the first pass."""

    def __init__(self, settings: BackboneSettings, device: torch.device) -> None:
        self.settings, self.device = settings, device

    def __reduce__(self) -> tuple[Any, ...]:
        return Backbone, (self.settings, self.device)

    @cached_property
    def _config(self) -> dict[str, Any]:
        path = model_file(self.settings.name, "config.json")
        try:
            config = json.loads(path.read_bytes())
        except ValueError as error:
            raise InputError(f"cannot read {path}: {error}") from error
        is_dinov2 = config.get("model_type") == "dinov2" and not config.get("use_swiglu_ffn")
        if not is_dinov2 and config.get("architecture") not in _VGG:
            raise InputError(
                f"backbone.name: '{self.settings.name}' is neither DINOv2 (small, base or large) "
                f"nor one of timm's {', '.join(_VGG)}"
            )
        if is_dinov2 and self.settings.size % config["patch_size"]:
            raise InputError(f"backbone.size must be a multiple of {config['patch_size']}, the patch size")
        return config

    def check(self) -> None:
        """Fetch the files if need be, and refuse those that cannot be used."""
        with self._open_weights():
            _ = self.channels

    @property
    def _is_vgg(self) -> bool:
        return self._config.get("architecture") in _VGG

    @cached_property
    def _weights_path(self) -> Path:
        return model_file(self.settings.name, "model.safetensors")

    def _open_weights(self) -> Any:
        try:
            return safe_open(self._weights_path, "pt")
        except SafetensorError as error:
            raise InputError(f"cannot read {self._weights_path}: {error}") from error

    @cached_property
    def layers(self) -> Sequence[int]:
        """The transformer layers whose tokens are kept, counted from 1."""
        depth = self._config.get("num_hidden_layers", 0)
        if any(layer > depth for layer in self.settings.layers):
            raise InputError(f"backbone.layers: '{self.settings.name}' has {depth} transformer layers")
        return sorted(set(self.settings.layers)) or [depth]

    @cached_property
    def channels(self) -> int:
        if not self._is_vgg:
            return self._config["hidden_size"] * len(self.layers)
        with self._open_weights() as file:
            return file.get_slice(f"features.{vgg_convolutions(file.keys())[-1]}.bias").get_shape()[0]

    @property
    def layer_channels(self) -> int:
        """A map holds this many channels of each kept layer, in order."""
        return self.channels // len(self.layers)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the weights and with any setting that changes a feature map, but not with the name."""
        weights = file_digest(self._weights_path)
        parts = [weights, self._config, self.settings.size, self.layers, self.settings.precision]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]

    @cached_property
    def _network(self) -> Callable[[Tensor], Tensor]:
        fast = self.settings.precision == "auto" and has_fast_bfloat16(self.device)
        dtype = torch.bfloat16 if fast else torch.float32
        with self._open_weights() as file:
            names = [name for name in file.keys() if name.startswith("features.") or not self._is_vgg]  # noqa: SIM118
            weights = {name: file.get_tensor(name).to(self.device) for name in names}
        if self._is_vgg:
            return Vgg(weights, dtype)
        return Dinov2(weights, self._config, self.settings.size, self.layers, dtype)

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray) -> Tensor:
        """(images, size, size, 3) bytes to (images, grid, grid, channels) on the backbone's device."""
        scaled = torch.tensor(pixels, device=self.device) / 255
        normalised = (scaled - scaled.new_tensor(_IMAGENET_MEAN)) / scaled.new_tensor(_IMAGENET_STD)
        return self._network(normalised.permute(0, 3, 1, 2))
