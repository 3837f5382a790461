"""timm's ResNet, cut into the detector's trunk and a `res5` head."""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.layers import freeze_batch_norm_2d
from timm.models import load_state_dict
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn

from cvlnm.errors import CvlnmError
from cvlnm.settings.vision import DetectorSettings

STRIDE = 16
BLOCKS: dict[int, tuple[Any, tuple[int, ...]]] = {
    10: (BasicBlock, (1, 1, 1, 1)),
    18: (BasicBlock, (2, 2, 2, 2)),
    34: (BasicBlock, (3, 4, 6, 3)),
    50: (Bottleneck, (3, 4, 6, 3)),
    101: (Bottleneck, (3, 4, 23, 3)),
    152: (Bottleneck, (3, 8, 36, 3)),
}


class Stages(nn.Sequential):
    """Convolutions in the layout and precision that run fastest, with fp32 outputs."""

    precision = torch.float32

    def forward(self, maps: Tensor) -> Tensor:
        reduced = self.precision != torch.float32
        with torch.autocast(maps.device.type, torch.bfloat16, enabled=reduced):
            return super().forward(maps.contiguous(memory_format=torch.channels_last)).float()


def build_resnet(settings: DetectorSettings, weights: Path | str | None) -> tuple[Stages, Stages]:
    """Return the trunk and `res5`, starting from a file, a timm name or random weights."""
    block, layers = BLOCKS[settings.depth]
    channels = tuple(settings.width * factor for factor in (1, 2, 4, 8))
    resnet: Any = ResNet(block, layers, channels=channels, num_classes=0)
    if weights:
        load_imagenet(resnet, weights)
    if settings.weights != "random":
        freeze_batch_norm_2d(resnet)  # A few photos are too small a batch for new statistics.
    stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool)
    trunk = Stages(stem, resnet.layer1, resnet.layer2, resnet.layer3)
    trunk[: settings.frozen_stages].requires_grad_(False)
    return trunk, Stages(*resnet.layer4)


def load_imagenet(resnet: ResNet, weights: Path | str) -> None:
    try:
        if isinstance(weights, Path):
            state = load_state_dict(str(weights))
        else:
            state = timm.create_model(weights, pretrained=True).state_dict()
    except Exception as error:  # The hub, timm and each file format raise their own kinds.
        raise CvlnmError(
            f"detector.weights: {weights} cannot be loaded ({error}). "
            "Name a timm ResNet, or a file of its weights."
        ) from error
    try:
        resnet.load_state_dict({k: v for k, v in state.items() if not k.startswith("fc.")})
    except RuntimeError as error:
        raise CvlnmError(
            f"detector.weights: {weights} is not a plain ResNet of detector.depth and "
            "detector.width. Change the weights or those settings."
        ) from error
