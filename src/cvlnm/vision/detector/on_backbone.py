"""A detector on a frozen backbone's last map, as one level of ViTDet (Li et al., 2022)."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from detectron2.structures import Boxes, ImageList
from torch import Tensor, nn

from cvlnm.runtime.feeding import send
from cvlnm.settings.vision import DetectorSettings
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.pooling import align_regions
from cvlnm.vision.detector.resnet import STRIDE

POOLING = 4
"""The side of a region in the trunk's maps. The backbone's own are pooled to one cell."""
FLOOR = 0.1
"""No deviation counts as less than this share of the mean one, lest a rare feature swamp others."""


class BackboneDetector(Detector):
    """It takes the rows that a grid stores: the map's cells, and then any class token."""

    mean: Tensor
    """The means of the cells and of the class token: [2, the backbone's width]."""
    deviation: Tensor

    def __init__(
        self,
        settings: DetectorSettings,
        objects: list[str],
        attributes: list[str],
        backbone_width: int,
    ) -> None:
        width, channels = settings.head_width, settings.head_width // 2
        trunk = nn.Sequential(
            nn.Conv2d(backbone_width, channels, 1, bias=False),
            nn.GroupNorm(1, channels),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.GroupNorm(1, channels),
        )
        head = nn.Sequential(
            nn.Linear(channels * POOLING**2 + backbone_width, width),
            nn.LayerNorm(width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
        )
        super().__init__(settings, objects, attributes, trunk, head)
        self.register_buffer("mean", torch.zeros(2, backbone_width))
        self.register_buffer("deviation", torch.ones(2, backbone_width))

    def measure(self, photos: Iterable[np.ndarray]) -> None:
        """Measure each feature's scale, since some backbones add large constants to theirs."""
        rows = torch.from_numpy(np.stack(list(photos))).float()
        for kind, own in enumerate(rows.tensor_split([math.isqrt(rows.shape[1]) ** 2], 1)):
            if own.numel():
                deviation, self.mean[kind] = torch.std_mean(own, (0, 1), correction=0)
                deviation = deviation.clamp(min=FLOOR * deviation.mean())
                self.deviation[kind] = deviation.where(deviation > 0, 1)

    def trunk_maps(self, pixels: Sequence[Tensor]) -> tuple[ImageList, Tensor]:
        cells, _ = self._standardised(pixels)
        size = STRIDE * cells.shape[-1]
        images = ImageList(cells, [(size, size)] * len(cells))
        return images, torch.cat([self.trunk(cells), cells], 1)

    def head_features(self, head: Any, maps: Tensor, boxes: list[Boxes], whole: bool) -> Tensor:
        own, cells = maps.tensor_split([self.width // 2], 1)
        pooled = align_regions(own, boxes, POOLING), align_regions(cells, boxes, 1)
        return head(torch.cat([x.flatten(1) for x in pooled], 1))

    def backbone_features(self, pixels: Tensor, boxes: Tensor, whole: bool) -> Tensor:
        """Pool one photo's map in its boxes. With `whole`, the first gets any class token."""
        cells, tokens = self._standardised([pixels])
        pooled = align_regions(cells, [Boxes(send(boxes, self.device))], 1).flatten(1)
        return torch.cat([tokens[0], pooled[len(tokens[0]) :]]) if whole else pooled

    def description(self) -> dict[str, Any]:
        return super().description() | {"format": 2, "backbone_width": self.mean.shape[1]}

    def _standardised(self, pixels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the maps [photos, width, side, side] and the tokens [photos, 0 or 1, width]."""
        rows = send(torch.stack([*pixels]), self.device).float()
        side = math.isqrt(rows.shape[1])
        kinds = zip(rows.tensor_split([side**2], 1), self.mean, self.deviation, strict=True)
        cells, tokens = ((own - mean) / deviation for own, mean, deviation in kinds)
        return cells.mT.unflatten(2, (side, side)), tokens


def scale_map(rows: np.ndarray, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Return a grid's rows as the detector's input, and the factors [4] for the photo's boxes."""
    return torch.from_numpy(rows), STRIDE * math.isqrt(len(rows)) / torch.tensor([*size, *size])
