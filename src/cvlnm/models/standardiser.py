"""Brings any extractor's features to one scale.

Some backbones, such as SigLIP, add a large constant to all features, and give their vector of the
whole photo another scale than their cells.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.decoder import Images

FLOOR = 0.1
"""No deviation counts as less than this share of the mean one, lest a rare feature swamp others."""


class Standardiser(nn.Module):
    mean: Tensor
    """The means: [feature sets, kinds, width]. The second kind is a photo's last region."""
    deviation: Tensor

    def __init__(self, width: int, wanted_deviation: float) -> None:
        super().__init__()
        self._wanted_deviation = wanted_deviation
        self.register_buffer("mean", torch.zeros(2, 2, width))
        self.register_buffer("deviation", torch.ones(2, 2, width))

    def measure(self, batches: Iterable[Images], class_token: bool) -> None:
        """Measure the means and deviations. A class token, the last region, is measured apart."""
        counts, sums, squares = (torch.zeros_like(self.mean, dtype=torch.float64) for _ in range(3))
        for images in batches:
            last = _is_last(images.mask)
            kinds = torch.stack([images.mask & ~last, last] if class_token else [images.mask] * 2)
            x = torch.stack([images.objects, images.attributes]).flatten(1, 2).double()
            weights = kinds.flatten(1).double()
            counts += weights.sum(1, keepdim=True)
            sums += weights @ x
            squares += weights @ x**2
        mean = sums / counts
        deviation = (squares / counts - mean**2).clamp(min=0).sqrt()
        deviation = deviation.maximum(FLOOR * deviation.mean(2, keepdim=True))
        self.mean.copy_(mean)
        self.deviation.copy_(deviation.where(deviation > 0, 1))

    def forward(self, images: Images) -> Images:
        kind, scale = _is_last(images.mask).long(), images.mask[..., None] * self._wanted_deviation
        objects, attributes = (
            (x - mean[kind]) / deviation[kind] * scale
            for x, mean, deviation in zip(images[:2], self.mean, self.deviation, strict=True)
        )
        return images._replace(objects=objects, attributes=attributes)


def _is_last(mask: Tensor) -> Tensor:
    return mask & ~F.pad(mask[:, 1:], (0, 1))
