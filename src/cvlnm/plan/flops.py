"""Rough counts of floating-point operations, which tell a run of hours from one of months."""

from cvlnm.data.captions import read_entries
from cvlnm.data.coco import read_photo_list
from cvlnm.settings.model import ModelSettings
from cvlnm.settings.training import TrainingSettings
from cvlnm.settings.vision import DetectorSettings
from cvlnm.store.sources import remembered
from cvlnm.store.step import Step

WITH_BACKWARD = 3
BLOCK = 35
"""The operations of a ResNet's block, for each cell of its map and square of its base width."""
BLOCKS = {10: (3, 1), 18: (6, 2), 34: (13, 3), 50: (13, 3), 101: (30, 3), 152: (47, 3)}
"""The blocks in the trunk and in a head, by depth."""
CAPTION = 3_000
"""The operations of training a one-pass model on a caption, for each square of its width."""
CVLNM_PASSES = 3
"""Its modules, controller and memory cost as much as two more such models."""
LAYERS_IN_A_PASS = 3
"""This many layers of a Transformer cost as much as a recurrent model of their width."""
LANGUAGE_MODEL_SQUARES = 2_000**2
"""Its size is not known before it is fetched, so it counts as a small one."""


def trunk_flops(detector: DetectorSettings) -> float:
    """Count for one photo. Each stage doubles the width and halves the sides, at the same cost."""
    if detector.has_backbone:  # Its layers are few, and the backbone's size is not known.
        return 0
    pixels = detector.short_side * min(detector.long_side, detector.short_side * 4 / 3)
    return BLOCKS[detector.depth][0] * BLOCK * detector.width**2 * pixels / 4**2


def head_flops(detector: DetectorSettings, regions: int) -> float:
    if detector.has_backbone:
        return 0
    cells = regions * (detector.pooling / 2) ** 2
    return BLOCKS[detector.depth][1] * BLOCK * (8 * detector.width) ** 2 * cells


def captioner_flops(model: ModelSettings, training: TrainingSettings, photos: int) -> float:
    """A drafter of the user's own has no known size, and counts as nothing."""
    if model.drafter == "cvlnm":
        squares = CVLNM_PASSES * model.cvlnm.hidden_width**2
    elif model.drafter == "transformer":
        own = model.transformer
        squares = (own.encoder_layers + own.decoder_layers) * own.width**2 // LAYERS_IN_A_PASS
    elif model.is_pretrained:
        squares = LANGUAGE_MODEL_SQUARES
    else:
        squares = getattr(getattr(model, model.drafter, None), "width", 0) ** 2
    squares += model.deliberate * model.deliberator.width**2
    return CAPTION * squares * training.captions_per_image * photos * training.epochs


def count_photos(features: Step) -> int:
    """Count the photos of all splits, before any job has run or anything is downloaded."""
    if demo := features.settings.demo:
        return demo.train + demo.val + demo.test
    if (images := features.sources.get("images")) and images.names:
        return len(images.names)
    photos = features.upstream["photos"]
    if rows := [x.choices["row"] for x in photos.downloads if x.name == "download"]:
        return max(photos.settings.downloads[row].photos for row in rows)
    return remembered(["photos", photos.key], lambda: _count_in_files(photos))


def _count_in_files(photos: Step) -> int:
    if captions := photos.sources.get("captions"):
        return len({entry.file for entry in read_entries(captions.path, photos.settings.columns)})
    return sum(len(read_photo_list(file.path)) for file in photos.sources.values())
