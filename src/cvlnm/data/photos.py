"""Captioned photos and their splits, read from Karpathy's JSON layout."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

from cvlnm.data.text import tokenize
from cvlnm.errors import CvlnmError
from cvlnm.files import read_json, write_json

type Split = Literal["train", "val", "test"]

SPLITS: dict[str, Split] = {"train": "train", "restval": "train", "val": "val", "test": "test"}


class Photo(NamedTuple):
    id: int | str
    """The COCO id where there is one, or else the file's name."""
    file: str
    split: Split
    references: list[str]
    tokens: list[list[str]]


def read_karpathy(path: Path) -> list[Photo]:
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(content.get("images"), list):
        raise CvlnmError(f"{path} has no list `images`. Point data.captions at Karpathy JSON.")
    photos = []
    first_seen: dict[int | str, int] = {}
    for index, record in enumerate(content["images"]):
        place = f"{path}: images[{index}]"
        try:
            photo = parse_photo(record)
        except KeyError as error:
            raise CvlnmError(f"{place} lacks {error}, which Karpathy JSON needs. Add it.") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise CvlnmError(f"{place}: {error}. Mend or remove that record.") from None
        if (first := first_seen.setdefault(photo.id, index)) != index:
            raise CvlnmError(f"{place} repeats {photo.id} of images[{first}]. Keep one of them.")
        photos.append(photo)
    if absent := sorted(set(SPLITS.values()) - {photo.split for photo in photos}):
        raise CvlnmError(f"{path} has no photo in the split {absent[0]}. Give that split some.")
    return photos


def parse_photo(record: dict[str, Any]) -> Photo:
    split = str(record["split"]).strip().lower()
    if split not in SPLITS:
        raise ValueError(f"the split {record['split']!r} is none of {', '.join(SPLITS)}")
    if not record["sentences"]:
        raise ValueError("it has no captions")
    references, tokens = zip(*map(parse_sentence, record["sentences"]), strict=True)
    file = str(PurePosixPath(record.get("filepath") or "", record["filename"]))
    photo_id = file if record.get("cocoid") is None else int(record["cocoid"])
    return Photo(photo_id, file, SPLITS[split], list(references), list(tokens))


def parse_sentence(sentence: dict[str, Any]) -> tuple[str, list[str]]:
    given = sentence.get("tokens")
    if isinstance(given, str):
        raise ValueError(f"`tokens` must be a list of words, not {given!r}")
    tokens = " ".join(given).lower().split() if given else tokenize(sentence["raw"])
    if not tokens:
        raise ValueError("one of its captions is empty")
    return str(sentence.get("raw") or " ".join(tokens)), tokens


def save_photos(path: Path, photos: Sequence[Photo]) -> None:
    write_json(path, [photo._asdict() for photo in photos], indent=None)


def load_photos(path: Path) -> list[Photo]:
    return [Photo(**record) for record in read_json(path)]


def all_captions(photos: Sequence[Photo]) -> list[list[str]]:
    """The order in which tags, module labels and encoded captions are stored."""
    return [caption for photo in photos for caption in photo.tokens]
