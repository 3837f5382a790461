"""Chooses the regions among the proposals, for a whole batch of photos at once."""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_iou

from cvlnm.settings.vision import FeatureSettings


class Choice(NamedTuple):
    """The chosen regions, photo after photo. The best come first, after any whole-photo box."""

    kept: Tensor
    """The chosen regions' indices among all boxes."""
    counts: list[int]
    """The number of regions of each photo."""
    confidence: Tensor
    labels: Tensor


def choose_regions(
    boxes: Tensor, scores: Tensor, offered: list[int], settings: FeatureSettings
) -> Choice:
    """Choose among `boxes` [all, 4] by `scores` [all, classes]. `offered` counts each photo's.

    Under `whole_photo`, each photo's first box is kept whatever it scores.
    """
    # Padding overlaps nothing, and sorts last.
    boxes, scores = (pad_sequence(list(x.split(offered)), True) for x in (boxes, scores))
    confidence, labels = (scores * nms_mask(boxes, scores, settings.nms)).max(2)
    labels = labels.where(confidence > 0, scores.argmax(2))
    confident = (confidence >= settings.confidence).sum(1)
    wanted = confident.clamp(settings.min_regions, settings.max_regions).tolist()
    counts = list(map(min, wanted, offered))
    rank = confidence.clone()
    if settings.whole_photo:
        rank[:, 0] = torch.inf
    order = rank.argsort(dim=1, descending=True, stable=True)

    def best(values: Tensor) -> list[Tensor]:
        return [own[:count] for own, count in zip(values, counts, strict=True)]

    starts = accumulate(offered, initial=0)
    kept = torch.cat([own + start for own, start in zip(best(order), starts, strict=False)])
    ranked = (torch.cat(best(x.gather(1, order))) for x in (confidence, labels))
    return Choice(kept, counts, *ranked)


def nms_mask(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    """Return the mask of the `scores` [photos, boxes, classes] that survive NMS in their class."""
    photos, count, classes = scores.shape
    overlaps = box_iou(boxes, boxes) > threshold
    overlaps.diagonal(dim1=1, dim2=2).fill_(False)
    order = scores.argsort(dim=1, descending=True, stable=True)
    among_all = order + count * torch.arange(photos, device=order.device)[:, None, None]
    ranked = (x.transpose(0, 1).reshape(count, -1) for x in (order, among_all))
    alive = scores.new_ones(photos * classes, count, dtype=torch.bool)
    overlaps = overlaps.flatten(0, 1)
    for next_best, its_row in zip(*ranked, strict=True):
        alive &= ~(overlaps.index_select(0, its_row) & alive.gather(1, next_best[:, None]))
    return alive.view(photos, classes, count).mT
