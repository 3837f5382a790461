"""Captioned photos and their splits, as every later stage reads them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cvlnm.files.text import read_json, write_json

type Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


class Photo(NamedTuple):
    id: int | str
    """The id that its caption file gives it, or else `file`."""
    file: str
    split: Split
    references: list[str]
    tokens: list[list[str]]
    digest: str = ""
    """The SHA-256 of its bytes, where the splits were checked for copies."""


def save_photos(path: Path, photos: Sequence[Photo]) -> None:
    # This file's bytes name a run's checkpoints, so a field that says nothing stays out of it.
    fields = (photo._asdict().items() for photo in photos)
    records = [{key: x for key, x in own if x or key != "digest"} for own in fields]
    write_json(path, records, indent=None)


def load_photos(path: Path) -> list[Photo]:
    # With its tokens, it is several times the size of the caption file that it came from.
    return [Photo(**record) for record in read_json(path, limit=None)]


def in_slice(photos: Sequence[Photo], sizes: Mapping[str, int] | None) -> list[Photo]:
    """Return so many photos from all over each split, or all photos if no sizes are given."""
    if not sizes:
        return list(photos)
    splits = {split: [photo for photo in photos if photo.split == split] for split in SPLITS}
    steps = {split: max(1, len(own) // sizes[split]) for split, own in splits.items()}
    return [x for split, own in splits.items() for x in own[:: steps[split]][: sizes[split]]]


def only_photo(given: Any) -> Any:
    """Data sets for chat models give a record a list of photos."""
    if not isinstance(given, list):
        return given
    if len(given) > 1:
        raise ValueError(f"it has {len(given)} photos, and a caption describes one")
    return given[0] if given else None


def all_captions(photos: Sequence[Photo]) -> list[list[str]]:
    """The order in which tags, module labels and encoded captions are stored."""
    return [caption for photo in photos for caption in photo.tokens]


def result_entry(photo: Photo, **fields: str | float) -> dict[str, Any]:
    """Return a photo's entry in COCO's result format."""
    named = {"file_name": photo.file} if photo.file != photo.id else {}
    return {"image_id": photo.id, **fields, **named}
