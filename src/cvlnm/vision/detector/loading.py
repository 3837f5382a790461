"""Opens a stored detector of either kind."""

from pathlib import Path

from pydantic import BaseModel, PositiveInt

from cvlnm.files.folders import naming_file_in_errors
from cvlnm.files.records import read_description
from cvlnm.files.weights import load_weights
from cvlnm.settings.stored import DETECTOR
from cvlnm.settings.vision import DetectorSettings
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.on_backbone import BackboneDetector
from cvlnm.vision.detector.on_resnet import ResNetDetector

FORMAT = 2
"""It added `backbone_width`. A ResNet's file is still written as format 1, since keys hash it."""


class Description(BaseModel):
    settings: DetectorSettings
    objects: list[str]
    attributes: list[str]
    backbone_width: PositiveInt | None = None


def load_detector(folder: Path) -> Detector:
    stored = read_description(file := folder / DETECTOR, Description, FORMAT)
    given, width = (stored.settings, stored.objects, stored.attributes), stored.backbone_width
    # It gets no initial weights, so `settings.weights` is never opened.
    with naming_file_in_errors(file):
        detector = BackboneDetector(*given, width) if width else ResNetDetector(*given)
    load_weights(detector, folder, file.name)
    return detector.eval()
