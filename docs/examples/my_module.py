"""A fifth module for CVLNM, which sees how many of a photo's regions are like each one."""

import torch
from torch import nn
from torch.nn import functional as F

from cvlnm.parts import Linear


class Counting(nn.Module):
    def __init__(self, feature_width, module_width, levels=8):
        super().__init__()
        self.register_buffer("thresholds", torch.linspace(0.3, 0.95, levels))
        self.projection = Linear(feature_width + levels, module_width)

    def forward(self, images):
        """[images, regions, module_width]. CVLNM adds the activation and the attention."""
        directions = F.normalize(images.objects, dim=2)
        likeness = directions @ directions.mT
        alike = (20 * (likeness[..., None] - self.thresholds)).sigmoid()
        counts = (alike * images.mask[:, None, :, None]).sum(2)  # Padding must not count.
        return self.projection(torch.cat([images.objects, counts.log1p()], 2))
