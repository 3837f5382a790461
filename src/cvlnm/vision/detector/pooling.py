"""ROIAlign as two matrix products, one for each axis.

It equals detectron2's `ROIAlignV2`, which on a CPU takes one thread and one channel at a time.
"""

from collections.abc import Sequence

import torch
from detectron2.structures import Boxes
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from cvlnm.vision.detector.resnet import STRIDE

BOXES_AT_ONCE = 16
"""The first product's result is large, and should stay in the cache for the second, on a CPU."""
VALUES_AT_ONCE = 2**29
"""On a GPU, the first product's result has about this many values at most, or 1 GB in bf16."""


def align_regions(maps: Tensor, boxes: Sequence[Boxes], side: int) -> Tensor:
    """Pool [images, channels, height, width] to [boxes, channels, side, side], channels last."""
    align = align_at_once if maps.is_cuda else align_in_chunks
    pooled = align(maps.permute(0, 2, 3, 1), [own.tensor for own in boxes], side)
    return torch.cat(pooled).permute(0, 3, 1, 2)


def align_at_once(maps: Tensor, boxes: list[Tensor], side: int) -> list[Tensor]:
    """Pool as many images at once as fit, with their boxes padded to one number."""
    *_, width, channels = maps.shape
    padded = pad_sequence(boxes, batch_first=True)
    down, across = (
        x.unflatten(0, padded.shape[:2]) for x in axis_weights(padded.flatten(0, 1), side, maps)
    )
    fitting = max(1, VALUES_AT_ONCE // max(1, padded.shape[1] * side * width * channels))
    pooled: list[Tensor] = []
    for cells, of_rows, of_columns in zip(
        *(x.split(fitting) for x in (maps, down, across)), strict=True
    ):
        strips = of_rows.flatten(1, 2) @ cells.flatten(2)
        pooled += of_columns[:, :, None] @ strips.view(*of_rows.shape[:3], width, channels)
    return [of_image[: len(own)] for of_image, own in zip(pooled, boxes, strict=True)]


def align_in_chunks(maps: Tensor, boxes: list[Tensor], side: int) -> list[Tensor]:
    pooled = []
    for cells, own in zip(maps, boxes, strict=True):
        down, across = (x.split(BOXES_AT_ONCE) for x in axis_weights(own, side, maps))
        for of_rows, of_columns in zip(down, across, strict=True):
            strips = (of_rows @ cells.flatten(1)).unflatten(2, cells.shape[1:])
            pooled.append(of_columns[:, None] @ strips)
    return pooled


def axis_weights(boxes: Tensor, side: int, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Return both axes' `cell_weights` for boxes in `maps` [images, height, width, channels]."""
    left, top, right, bottom = (boxes / STRIDE - 0.5).T
    _, height, width, _ = maps.shape
    down, across = cell_weights(top, bottom, side, height), cell_weights(left, right, side, width)
    return down.to(maps.dtype), across.to(maps.dtype)


def cell_weights(start: Tensor, end: Tensor, bins: int, cells: int) -> Tensor:
    """Return each cell's share in each bin along one axis: [boxes, bins, cells]."""

    def up_to(count: int) -> Tensor:
        return torch.arange(count, device=start.device)

    size = ((end - start) / bins)[:, None, None]
    samples = size.ceil()  # Of a bin, evenly spaced.
    sample = up_to(int(samples.max()) if len(samples) else 0)
    at = start[:, None, None] + size * (up_to(bins)[:, None] + (sample + 0.5) / samples.clamp(1))
    weight = ((sample < samples) & (at >= -1) & (at <= cells)) / samples.clamp(1)
    nearness = (1 - (at.clamp(0, cells - 1)[..., None] - up_to(cells)).abs()).relu()
    return (weight[..., None] * nearness).sum(2)
