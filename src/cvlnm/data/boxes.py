"""Filters Visual Genome down to what the detector trains and is scored on."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from cvlnm.data.images import read_or_skip
from cvlnm.data.photos import Photo
from cvlnm.data.visual_genome import AnnotatedImage, Region
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest
from cvlnm.files.progress import progress
from cvlnm.files.text import read_json, write_json
from cvlnm.settings.vision import VisualGenomeSettings


class BoxedImage(NamedTuple):
    file: str
    digest: str
    """The digest of the photo's bytes, so that the annotations alone identify a run's data."""
    boxes: list[tuple[float, float, float, float]]
    objects: list[int]
    attributes: list[list[int]]


class CheckedImage(NamedTuple):
    file: str
    digest: str
    regions: list[Region]


@dataclass
class BoxSet:
    objects: list[str]
    attributes: list[str]
    train: list[BoxedImage]
    held_out: list[BoxedImage]

    def save(self, path: Path) -> None:
        write_json(path, vars(self), indent=None)

    @classmethod
    def load(cls, path: Path) -> "BoxSet":
        content = read_json(path)
        for part in ("train", "held_out"):
            content[part] = [BoxedImage(*image) for image in content[part]]
        return cls(**content)


def filter_boxes(
    images: Sequence[AnnotatedImage],
    folder: Path,
    photos: Sequence[Photo],
    settings: VisualGenomeSettings,
) -> tuple[BoxSet, dict[str, int]]:
    """The boxes to use, and the counts of what was kept and dropped."""
    reserved = [photo for photo in photos if photo.split != "train"]
    unseen = drop_leaks(images, reserved)
    with ThreadPoolExecutor() as pool:
        checks = pool.map(lambda image: check_image(image, folder, settings.skip_damaged), unseen)
        readable = [image for image in progress(checks, "Checking photos", len(unseen)) if image]
    damaged, digests = len(unseen) - len(readable), {photo.digest for photo in reserved}
    readable = [image for image in readable if image.digest not in digests]
    random.Random(settings.seed).shuffle(readable)
    spare = min(max(1, round(settings.held_out_share * len(readable))), settings.held_out_limit)
    train = readable[spare:]
    trained_on = {image.digest for image in train}
    held_out = [image for image in readable[:spare] if image.digest not in trained_on]

    regions = [region for image in train for region in image.regions]
    objects = frequent_labels((r.names for r in regions), settings.seen_over, settings.top_objects)
    attributes = frequent_labels(
        (r.attributes for r in regions), settings.seen_over, settings.top_attributes
    )
    boxes = BoxSet(
        list(objects),
        list(attributes),
        encode_boxes(train, objects, attributes),
        encode_boxes(held_out, objects, attributes),
    )
    described = any(region.attributes for region in regions)  # COCO's boxes are not.
    for part, kept in (("training", boxes.train), ("held-out", boxes.held_out)):
        if not any(any(image.attributes) or not described for image in kept):
            raise CvlnmError(
                f"No {part} box has a frequent name{' and attribute' * described}: "
                f"{len(readable)} usable photos "
                f"in {folder} gave {len(objects)} names and {len(attributes)} attributes. "
                "Lower visual_genome.seen_over, or raise visual_genome.held_out_share."
            )
    return boxes, {
        "images": len(images),
        "dropped_as_validation_or_test": len(images) - damaged - len(readable),
        "dropped_as_damaged": damaged,
        "dropped_without_boxes": len(train + held_out) - len(boxes.train + boxes.held_out),
        "dropped_as_copies": len(readable) - len(train + held_out),
        "training_images": len(boxes.train),
        "held_out_images": len(boxes.held_out),
        "training_boxes": sum(len(image.boxes) for image in boxes.train),
        "object_labels": len(objects),
        "attribute_labels": len(attributes),
    }


def drop_leaks(images: Sequence[AnnotatedImage], reserved: Sequence[Photo]) -> list[AnnotatedImage]:
    """Drops the images that share a COCO id, Flickr id or file name with a reserved photo."""
    coco_ids = {photo.id for photo in reserved}
    files = [PurePosixPath(photo.file.lower()) for photo in reserved]
    names = {file.name for file in files}
    # Flickr names a file <id>.jpg or <id>_<secret>.jpg.
    flickr_ids = {file.stem.partition("_")[0] for file in files}
    return [
        image
        for image in images
        if image.coco_id not in coco_ids
        and str(image.flickr_id) not in flickr_ids
        and image.url.name.lower() not in names
    ]


def check_image(image: AnnotatedImage, folder: Path, skip_damaged: bool) -> CheckedImage | None:
    """Clips boxes to the photo itself, because recorded sizes can be wrong."""
    path = image.locate(folder)
    pixels = read_or_skip(path, skip_damaged, "visual_genome.skip_damaged")
    if pixels is None:
        return None
    regions = []
    for region in image.regions:
        left, top, right, bottom = region.box
        box = max(left, 0), max(top, 0), min(right, pixels.width), min(bottom, pixels.height)
        if box[0] < box[2] and box[1] < box[3]:
            regions.append(region if box == region.box else region._replace(box=box))
    return CheckedImage(path.relative_to(folder).as_posix(), file_digest(path), regions)


def frequent_labels(labels: Iterable[Iterable[str]], seen_over: int, top: int) -> dict[str, int]:
    counts = Counter(label for group in labels for label in group)
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    kept = ranked[:top] if top else [label for label in ranked if counts[label] > seen_over]
    return {label: index for index, label in enumerate(kept)}


def encode_boxes(
    images: Sequence[CheckedImage], objects: dict[str, int], attributes: dict[str, int]
) -> list[BoxedImage]:
    """A box takes the first of its names that is frequent, and is dropped if none is."""
    encoded = []
    for image in images:
        boxed = BoxedImage(image.file, image.digest, [], [], [])
        for region in image.regions:
            if names := [objects[name] for name in region.names if name in objects]:
                boxed.boxes.append(region.box)
                boxed.objects.append(names[0])
                boxed.attributes.append(
                    [attributes[name] for name in region.attributes if name in attributes]
                )
        if boxed.boxes:
            encoded.append(boxed)
    return encoded
