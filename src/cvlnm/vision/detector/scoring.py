"""AP50 of the object branch and mAP of the attribute branch."""

import contextlib
import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from detectron2.structures import Boxes
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor

from cvlnm.data.boxes import BoxedImage
from cvlnm.files.progress import progress
from cvlnm.runtime.feeding import read_ahead
from cvlnm.vision.detector.examples import Photos, load_example
from cvlnm.vision.detector.network import Detector

type Annotation = dict[str, Any]


@torch.inference_mode()
def score_detector(
    detector: Detector, photos: Photos, images: Sequence[BoxedImage], workers: int = 1
) -> dict[str, float]:
    """Return the objects' AP50, and the attributes' mAP on the true boxes that have any."""
    true, found, logits, targets = [], [], [], []
    examples = read_ahead(partial(load_example, detector, photos), images, workers)
    for index, (pixels, on_host) in enumerate(progress(examples, "Scoring", len(images))):
        truth = detector.on_device(on_host)
        batch, maps = detector.trunk_maps([pixels])
        proposals = detector.propose(batch, maps)
        features = detector.object_features(maps, [proposals[0].proposal_boxes])
        (seen,), _ = detector.object_output.inference(detector.object_output(features), proposals)
        true += annotations(index, truth.gt_boxes, truth.gt_classes, torch.ones(len(truth)))
        found += annotations(index, seen.pred_boxes, seen.pred_classes, seen.scores)
        if len(described := truth[truth.gt_attributes.any(1)]):
            features = detector.attribute_features(maps, [described.gt_boxes])
            logits.append(detector.attribute_output(features))
            targets.append(described.gt_attributes)
    scores = {"AP50": ap50(true, found)}
    if logits:
        scores["attribute_mAP"] = mean_average_precision(torch.cat(logits), torch.cat(targets))
    return scores | {"held_out_images": len(images)}


def annotations(image: int, boxes: Boxes, classes: Tensor, scores: Tensor) -> list[Annotation]:
    rows = zip(boxes.tensor.tolist(), classes.tolist(), scores.tolist(), strict=True)
    return [
        {"image_id": image, "category_id": label, "score": score, "bbox": [x, y, u - x, v - y]}
        for (x, y, u, v), label, score in rows
    ]


def ap50(true: list[Annotation], found: list[Annotation]) -> float:
    """Return COCO's AP at an overlap of 0.5, over the classes that have true boxes."""
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(as_coco(true), as_coco(found), "bbox")
        evaluation.params.iouThrs = [0.5]
        evaluation.params.areaRng = evaluation.params.areaRng[:1]
        evaluation.params.maxDets = [100]
        evaluation.evaluate()
        evaluation.accumulate()
    return float(evaluation.eval["precision"].mean())


def as_coco(boxes: list[Annotation]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in {box["image_id"] for box in boxes}],
        "categories": [{"id": label} for label in {box["category_id"] for box in boxes}],
        "annotations": [
            box | {"id": index, "iscrowd": 0, "area": box["bbox"][2] * box["bbox"][3]}
            for index, box in enumerate(boxes, 1)
        ],
    }
    coco.createIndex()
    return coco


def mean_average_precision(scores: Tensor, targets: Tensor) -> float:
    """Return the mean AP over the labels (columns) that at least one box (row) has."""
    hits = targets.gather(0, scores.argsort(0, descending=True))[:, targets.any(0)].cpu().double()
    precision = hits.cumsum(0) / torch.arange(1, len(hits) + 1)[:, None]
    return ((precision * hits).sum(0) / hits.sum(0)).mean().item()
