"""A trained ResNet detector, rewritten so that each convolution passes over its maps only once."""

from functools import lru_cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights

from cvlnm.runtime.hardware import Hardware
from cvlnm.runtime.kernels import uses_onednn
from cvlnm.vision.detector.on_resnet import ResNetDetector
from cvlnm.vision.detector.resnet import Stages


def fuse(detector: ResNetDetector, hardware: Hardware) -> ResNetDetector:
    """Fuse the detector's convolutions in place. It can then be neither trained nor saved."""
    detector.place(hardware).eval().requires_grad_(False)
    dtype = hardware.dtype
    (conv, norm, _, pool), *layers = detector.trunk
    stem = FusedConv(conv, norm, dtype), pool
    detector.trunk = Stages(*stem, *(FusedBlock(x, dtype) for layer in layers for x in layer))
    average = nn.AdaptiveAvgPool2d(1)  # So less is cast to fp32.
    detector.object_head, detector.attribute_head = (
        Stages(*(FusedBlock(x, dtype) for x in head), average)
        for head in (detector.object_head, detector.attribute_head)
    )
    rpn = detector.rpn.rpn_head
    rpn.conv = Stages(FusedConv(rpn.conv, None, dtype))
    return detector.place(hardware)


class FusedBlock(nn.Module):
    """The fused form of timm's basic block or bottleneck."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        parts = dict(block.named_children())
        *first, self.last = (
            FusedConv(parts[f"conv{n}"], parts[f"bn{n}"], dtype)
            for n in "123"
            if f"conv{n}" in parts
        )
        self.first, self.shortcut = nn.Sequential(*first), nn.Sequential()
        if block.downsample:
            conv, norm = block.downsample
            self.shortcut.append(FusedConv(conv, norm, dtype, relu=False))

    def forward(self, maps: Tensor) -> Tensor:
        return self.last(self.first(maps), added=self.shortcut(maps))


class FusedConv(nn.Module):
    """Computes a convolution, its batch norm, a shortcut's sum and a ReLU in one pass."""

    def __init__(self, conv: Any, norm: Any, dtype: torch.dtype, relu: bool = True) -> None:
        super().__init__()
        weight, bias = conv.weight, conv.bias
        if norm:
            statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
            weight, bias = fuse_conv_bn_weights(weight, bias, *statistics)
        self.weight, self.bias, self.relu = weight.to(dtype), bias.to(dtype), relu
        self.padding, self.stride = conv.padding, conv.stride
        self.geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        # oneDNN's layout depends on the maps' shape. A head sees chunks, the rest, whole photos.
        lay_out = partial(torch.ops.mkldnn._reorder_convolution_weight, self.weight, *self.geometry)
        self._weight_for = lru_cache(3)(lay_out)

    def forward(self, maps: Tensor, added: Tensor | None = None) -> Tensor:
        maps = maps.to(self.weight.dtype)
        # A single cell has no layout that oneDNN can tell, and its fused sum then fails.
        if not uses_onednn(maps) or maps.shape[2:] == (1, 1):
            maps = F.conv2d(maps, self.weight, self.bias, self.stride, self.padding)
            maps = maps if added is None else maps.add_(added)
            return maps.relu_() if self.relu else maps
        convolve = torch.ops.mkldnn._convolution_pointwise
        operands = self._weight_for(maps.shape), self.bias, *self.geometry
        if added is None:
            return convolve(maps, *operands, "relu" if self.relu else "none", [], "")
        return convolve(maps, added, *operands, "add", None, "relu", [], "")
