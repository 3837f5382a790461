"""ROIAlign as two matrix products, one for each axis.

It equals detectron2's `ROIAlignV2`, which on a CPU takes one thread and one channel at a time.
"""

from collections.abc import Sequence

import torch
from detectron2.structures import Boxes
from torch import Tensor

from cvlnm.vision.detector.resnet import STRIDE

BOXES_AT_ONCE = 16
"""The first product's result is large, and should stay in the cache for the second."""


def align_regions(maps: Tensor, boxes: Sequence[Boxes], side: int) -> Tensor:
    """[images, channels, height, width] to [all boxes, channels, side, side], channels last."""
    _, channels, height, width = maps.shape
    pooled = []
    for cells, of_image in zip(maps.permute(0, 2, 3, 1), boxes, strict=True):
        left, top, right, bottom = (of_image.tensor / STRIDE - 0.5).T
        down = shares(top, bottom, side, height).to(maps.dtype).split(BOXES_AT_ONCE)
        across = shares(left, right, side, width).to(maps.dtype).split(BOXES_AT_ONCE)
        for of_rows, of_columns in zip(down, across, strict=True):
            strips = (of_rows @ cells.flatten(1)).unflatten(2, (width, channels))
            pooled.append(of_columns[:, None] @ strips)
    return torch.cat(pooled).permute(0, 3, 1, 2)


def shares(start: Tensor, end: Tensor, bins: int, cells: int) -> Tensor:
    """Along one axis, each cell's share in each bin: [boxes, bins, cells]."""

    def up_to(count: int) -> Tensor:
        return torch.arange(count, device=start.device)

    size = ((end - start) / bins)[:, None, None]
    samples = size.ceil()  # Of a bin, evenly spaced.
    sample = up_to(int(samples.max()) if len(samples) else 0)
    at = start[:, None, None] + size * (up_to(bins)[:, None] + (sample + 0.5) / samples.clamp(1))
    weight = ((sample < samples) & (at >= -1) & (at <= cells)) / samples.clamp(1)
    nearness = (1 - (at.clamp(0, cells - 1)[..., None] - up_to(cells)).abs()).relu()
    return (weight[..., None] * nearness).sum(2)
