"""COCO's official split, and the sets of its test server."""

from pathlib import Path
from typing import Any

from cvlnm.data.captions import join_entries
from cvlnm.data.captions.json_files import coco_entries, coco_images
from cvlnm.data.faults import collecting_faults
from cvlnm.data.photos import Photo, Split
from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.files.text import read_json

# The official split: each part's file of captions, and the subfolder of its photos.
OFFICIAL_SPLIT: dict[Split, tuple[str, str]] = {
    "train": ("captions_train2014.json", "train2014"),
    "val": ("captions_val2014.json", "val2014"),
}
# The sets that the test server wants captions for, and the files that list them.
SERVER_SETS = {"val2014": "captions_val2014.json", "test2014": "image_info_test2014.json"}


def read_photo_list(path: Path) -> list[Photo]:
    """Return the photos that a COCO annotation file lists, without their captions."""
    with collecting_faults(path) as faults:
        listed = coco_images(records(read_json(path), "images", path), faults)
    return [entry.photo("test") for entry in listed.values()]


def read_coco_captions(path: Path, split: Split, subfolder: str) -> list[Photo]:
    content = read_json(path, limit=limits.TEXT_BYTES)
    images, annotations = (records(content, key, path) for key in ("images", "annotations"))
    with collecting_faults(path) as faults:
        joined = join_entries(coco_entries(images, annotations, faults), faults, {})
    captioned = (entry for entry in joined if entry.references)
    return [entry._replace(file=f"{subfolder}/{entry.file}").photo(split) for entry in captioned]


def records(content: Any, key: str, path: Path) -> list[Any]:
    if not (isinstance(content, dict) and isinstance(content.get(key), list) and content[key]):
        raise CvlnmError(f"{path} has no list `{key}`. Replace it with a file in COCO's format.")
    return content[key]
