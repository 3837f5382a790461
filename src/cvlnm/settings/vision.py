"""Settings of the Visual Genome filter, the detector and its region features."""

import re
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from cvlnm.settings.section import Section, Share

WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
RESNET = re.compile(r"random|(timm/)?\w*resnet[a-z]*\d[\w.]*|(hf[-_]hub|local-dir):.*")
OF_A_RESNET = ("depth", "frozen_stages", "short_side", "long_side", "pooling", "resnet_rate")
"""The settings of the detector and its branches that a frozen backbone leaves without effect."""
WHOLE_MAP = 1024
"""A side that no map is averaged down to."""


class VisualGenomeSettings(Section):
    """The labels and photos that the detector learns from."""

    seen_over: NonNegativeInt = 2000
    """A label is kept if the training photos have it more often than this."""
    top_objects: NonNegativeInt = 0
    """If not 0, keep this many of the most frequent object labels instead."""
    top_attributes: NonNegativeInt = 0
    """If not 0, keep this many of the most frequent attribute labels instead."""
    held_out_share: float = Field(default=0.05, gt=0, lt=1)
    """The share of photos set aside for AP50 and attribute mAP."""
    held_out_limit: PositiveInt = 5000
    """The most photos set aside."""
    seed: NonNegativeInt = 0
    """Seed of that choice."""
    skip_damaged: bool = False
    """Leave out missing and damaged photos instead of stopping."""


class DetectorSettings(Section):
    """The Faster R-CNN: an RPN and two heads, on a ResNet or on a frozen backbone."""

    depth: int = 101
    """Layers of the ResNet: 10, 18, 34, 50, 101 or 152."""
    # oneDNN corrupts memory in the backward pass of strided convolutions with under 8 channels.
    width: int = Field(default=64, ge=8)
    """Base channels, at least 8. ImageNet weights need 64. A backbone's heads have 8 times it."""
    weights: str = Field(default="resnet101.a1_in1k", min_length=1)
    """A ResNet (a timm name, a file in `data_dir` or `random`), or else as `grid.backbone`."""
    frozen_stages: int = Field(default=2, ge=0, le=4)
    """Stages that keep their initial weights: 1 is the stem, 4 the whole trunk."""
    short_side: PositiveInt = 600
    """Photos are scaled to this short side, in pixels."""
    long_side: PositiveInt = 1000
    """The limit of the scaled long side."""
    anchors: tuple[PositiveInt, ...] = Field(default=(64, 128, 256, 512), min_length=1)
    """Anchor sizes in pixels, each in three aspect ratios. A backbone's cell counts as 16."""
    pooling: int = Field(default=14, ge=2)
    """The side of a region's pooled map."""
    rois: PositiveInt = 64
    """Regions of each photo that train the heads."""
    proposals: PositiveInt = 300
    """Regions of each photo that are classified after training."""

    @property
    def has_backbone(self) -> bool:
        """Whether `weights` names a backbone that stays frozen, and no ResNet to train."""
        return not (self.weights.endswith(WEIGHT_SUFFIXES) or RESNET.fullmatch(self.weights))

    @property
    def head_width(self) -> int:
        """ResNets of 50 layers or more have bottleneck blocks, which are four times wider."""
        return 8 * self.width * (4 if self.depth >= 50 and not self.has_backbone else 1)

    @model_validator(mode="after")
    def _is_a_resnet(self) -> Self:
        if self.depth not in (10, 18, 34, 50, 101, 152):
            raise ValueError("depth must be 10, 18, 34, 50, 101 or 152")
        if self.weights == "random" and self.frozen_stages:
            raise ValueError("random weights must not be frozen: set frozen_stages to 0")
        return self


