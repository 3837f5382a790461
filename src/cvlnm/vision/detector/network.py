"""The CNN of the CVLNM paper's Figure 3(b): one trunk and RPN, an object and an attribute head."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.proposal_generator.rpn import RPN, StandardRPNHead
from detectron2.modeling.roi_heads import FastRCNNOutputLayers, ROIHeads
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.files.text import write_json
from cvlnm.files.weights import save_weights
from cvlnm.runtime.feeding import send
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.stored import DETECTOR
from cvlnm.settings.vision import DetectorSettings
from cvlnm.vision.detector.resnet import STRIDE

ASPECT_RATIOS = (0.5, 1.0, 2.0)


class Detector(nn.Module, ABC):
    """Its inputs, called pixels, are a photo's bytes or the cells of a frozen backbone's map."""

    def __init__(
        self,
        settings: DetectorSettings,
        objects: list[str],
        attributes: list[str],
        trunk: nn.Module,
        head: nn.Module,
    ) -> None:
        super().__init__()
        self.settings, self.objects, self.attributes = settings, objects, attributes
        self.width = settings.head_width
        self.trunk: Any = trunk
        self.object_head: Any = head
        self.attribute_head: Any = deepcopy(head)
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

    @abstractmethod
    def trunk_maps(self, pixels: Sequence[Tensor]) -> tuple[ImageList, Tensor]:
        """Return the padded batch and its maps. The RPN reads their first `width / 2` channels."""

    @abstractmethod
    def head_features(self, head: Any, maps: Tensor, boxes: list[Boxes], whole: bool) -> Tensor:
        """Return one head's features: [all boxes, width]."""

    def place(self, hardware: Hardware) -> Self:
        return self.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.attribute_output.weight.device

    def on_device(self, truth: Instances) -> Instances:
        return Instances(
            truth.image_size,
            gt_boxes=Boxes(send(truth.gt_boxes.tensor, self.device)),
            gt_classes=send(truth.gt_classes, self.device),
            gt_attributes=send(truth.gt_attributes, self.device),
        )

    def propose(self, images: ImageList, maps: Tensor) -> list[Instances]:
        return self.rpn(images, self._for_rpn(maps))[0]

    def object_features(self, maps: Tensor, boxes: list[Boxes], whole: bool = False) -> Tensor:
        """Return R_O: [all boxes, width]. With `whole`, each photo's first box is all of it."""
        return self.head_features(self.object_head, maps, boxes, whole)

    def attribute_features(self, maps: Tensor, boxes: list[Boxes], whole: bool = False) -> Tensor:
        """Return R_A: [all boxes, width]. With `whole`, each photo's first box is all of it."""
        return self.head_features(self.attribute_head, maps, boxes, whole)

    def object_losses(self, pixels: Sequence[Tensor], truth: list[Instances]) -> dict[str, Tensor]:
        """Return the loss of equation 1, with Faster R-CNN's losses for proposals and boxes."""
        images, maps = self.trunk_maps(pixels)
        truth = list(map(self.on_device, truth))
        proposals, rpn_losses = self.rpn(images, self._for_rpn(maps), truth)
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

    def description(self) -> dict[str, Any]:
        return {
            "format": 1,
            "settings": self.settings.model_dump(mode="json"),
            "objects": self.objects,
            "attributes": self.attributes,
        }

    def save(self, folder: Path) -> None:
        write_json(folder / DETECTOR, self.description())
        save_weights(self, folder)

    def _for_rpn(self, maps: Tensor) -> dict[str, Tensor]:
        return {"res4": maps[:, : self.width // 2]}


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
