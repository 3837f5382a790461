"""Photos and captions in COCO's annotation format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cvlnm.data.photos import Photo, Split, tokens_of
from cvlnm.errors import CvlnmError
from cvlnm.files import read_json

# The official split: each part's file of captions, and the subfolder of its photos.
OFFICIAL_SPLIT: dict[Split, tuple[str, str]] = {
    "train": ("captions_train2014.json", "train2014"),
    "val": ("captions_val2014.json", "val2014"),
}
# The sets that the test server wants captions for, and the files that list them.
SERVER_SETS = {"val2014": "captions_val2014.json", "test2014": "image_info_test2014.json"}


def read_photo_list(path: Path) -> list[Photo]:
    """The photos of an annotation file, to be captioned."""
    return list(listed_photos(read_json(path), path, "test", "").values())


def read_coco_captions(path: Path, split: Split, subfolder: str) -> list[Photo]:
    content = read_json(path)
    photos = listed_photos(content, path, split, f"{subfolder}/")
    for index, record in enumerate(records(content, "annotations", path)):
        with naming_faults(f"{path}: annotations[{index}]"):
            if (photo := photos.get(int(record["image_id"]))) is None:
                raise ValueError(f"`images` has no photo {record['image_id']}")
            photo.tokens.append(tokens_of({"raw": record["caption"]}))
            photo.references.append(record["caption"])
    for photo in photos.values():
        if not photo.references:
            raise CvlnmError(f"{path}: photo {photo.id} has no caption. Add one, or remove it.")
    return list(photos.values())


def listed_photos(content: Any, path: Path, split: Split, prefix: str) -> dict[int, Photo]:
    photos: dict[int, Photo] = {}
    for index, record in enumerate(records(content, "images", path)):
        with naming_faults(f"{path}: images[{index}]"):
            if (photo_id := int(record["id"])) in photos:
                raise ValueError(f"it repeats the id {photo_id}")
            photos[photo_id] = Photo(photo_id, prefix + record["file_name"], split, [], [])
    return photos


def records(content: Any, key: str, path: Path) -> list[Any]:
    if not (isinstance(content, dict) and isinstance(content.get(key), list) and content[key]):
        raise CvlnmError(f"{path} has no list `{key}`. Replace it with COCO's {path.name}.")
    return content[key]


@contextmanager
def naming_faults(place: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CvlnmError(f"{place}: {fault}. Mend or remove that record.") from None
