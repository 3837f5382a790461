"""The CNN of the CVLNM paper's Figure 3(b): one trunk and RPN, an object and an attribute head."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.proposal_generator.rpn import RPN, StandardRPNHead
from detectron2.modeling.roi_heads import FastRCNNOutputLayers, ROIHeads
from detectron2.structures import Boxes, ImageList, Instances
from PIL import Image, ImageOps
from pydantic import BaseModel
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.files.folders import naming_file_in_errors
from cvlnm.files.records import read_description
from cvlnm.files.text import write_json
from cvlnm.files.weights import load_weights, save_weights
from cvlnm.runtime.feeding import send
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.vision import DetectorSettings
from cvlnm.vision.detector.pooling import align_regions
from cvlnm.vision.detector.resnet import STRIDE, Stages, build_resnet

FORMAT = 1
ASPECT_RATIOS = (0.5, 1.0, 2.0)
CELLS_IN_THE_CACHE = 4_000_000
IMAGENET_POOLING = 14
"""The side of `res4` at which the ResNet learnt whole photos. A smaller one tells less of them."""


class Description(BaseModel):
    settings: DetectorSettings
    objects: list[str]
    attributes: list[str]


class Detector(nn.Module):
    def __init__(
        self,
        settings: DetectorSettings,
        objects: list[str],
        attributes: list[str],
        weights: Path | str | None = None,
    ) -> None:
        super().__init__()
        self.settings, self.objects, self.attributes = settings, objects, attributes
        self.width = settings.feature_width
        self.trunk, self.object_head = build_resnet(settings, weights)
        self.attribute_head = deepcopy(self.object_head)
        self.rpn = build_rpn(settings, channels=self.width // 2)
        self.sampler = ROIHeads(
            num_classes=len(objects),
            batch_size_per_image=settings.rois,
            positive_fraction=0.5,
            proposal_matcher=Matcher([0.5], [0, 1]),
        )
        self.object_output = FastRCNNOutputLayers(
            ShapeSpec(channels=self.width),
            box2box_transform=Box2BoxTransform((10.0, 10.0, 5.0, 5.0)),
            num_classes=len(objects),
            cls_agnostic_bbox_reg=True,
            test_score_thresh=0.01,
        )
        self.attribute_output = nn.Linear(self.width, max(1, len(attributes)))
        nn.init.constant_(self.attribute_output.bias, -4.0)  # Nearly every attribute is absent.

    def place(self, hardware: Hardware) -> "Detector":
        for stages in (self.trunk, self.object_head, self.attribute_head):
            stages.precision = hardware.dtype
        return self.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.attribute_output.weight.device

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
        """Return the padded batch and its `res4` maps."""
        images = self.pad(pixels)
        return images, self.trunk(images.tensor)

    def on_device(self, truth: Instances) -> Instances:
        return Instances(
            truth.image_size,
            gt_boxes=Boxes(send(truth.gt_boxes.tensor, self.device)),
            gt_classes=send(truth.gt_classes, self.device),
            gt_attributes=send(truth.gt_attributes, self.device),
        )

    def propose(self, images: ImageList, maps: Tensor) -> list[Instances]:
        return self.rpn(images, {"res4": maps})[0]

    def object_features(self, maps: Tensor, boxes: list[Boxes], whole: bool = False) -> Tensor:
        """Return R_O: [all boxes, width]. With `whole`, each photo's first box is all of it."""
        return self._features(self.object_head, maps, boxes, whole)

    def attribute_features(self, maps: Tensor, boxes: list[Boxes], whole: bool = False) -> Tensor:
        """Return R_A: [all boxes, width]. With `whole`, each photo's first box is all of it."""
        return self._features(self.attribute_head, maps, boxes, whole)

    def _features(self, head: Stages, maps: Tensor, boxes: list[Boxes], whole: bool) -> Tensor:
        if not whole:
            return head_features(head, maps, boxes, self.settings.pooling)
        photos = head_features(head, maps, [own[:1] for own in boxes], IMAGENET_POOLING)
        if not any(counts := [len(own) - 1 for own in boxes]):
            return photos
        parts = head_features(head, maps, [own[1:] for own in boxes], self.settings.pooling)
        return torch.cat([*chain(*zip(photos.split(1), parts.split(counts), strict=True))])

    def object_losses(self, pixels: Sequence[Tensor], truth: list[Instances]) -> dict[str, Tensor]:
        """Return the loss of equation 1, with Faster R-CNN's losses for proposals and boxes."""
        images, maps = self.trunk_maps(pixels)
        truth = list(map(self.on_device, truth))
        proposals, rpn_losses = self.rpn(images, {"res4": maps}, truth)
        sampled = self.sampler.label_and_sample_proposals(proposals, truth)
        features = self.object_features(maps, [image.proposal_boxes for image in sampled])
        return rpn_losses | self.object_output.losses(self.object_output(features), sampled)

    def attribute_logits(self, pixels: Sequence[Tensor], truth: list[Instances]) -> Tensor:
        with torch.no_grad():
            _, maps = self.trunk_maps(pixels)
        return self.attribute_output(self.attribute_features(maps, [t.gt_boxes for t in truth]))

    def attribute_losses(
        self, pixels: Sequence[Tensor], truth: list[Instances]
    ) -> dict[str, Tensor]:
        """Return equation 3's loss, with the term for absent attributes that the paper omits."""
        truth = [image[image.gt_attributes.any(1)] for image in truth]
        truth = [image[torch.randperm(len(image))[: self.settings.rois]] for image in truth]
        truth = list(map(self.on_device, truth))  # Only now, since a GPU would wait to choose.
        targets = torch.cat([image.gt_attributes for image in truth]).float()
        logits = self.attribute_logits(pixels, truth)
        total = F.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        return {"loss_attributes": total / len(targets)}

    def save(self, folder: Path) -> None:
        description = {
            "format": FORMAT,
            "settings": self.settings.model_dump(mode="json"),
            "objects": self.objects,
            "attributes": self.attributes,
        }
        write_json(folder / "detector.json", description)
        save_weights(self, folder)

    @classmethod
    def load(cls, folder: Path) -> "Detector":
        stored = read_description(file := folder / "detector.json", Description, FORMAT)
        # It gets no initial weights, so `settings.weights` is never opened.
        with naming_file_in_errors(file):
            detector = cls(stored.settings, stored.objects, stored.attributes)
        load_weights(detector, folder, file.name)
        return detector.eval()


