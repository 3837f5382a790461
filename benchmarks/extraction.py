"""Region features of photos of COCO's usual size, with the papers' detector."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes
from PIL import Image
from torch import Tensor, nn

from benchmarks.photos import ATTRIBUTES, OBJECTS
from benchmarks.standard import REGIONS, Work
from benchmarks.timing import Rounds
from cvlnm.settings.vision import DetectorSettings, FeatureSettings
from cvlnm.vision.detector.fusion import fuse
from cvlnm.vision.detector.on_resnet import ResNetDetector
from cvlnm.vision.detector.regions import batch_size, extract_regions
from cvlnm.vision.detector.resnet import STRIDE
from cvlnm.vision.detector.suppression import choose_regions

DETECTOR, FEATURES = DetectorSettings(), FeatureSettings(min_regions=REGIONS, max_regions=REGIONS)


def extraction(work: Work) -> Rounds:
    fused = fuse(detector(), work.hardware)
    return rounds(work, partial(extract_regions, fused, settings=FEATURES))


def plain_extraction(work: Work) -> Rounds:
    plain = detector().to(work.hardware.device)
    return rounds(work, lambda images: [plain_regions(plain, image, FEATURES) for image in images])


@torch.inference_mode()
def plain_regions(
    detector: ResNetDetector, image: Image.Image, settings: FeatureSettings
) -> tuple[Tensor, Tensor]:
    """Return both sets of features, by timm's layers and detectron2's pooler as they come."""
    pooler = ROIPooler(detector.settings.pooling, [1 / STRIDE], 0, "ROIAlignV2")
    batch = detector.pad([detector.scale(image)[0]])
    maps = nn.Sequential(*detector.trunk)(batch.tensor)

    def features(head: nn.Sequential, boxes: Boxes) -> Tensor:
        return nn.Sequential(*head)(pooler([maps], [boxes])).mean((2, 3))

    boxes = detector.propose(batch, maps)[0].proposal_boxes
    objects = features(detector.object_head, boxes)
    scores = detector.object_output.cls_score(objects).softmax(1)[:, :-1]
    kept, *_ = choose_regions(boxes.tensor, scores, [len(boxes)], settings)
    return objects[kept].cpu(), features(detector.attribute_head, boxes[kept]).cpu()


def detector() -> ResNetDetector:
    torch.manual_seed(0)
    return ResNetDetector(DETECTOR, ["object"] * OBJECTS, ["attribute"] * ATTRIBUTES).eval()


def rounds(work: Work, extract: Callable[[list[Image.Image]], Any]) -> Rounds:
    def prepare(number: int) -> Callable[[], Any]:
        count = batch_size(DETECTOR, work.hardware)
        noise = np.random.default_rng(number).integers(256, size=(count, 480, 640, 3), dtype="u1")
        return partial(extract, [Image.fromarray(pixels) for pixels in noise])

    return prepare
