"""Runs a stored DINOv2 without transformers, whose import takes longer than many photos do.

It is the presets' usual backbone. The weights keep the names that transformers saves them under.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

USUAL = {"model_type": "dinov2", "hidden_act": "gelu", "qkv_bias": True, "use_swiglu_ffn": False}


def is_usual_dinov2(config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> bool:
    """Tell whether `Dinov2` computes this network, with exactly the layers that it has."""
    if any(config.get(key) != value for key, value in USUAL.items()):
        return False
    queries = [name for name in weights if name.endswith("attention.attention.query.weight")]
    return len(queries) == config["num_hidden_layers"]


class Dinov2(nn.Module):
    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self.weights = nn.ParameterDict(
            {k.replace(".", "/"): x.float() for k, x in weights.items()}
        )

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the class token and the patches: [images, tokens, width]."""
        x = self._embed(pixels)
        for layer in (f"encoder/layer/{n}/" for n in range(self._layers)):
            normed = self._norm(f"{layer}norm1", x)
            projected = (
                self._linear(f"{layer}attention/attention/{name}", normed)
                for name in ("query", "key", "value")
            )
            q, k, v = (own.unflatten(2, (self._heads, -1)).transpose(1, 2) for own in projected)
            heads = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
            attended = self._linear(f"{layer}attention/output/dense", heads)
            x = x + attended * self.weights[f"{layer}layer_scale1/lambda1"]
            hidden = F.gelu(self._linear(f"{layer}mlp/fc1", self._norm(f"{layer}norm2", x)))
            fed = self._linear(f"{layer}mlp/fc2", hidden)
            x = x + fed * self.weights[f"{layer}layer_scale2/lambda1"]
        return self._norm("layernorm", x)

    def _embed(self, pixels: Tensor) -> Tensor:
        kernel, bias = self._of("embeddings/patch_embeddings/projection")
        patches = F.conv2d(pixels, kernel, bias, stride=kernel.shape[2:])
        positions = self.weights["embeddings/position_embeddings"]
        grid = (
            positions[:, 1:].unflatten(1, (math.isqrt(positions.shape[1]), -1)).permute(0, 3, 1, 2)
        )
        grid = F.interpolate(grid, size=patches.shape[2:], mode="bicubic")
        first = self.weights["embeddings/cls_token"] + positions[:, :1]
        return torch.cat([first.expand(pixels.shape[0], -1, -1), (patches + grid).flatten(2).mT], 1)

    def _of(self, layer: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{layer}/weight"], self.weights[f"{layer}/bias"]

    def _linear(self, layer: str, x: Tensor) -> Tensor:
        return F.linear(x, *self._of(layer))

    def _norm(self, layer: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self._of(layer), self._epsilon)