class BranchSettings(Section):
    """Training of the trunk, the RPN and the object head."""

    iterations: PositiveInt = 180_000
    """Optimiser steps."""
    decay_at: PositiveInt = 140_000
    """The iteration at which the rate falls to a tenth."""
    warm_up: NonNegativeInt = 1000
    """Iterations over which the rate rises linearly."""
    batch_images: PositiveInt = 8
    """Photos in an iteration."""
    optimiser: Literal["sgd", "adamw"] = "adamw"
    """SGD has momentum 0.9. Unless given, its rate is 0.001 and its weight decay 0.0005."""
    learning_rate: PositiveFloat = 1e-4
    """The initial rate. AdamW diverges at the rates that suit SGD."""
    resnet_rate: PositiveFloat = 1.0
    """A factor on the rate of the ResNet's own layers."""
    weight_decay: NonNegativeFloat = 0.05
    """The optimiser's weight decay."""
    seed: NonNegativeInt = 0
    """Seed of all that is random in this training."""

    @model_validator(mode="before")
    @classmethod
    def _sgd_has_its_own_defaults(cls, values: Any) -> Any:
        """With AdamW's defaults, SGD would learn next to nothing."""
        match values:
            case {"optimiser": "sgd"}:
                return {"learning_rate": 1e-3, "weight_decay": 5e-4} | values
        return values


class AttributeBranchSettings(BranchSettings):
    """Training of the attribute head, with the rest frozen."""

    iterations: PositiveInt = 45_000
    """Optimiser steps."""
    decay_at: PositiveInt = 35_000
    """The iteration at which the rate falls to a tenth."""
    warm_up: NonNegativeInt = 0
    """Iterations over which the rate rises linearly."""


class GridSettings(Section):
    """Features from the cells of a frozen backbone's last map, in place of a detector's regions."""

    backbone: str = ""
    """A timm or Hugging Face name, or a folder in `data_dir`. Empty means the detector."""
    pretrained: bool = True
    """Otherwise the weights are random, and none are downloaded."""
    image_size: PositiveInt | None = None
    """Photos are squashed to a square of this side. Empty means the backbone's own."""
    side: PositiveInt = 8
    """A larger map is averaged down to this many cells a side."""
    class_token: bool = False
    """A transformer's class token, or SigLIP's pooled vector, is a region of the whole photo."""
    connector: bool = False
    """The backbone is a pretrained captioner, and each vector that its tower gives is a region."""

    def for_detector(self, detector: DetectorSettings) -> Self:
        """Return the grid that a detector on a backbone reads: that backbone's whole map."""
        own = {
            "backbone": detector.weights,
            "side": WHOLE_MAP,
            "class_token": False,
            "connector": False,
        }
        return self.model_copy(update=own)

    @model_validator(mode="after")
    def _connector_takes_the_tower_as_it_is(self) -> Self:
        if self.connector and self.model_dump(exclude_defaults=True).keys() - {
            "backbone",
            "connector",
        }:
            raise ValueError("connector takes the tower as it is. Give only backbone beside it")
        return self


class FeatureSettings(Section):
    """Which of the detector's regions are stored, and how any features are."""

    nms: Share = 0.3
    """Within a class, a box is suppressed by a better one that overlaps it by more than this."""
    confidence: Share = 0.2
    """A region is kept if its best surviving score reaches this."""
    min_regions: PositiveInt = 10
    """The fewest regions of a photo, where it has that many proposals."""
    max_regions: PositiveInt = 100
    """The most regions of a photo."""
    whole_photo: bool = False
    """The first of those regions is the whole photo, which shows the scene."""
    shards: PositiveInt = 32
    """Files of the store. Each is a job."""
    skip_damaged: bool = False
    """Leave missing and damaged photos out of training and scoring instead of stopping."""
    imported_as: str = ""
    """A name for the extractor of `data.features`. A model accepts other files of that name."""

    @property
    def regions(self) -> dict[str, float]:
        """They identify a detector's features, and the first release had no `whole_photo`."""
        names = {"nms", "confidence", "min_regions", "max_regions"}
        return self.model_dump(include=(names | {"whole_photo"}) if self.whole_photo else names)

    @model_validator(mode="after")
    def _limits_are_ordered(self) -> Self:
        if self.min_regions > self.max_regions:
            raise ValueError("min_regions must not exceed max_regions")
        return self
