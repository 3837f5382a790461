"""Reads boxes from COCO's instance annotations."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from cvlnm.data.captions.entries import id_of
from cvlnm.data.captions.json_files import coco_images
from cvlnm.data.coco import records
from cvlnm.data.faults import collecting_faults
from cvlnm.data.flags import BOX_FLAGS, is_flagged
from cvlnm.data.visual_genome import AnnotatedImage, parse_region
from cvlnm.files.text import read_json


def read_coco_boxes(path: Path, aliases: Mapping[str, str]) -> list[AnnotatedImage]:
    content = read_json(path)
    with collecting_faults(path) as faults:
        images = {
            photo_id: AnnotatedImage(PurePosixPath(entry.file), photo_id, None)
            for photo_id, entry in coco_images(records(content, "images", path), faults).items()
        }
        names = {}
        for index, category in enumerate(records(content, "categories", path)):
            with faults.at(f"categories[{index}]"):
                names[id_of(category["id"])] = category["name"]
        for index, record in enumerate(records(content, "annotations", path)):
            with faults.at(f"annotations[{index}]"):
                image, name = (
                    _named(record, "image_id", images),
                    _named(record, "category_id", names),
                )
                if len(record["bbox"]) != 4:
                    raise ValueError("`bbox` must be left, top, width and height")
                if not is_flagged(record, BOX_FLAGS):
                    box = dict(zip("xywh", record["bbox"], strict=True))
                    labels = {"name": name, "attributes": _attributes(record.get("attributes"))}
                    image.regions.append(parse_region(box | labels, aliases))
    return list(images.values())


def _named[T](record: Mapping[str, Any], key: str, known: Mapping[Any, T]) -> T:
    if id_of(record[key]) not in known:
        raise ValueError(f"the file does not list its {key}, {record[key]}")
    return known[id_of(record[key])]


def _attributes(given: Any) -> Any:
    """Turn a labelling tool's {"colour": "red", "occluded": true} into ["red", "occluded"]."""
    if not isinstance(given, dict):
        return given
    return [k if v is True else v for k, v in given.items() if v is True or isinstance(v, str)]
