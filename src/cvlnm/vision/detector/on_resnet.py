"""The paper's detector, whose trunk and heads are a ResNet that trains with it."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import torch
from detectron2.structures import Boxes, ImageList
from PIL import Image, ImageOps
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor

from cvlnm.runtime.feeding import send
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.vision import DetectorSettings
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.pooling import align_regions
from cvlnm.vision.detector.resnet import Stages, build_resnet

CELLS_IN_THE_CACHE = 4_000_000
IMAGENET_POOLING = 14
"""The side of `res4` at which the ResNet learnt whole photos. A smaller one tells less of them."""


class ResNetDetector(Detector):
    def __init__(
        self,
        settings: DetectorSettings,
        objects: list[str],
        attributes: list[str],
        weights: Path | str | None = None,
    ) -> None:
        super().__init__(settings, objects, attributes, *build_resnet(settings, weights))

    def place(self, hardware: Hardware) -> Self:
        for stages in (self.trunk, self.object_head, self.attribute_head):
            stages.precision = hardware.dtype
        return super().place(hardware)

    def scale(self, image: Image.Image, flip: bool = False) -> tuple[Tensor, Tensor]:
        """Return the resized photo's bytes [3, height, width], and the factors [4] for boxes."""
        factor = min(
            self.settings.short_side / min(image.size), self.settings.long_side / max(image.size)
        )
        width, height = (max(1, round(side * factor)) for side in image.size)
        scaled = image.resize((width, height), Image.Resampling.BILINEAR)
        pixels = torch.from_numpy(np.array(ImageOps.mirror(scaled) if flip else scaled))
        factors = torch.tensor([width / image.width, height / image.height] * 2)
        return pixels.permute(2, 0, 1), factors

    def pad(self, pixels: Sequence[Tensor]) -> ImageList:
        """Normalise the photos' bytes on the device, and pad them into one batch."""
        statistics = torch.tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])
        mean, deviation = send(statistics, self.device)[..., None, None]
        photos = (send(own, self.device) / 255 for own in pixels)
        return ImageList.from_tensors([(photo - mean) / deviation for photo in photos])

    def trunk_maps(self, pixels: Sequence[Tensor]) -> tuple[ImageList, Tensor]:
        images = self.pad(pixels)
        return images, self.trunk(images.tensor)

    def head_features(self, head: Stages, maps: Tensor, boxes: list[Boxes], whole: bool) -> Tensor:
        if not whole:
            return through_res5(head, maps, boxes, self.settings.pooling)
        photos = through_res5(head, maps, [own[:1] for own in boxes], IMAGENET_POOLING)
        if not any(counts := [len(own) - 1 for own in boxes]):
            return photos
        parts = through_res5(head, maps, [own[1:] for own in boxes], self.settings.pooling)
        return torch.cat([*chain(*zip(photos.split(1), parts.split(counts), strict=True))])


def through_res5(head: Stages, maps: Tensor, boxes: list[Boxes], side: int) -> Tensor:
    pooled = align_regions(maps.to(head.precision), boxes, side)
    at_once = len(pooled) if maps.is_cuda else CELLS_IN_THE_CACHE // pooled.shape[1:].numel()
    return torch.cat([head(some).mean((2, 3)) for some in pooled.split(max(at_once, 1))])
