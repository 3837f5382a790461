"""Chooses a photo's regions and computes both sets of features for them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from detectron2.structures import Boxes, Instances
from PIL import Image
from torch import Tensor

from cvlnm.runtime.feeding import read_ahead
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.stored import BACKBONE
from cvlnm.settings.vision import DetectorSettings, FeatureSettings
from cvlnm.vision.detector.fusion import fuse
from cvlnm.vision.detector.grouping import map_in_groups
from cvlnm.vision.detector.loading import load_detector
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.on_backbone import BackboneDetector, scale_map
from cvlnm.vision.detector.on_resnet import ResNetDetector
from cvlnm.vision.detector.suppression import choose_regions
from cvlnm.vision.grid import GridExtractor
from cvlnm.vision.store import FEATURE_SETS, Regions

PATIENCE_ON_A_GPU = 256
"""The photos that one lets pass while it waits for others of its size."""


class Scaled(NamedTuple):
    size: tuple[int, int]
    """The photo's size before it was scaled."""
    pixels: Tensor
    factors: Tensor


def load_region_extractor(
    folder: Path, settings: FeatureSettings, hardware: Hardware
) -> "ResNetRegions | BackboneRegions":
    if isinstance(detector := load_detector(folder), ResNetDetector):
        return ResNetRegions(detector, settings, hardware)
    assert isinstance(detector, BackboneDetector), "there are two kinds"
    return BackboneRegions(detector, folder / BACKBONE, settings, hardware)


class ResNetRegions:
    def __init__(
        self, detector: ResNetDetector, settings: FeatureSettings, hardware: Hardware
    ) -> None:
        self._detector, self._settings = fuse(detector, hardware), settings
        self._batch, self._workers = batch_size(self._detector.settings, hardware), hardware.workers
        self._patience = PATIENCE_ON_A_GPU if hardware.on_gpu else self._batch

    def __call__[K](self, photos: Iterable[tuple[K, Image.Image]]) -> Iterator[tuple[K, Regions]]:
        def scale(photo: tuple[K, Image.Image]) -> tuple[K, Scaled]:
            key, image = photo
            return key, Scaled(image.size, *self._detector.scale(image))

        def extract(batch: Sequence[tuple[K, Scaled]]) -> Iterable[tuple[K, Regions]]:
            keys, scaled = zip(*batch, strict=True)
            return zip(keys, regions_of(self._detector, scaled, self._settings), strict=True)

        scaled = read_ahead(scale, photos, self._workers)
        return map_in_groups(
            extract, scaled, lambda photo: photo[1].pixels.shape, self._batch, self._patience
        )


class BackboneRegions:
    """A region has the backbone's own features and then the head's, which knows only its labels."""

    def __init__(
        self,
        detector: BackboneDetector,
        backbone: Path,
        settings: FeatureSettings,
        hardware: Hardware,
    ) -> None:
        self._detector, self._settings = detector.place(hardware), settings
        self._batch = batch_size(detector.settings, hardware)
        self._grid = GridExtractor.load(backbone, hardware)

    def __call__[K](self, photos: Iterable[tuple[K, Image.Image]]) -> Iterator[tuple[K, Regions]]:
        return self.of_maps(self._grid(photos))

    def of_maps[K](self, maps: Iterable[tuple[K, Regions]]) -> Iterator[tuple[K, Regions]]:
        """Yield the regions of photos that the backbone has seen already."""
        for batch in batched(maps, self._batch):
            scaled = [Scaled(x.size, *scale_map(x.columns["object"], x.size)) for _, x in batch]
            found = regions_of(self._detector, scaled, self._settings)
            for (key, _), photo, regions in zip(batch, scaled, found, strict=True):
                yield key, self._with_backbone(photo, regions)

    @torch.inference_mode()
    def _with_backbone(self, photo: Scaled, regions: Regions) -> Regions:
        columns = regions.columns
        boxes = torch.from_numpy(columns["boxes"]) * photo.factors
        own = self._detector.backbone_features(photo.pixels, boxes, self._settings.whole_photo)
        sets = {x: np.hstack([own.half().cpu().numpy(), columns[x]]) for x in FEATURE_SETS}
        return regions._replace(columns=columns | sets)


def batch_size(settings: DetectorSettings, hardware: Hardware) -> int:
    """Photos whose proposals are enough to keep the device busy."""
    return max(1, (2400 if hardware.on_gpu else 256) // settings.proposals)


def extract_regions(
    detector: ResNetDetector, images: Sequence[Image.Image], settings: FeatureSettings
) -> list[Regions]:
    return regions_of(detector, [Scaled(x.size, *detector.scale(x)) for x in images], settings)


@torch.inference_mode()
def regions_of(
    detector: Detector, photos: Sequence[Scaled], settings: FeatureSettings
) -> list[Regions]:
    """They must have one scaled size: padding would make each depend on the others."""
    batch, maps = detector.trunk_maps([photo.pixels for photo in photos])
    whole = settings.whole_photo
    proposals = [boxes_of(image, whole) for image in detector.propose(batch, maps)]
    objects, offered = detector.object_features(maps, proposals, whole), list(map(len, proposals))
    scores = detector.object_output.cls_score(objects).softmax(1)[:, :-1]
    boxes = Boxes.cat(proposals).tensor
    kept, counts, confidence, labels = choose_regions(boxes, scores, offered, settings)

    chosen = list(map(Boxes, boxes[kept].split(counts)))
    attributes = detector.attribute_features(maps, chosen, whole)
    columns = {
        "object": objects[kept].half(),
        "attribute": attributes.half(),
        "boxes": boxes[kept],
        "labels": labels.int(),
        "scores": confidence,
    }
    if detector.attributes:
        best = detector.attribute_output(attributes).sigmoid().max(1)
        columns |= {"attribute_labels": best.indices.int(), "attribute_scores": best.values}
    of_photos = zip(*(column.cpu().split(counts) for column in columns.values()), strict=True)
    regions = []
    for photo, parts in zip(photos, of_photos, strict=True):
        own = {name: part.numpy() for name, part in zip(columns, parts, strict=True)}
        regions.append(Regions(photo.size, own | {"boxes": own["boxes"] / photo.factors.numpy()}))
    return regions


def boxes_of(proposals: Instances, whole_photo: bool = False) -> Boxes:
    """The whole photo also stands in where the RPN proposes nothing."""
    boxes, (height, width) = proposals.proposal_boxes, proposals.image_size
    if len(boxes) and not whole_photo:
        return boxes
    return Boxes.cat([Boxes(boxes.tensor.new_tensor([[0, 0, width, height]])), boxes])
