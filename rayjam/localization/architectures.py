"""The backbones' forward passes, as functions of their published weights.

Importing `transformers` takes longer than 40 passes of DINOv2-small, and `timm` needs torchvision, so the
passes are written here. The tests compare them with `transformers` and `torch.nn`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

Tensors = dict[str, Tensor]


class Dinov2:
    """Patch tokens after the chosen layers, each through the final layer norm, side by side."""

    def __init__(
        self, weights: Tensors, config: dict[str, Any], size: int, layers: Sequence[int], dtype: torch.dtype
    ) -> None:
        self.dtype, self.layers = dtype, layers
        self.heads, self.epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self.patch = config["patch_size"]
        self.grid = size // self.patch
        # Matrix products run at `dtype`; norms and the residual stream stay in float32.
        self.weights = {
            name: value.float() if any(part in name for part in ("norm", "lambda")) else value.to(dtype)
            for name, value in weights.items()
        }
        positions = weights["embeddings.position_embeddings"].float()
        self.class_token = weights["embeddings.cls_token"].float() + positions[:, :1]
        self.positions = self._resized(positions[:, 1:])

    def _resized(self, positions: Tensor) -> Tensor:
        side = round(positions.shape[1] ** 0.5)
        square = positions.unflatten(1, (side, side)).permute(0, 3, 1, 2)
        return F.interpolate(square, size=self.grid, mode="bicubic").flatten(2).transpose(1, 2)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        return F.layer_norm(tokens, tokens.shape[-1:], *self._pair(name), eps=self.epsilon)

    def _attention(self, tokens: Tensor, name: str) -> Tensor:
        query, key, value = (
            F.linear(tokens, *self._pair(f"{name}.attention.{part}"))
            .unflatten(2, (self.heads, -1))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return F.linear(mixed, *self._pair(f"{name}.output.dense"))

    def _block(self, tokens: Tensor, name: str) -> Tensor:
        attended = self._attention(self._norm(tokens, f"{name}.norm1").to(self.dtype), f"{name}.attention")
        tokens = tokens.addcmul(attended, self.weights[f"{name}.layer_scale1.lambda1"])
        hidden = F.linear(self._norm(tokens, f"{name}.norm2").to(self.dtype), *self._pair(f"{name}.mlp.fc1"))
        hidden = F.linear(F.gelu(hidden), *self._pair(f"{name}.mlp.fc2"))
        return tokens.addcmul(hidden, self.weights[f"{name}.layer_scale2.lambda1"])

    def __call__(self, pixels: Tensor) -> Tensor:
        """(images, 3, size, size) to (images, grid, grid, channels)."""
        embedding = self._pair("embeddings.patch_embeddings.projection")
        patches = F.conv2d(pixels.to(self.dtype), *embedding, stride=self.patch).flatten(2).transpose(1, 2)
        tokens = torch.cat([self.class_token.expand(len(pixels), -1, -1), patches + self.positions], 1)
        kept = []
        for index in range(max(self.layers)):
            tokens = self._block(tokens, f"encoder.layer.{index}")
            if index + 1 in self.layers:
                kept.append(self._norm(tokens[:, 1:], "layernorm"))
        return torch.cat(kept, -1).unflatten(1, (self.grid, self.grid))


class Vgg:
    """The last convolution's map. Its average over a view is that view's GAP-VGG16 feature."""

    def __init__(self, weights: Tensors, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.convolutions = {
            index: (
                weights[f"features.{index}.weight"].to(dtype, memory_format=torch.channels_last),
                weights[f"features.{index}.bias"].to(dtype),
            )
            for index in vgg_convolutions(list(weights))
        }

    def __call__(self, pixels: Tensor) -> Tensor:
        """(images, 3, size, size) to (images, grid, grid, channels)."""
        maps = pixels.to(self.dtype, memory_format=torch.channels_last)
        for index, (weight, bias) in self.convolutions.items():
            # A convolution and its ReLU take two indices, so a gap of three holds a pooling layer.
            if index - 3 in self.convolutions:
                maps = F.max_pool2d(maps, 2)
            maps = F.conv2d(maps, weight, bias, padding=1).relu_()
        return maps.permute(0, 2, 3, 1).float()


def vgg_convolutions(names: Sequence[str]) -> list[int]:
    """The positions of the convolutions in VGG's `features` sequence."""
    return sorted({int(name.split(".")[1]) for name in names if name.startswith("features.")})
