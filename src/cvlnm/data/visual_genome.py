"""Reads Visual Genome's three JSON files, in any of their versions."""

import codecs
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

import ijson

from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.files.text import read_lines

FILES = ("image_data.json", "objects.json", "attributes.json")
_FAULTS = ijson.JSONError, KeyError, TypeError, ValueError, AttributeError, OverflowError
_DEPTH_STEPS = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}

type Record = dict[str, Any]


class Region(NamedTuple):
    box: tuple[float, float, float, float]
    """The box is given as left, top, right and bottom."""
    names: tuple[str, ...]
    attributes: tuple[str, ...]


@dataclass(slots=True)
class AnnotatedImage:
    url: PurePosixPath
    coco_id: int | str | None
    flickr_id: int | None
    regions: list[Region] = field(default_factory=list)

    def locate(self, folder: Path) -> Path:
        """Find the photo in its archive's subfolder, or in `folder` if those were merged."""
        places = folder / self.url.parent.name / self.url.name, folder / self.url
        return next((path for path in places if path.exists()), folder / self.url.name)


def read_visual_genome(files: Sequence[Path], aliases: Mapping[str, str]) -> list[AnnotatedImage]:
    """Read the images with their boxes and labels, from `files` in the order of `FILES`."""
    image_data, objects, attributes = files
    images = dict(stream_records(image_data, parse_image))
    regions: dict[int, dict[int, Region]] = {image_id: {} for image_id in images}
    merged_into: dict[int, int] = {}

    def parse_regions(record: Record, key: str) -> tuple[int, list[tuple[int, Region]]]:
        boxes = [(record_id(box, "object_id"), box) for box in record[key]]
        for object_id, box in boxes:
            merged_into.update(dict.fromkeys(box.get("merged_object_ids") or (), object_id))
        return record_id(record, "image_id"), [(i, parse_region(box, aliases)) for i, box in boxes]

    for image_id, found in stream_records(objects, lambda record: parse_regions(record, "objects")):
        regions.setdefault(image_id, {}).update(found)
    for image_id, found in stream_records(
        attributes, lambda record: parse_regions(record, "attributes")
    ):
        known = regions.setdefault(image_id, {})
        for object_id, region in found:
            object_id = object_id if object_id in known else merged_into.get(object_id, object_id)
            joined = known.get(object_id, region)
            united = tuple(dict.fromkeys(joined.attributes + region.attributes))
            known[object_id] = joined._replace(attributes=united)
    for image_id, image in images.items():
        image.regions = list(regions.pop(image_id).values())
    return list(images.values())


def stream_records[T](path: Path, parse: Callable[[Record], T]) -> Iterator[T]:
    """Stream the records of a file, which can be far larger than memory once parsed."""
    limits.check_size(path, limits.ANNOTATION_BYTES)
    index = 0
    try:
        with path.open("rb") as file:
            if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
                file.seek(0)
            _check_depth(file, path)
            for record in ijson.items(file, "item", use_float=True):
                yield parse(record)
                index += 1
    except _FAULTS as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise CvlnmError(f"{path}, record {index}: {fault}. Mend or replace the file.") from None
    if not index:
        raise CvlnmError(f"{path} holds no list of records. Give Visual Genome's {path.name}.")


def _check_depth(file: BinaryIO, path: Path) -> None:
    """Refuse deep nesting, since the memory of `ijson.items` grows with the depth squared."""
    start = file.tell()
    steps = (_DEPTH_STEPS.get(event, 0) for event, _ in ijson.basic_parse(file, use_float=True))
    with suppress(ijson.JSONError):  # Reading the records meets it again, and can name its place.
        if any(depth > limits.DEPTH for depth in accumulate(filter(None, steps))):
            raise CvlnmError(f"{path}: {limits.TOO_DEEP}. Mend or replace the file.")
    file.seek(start)


def record_id(record: Record, key: str) -> int:
    """Return the record's id under `key`, or under `id`, as older files call every id."""
    return int(record["id"] if "id" in record and key not in record else record[key])


def parse_image(record: Record) -> tuple[int, AnnotatedImage]:
    coco_id, flickr_id = (
        None if record.get(key) in (None, -1, "") else int(record[key])
        for key in ("coco_id", "flickr_id")
    )
    image = AnnotatedImage(PurePosixPath(record["url"]), coco_id, flickr_id)
    return record_id(record, "image_id"), image


def parse_region(box: Record, aliases: Mapping[str, str]) -> Region:
    x, y, width, height = (float(box[key]) for key in "xywh")
    names = clean_labels(box.get("names") or box.get("object_names") or box.get("name"))
    return Region(
        (x, y, x + width, y + height),
        tuple(aliases.get(name, name) for name in names) if aliases else names,
        clean_labels(box.get("attributes")),
    )


def clean_labels(labels: list[str] | str | None) -> tuple[str, ...]:
    return _cleaned((labels,) if isinstance(labels, str) else tuple(labels or ()))


@lru_cache(100_000)  # Millions of boxes then share a few tuples.
def _cleaned(labels: tuple[str, ...]) -> tuple[str, ...]:
    cleaned = (" ".join(label.lower().split()).rstrip(". ") for label in labels)
    return tuple(dict.fromkeys(sys.intern(label) for label in cleaned if label))


def read_aliases(path: Path) -> dict[str, str]:
    lines = read_lines(path)
    groups = (clean_labels(line.replace(";", ",").replace("\t", ",").split(",")) for line in lines)
    return {name: group[0] for group in groups for name in group}
