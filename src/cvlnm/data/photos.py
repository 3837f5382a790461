"""Captioned photos and their splits, read from Karpathy's JSON layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

from cvlnm.data.text import tokenize
from cvlnm.errors import CvlnmError
from cvlnm.files import read_json, write_json

type Record = dict[str, Any]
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
        with naming_faults(place):
            photo = parse_photo(record)
        if (first := first_seen.setdefault(photo.id, index)) != index:
            raise CvlnmError(f"{place} repeats {photo.id} of images[{first}]. Keep one of them.")
        photos.append(photo)
    if absent := sorted(set(SPLITS.values()) - {photo.split for photo in photos}):
        raise CvlnmError(f"{path} has no photo in the split {absent[0]}. Give that split some.")
    return photos


@contextmanager
def naming_faults(place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise CvlnmError(f"{place} lacks {error}, which Karpathy JSON needs. Add it.") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise CvlnmError(f"{place}: {error}. Mend or remove that record.") from None


def parse_photo(record: Record) -> Photo:
    split, sentences = str(record["split"]).strip().lower(), record["sentences"]
    if split not in SPLITS:
        raise ValueError(f"the split {record['split']!r} is none of {', '.join(SPLITS)}")
    if not sentences:
        raise ValueError("it has no captions")
    tokens, references = list(map(tokens_of, sentences)), list(map(text_of, sentences))
    return Photo(photo_id(record), file_of(record), SPLITS[split], references, tokens)


def photo_id(record: Record) -> int | str:
    return file_of(record) if record.get("cocoid") is None else int(record["cocoid"])


def file_of(record: Record) -> str:
    return str(PurePosixPath(record.get("filepath") or "", record["filename"]))


def tokens_of(sentence: Record) -> list[str]:
    given = sentence.get("tokens")
    if isinstance(given, str):
        raise ValueError(f"`tokens` must be a list of words, not {given!r}")
    tokens = " ".join(given).lower().split() if given else tokenize(sentence["raw"])
    if not tokens:
        raise ValueError("one of its captions is empty")
    return tokens


def text_of(sentence: Record) -> str:
    text = sentence.get("raw") or " ".join(tokens_of(sentence))
    if not isinstance(text, str):
        raise ValueError(f"`raw` must be text, not {text!r}")
    return text


def save_photos(path: Path, photos: Sequence[Photo]) -> None:
    write_json(path, [photo._asdict() for photo in photos], indent=None)


def load_photos(path: Path) -> list[Photo]:
    return [Photo(**record) for record in read_json(path)]


def all_captions(photos: Sequence[Photo]) -> list[list[str]]:
    """The order in which tags, module labels and encoded captions are stored."""
    return [caption for photo in photos for caption in photo.tokens]
