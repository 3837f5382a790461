"""Annotated photos as the detector's inputs."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor

from cvlnm.data.boxes import BoxedImage
from cvlnm.data.images import read_image
from cvlnm.vision.detector.network import Detector

type Example = tuple[Tensor, Instances]


def load_example(
    detector: Detector, folder: Path, image: BoxedImage, flip: bool = False
) -> Example:
    """Return a photo's scaled pixels and true boxes, on the host so that a worker can do it."""
    pixels, factors = detector.scale(read_image(folder / image.file), flip)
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
