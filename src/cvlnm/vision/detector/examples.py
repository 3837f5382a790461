"""Annotated photos as the detector's inputs."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor

from cvlnm.data.boxes import BoxedImage
from cvlnm.data.images import read_image
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.on_backbone import scale_map
from cvlnm.vision.detector.on_resnet import ResNetDetector
from cvlnm.vision.detector.resnet import STRIDE
from cvlnm.vision.store import FeatureStore

type Example = tuple[Tensor, Instances]
type Photos = Path | FeatureStore
"""The photos' folder or, for a detector on a backbone, their maps by their files' names."""


def load_example(
    detector: Detector, photos: Photos, image: BoxedImage, flip: bool = False
) -> Example:
    """Return a photo's scaled pixels and true boxes, on the host so that a worker can do it."""
    if isinstance(photos, FeatureStore):
        pixels, factors = scale_map(photos.read(image.file, "object"), photos.size(image.file))
        height = width = STRIDE * math.isqrt(len(pixels))
        flip = False  # A mirrored map is not the map of the mirrored photo.
    else:
        assert isinstance(detector, ResNetDetector), "only a ResNet reads the photo itself"
        pixels, factors = detector.scale(read_image(photos / image.file), flip)
        _, height, width = pixels.shape
    boxes = torch.tensor(image.boxes) * factors
    if flip:
        boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
    attributes = np.zeros((len(boxes), len(detector.attributes)), bool)
    for row, present in zip(attributes, image.attributes, strict=True):
        row[present] = True
    truth = Instances(
        (height, width),
        gt_boxes=Boxes(boxes),
        gt_classes=torch.tensor(image.objects),
        gt_attributes=torch.from_numpy(attributes),
    )
    return pixels, truth


def available(images: Sequence[BoxedImage], photos: Photos) -> list[BoxedImage]:
    """Return the images that can be read. A preflight has the maps of only some."""
    return [x for x in images if isinstance(photos, Path) or x.file in photos]


def shuffled_forever(
    images: Sequence[BoxedImage], seed: int, start: int
) -> Iterator[tuple[BoxedImage, bool]]:
    """Yield photos and whether to flip them. The seed alone fixes the order, so it can resume."""
    epoch, position = divmod(start, len(images))
    while True:
        random = np.random.default_rng([seed, epoch])
        order, flips = random.permutation(len(images)), random.random(len(images)) < 0.5
        for index in order[position:]:
            yield images[index], bool(flips[index])
        epoch, position = epoch + 1, 0
