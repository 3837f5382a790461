"""Chooses a photo's regions and computes both sets of features for them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from detectron2.structures import Boxes, Instances
from PIL import Image
from torch import Tensor

from cvlnm.runtime.feeding import read_ahead
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.vision import DetectorSettings, FeatureSettings
from cvlnm.vision.detector.fusion import fuse
from cvlnm.vision.detector.grouping import map_in_groups
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.suppression import choose_regions
from cvlnm.vision.store import Regions

PATIENCE_ON_A_GPU = 256
"""The photos that one lets pass while it waits for others of its size."""


class Scaled(NamedTuple):
    size: tuple[int, int]
    """The photo's size before it was scaled."""
    pixels: Tensor
    factors: Tensor


class RegionExtractor:
    def __init__(self, folder: Path, settings: FeatureSettings, hardware: Hardware) -> None:
        self._detector, self._settings = fuse(Detector.load(folder), hardware), settings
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


def batch_size(settings: DetectorSettings, hardware: Hardware) -> int:
    """Photos whose proposals are enough to keep the device busy."""
    return max(1, (2400 if hardware.on_gpu else 256) // settings.proposals)


def extract_regions(
    detector: Detector, images: Sequence[Image.Image], settings: FeatureSettings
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