def head_features(head: Stages, maps: Tensor, boxes: list[Boxes], side: int) -> Tensor:
    pooled = align_regions(maps.to(head.precision), boxes, side)
    at_once = len(pooled) if maps.is_cuda else CELLS_IN_THE_CACHE // pooled.shape[1:].numel()
    return torch.cat([head(some).mean((2, 3)) for some in pooled.split(max(at_once, 1))])


def build_rpn(settings: DetectorSettings, channels: int) -> RPN:
    proposals = settings.proposals
    return RPN(
        in_features=["res4"],
        head=StandardRPNHead(
            in_channels=channels,
            num_anchors=len(settings.anchors) * len(ASPECT_RATIOS),
            conv_dims=[min(channels, 512)],
        ),
        anchor_generator=DefaultAnchorGenerator(
            sizes=[settings.anchors], aspect_ratios=[ASPECT_RATIOS], strides=[STRIDE], offset=0.5
        ),
        anchor_matcher=Matcher([0.3, 0.7], [0, -1, 1], allow_low_quality_matches=True),
        box2box_transform=Box2BoxTransform((1.0, 1.0, 1.0, 1.0)),
        batch_size_per_image=min(256, 4 * settings.rois),
        positive_fraction=0.5,
        # (training, test), in about the proportions that Faster R-CNN has at 300 proposals.
        pre_nms_topk=(40 * proposals, 20 * proposals),
        post_nms_topk=(7 * proposals, proposals),
    )
