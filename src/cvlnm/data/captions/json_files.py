"""Karpathy's JSON, COCO's, and plain records as a list or as JSON Lines."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from cvlnm.data.captions.columns import positions_of
from cvlnm.data.captions.entries import (
    Entry,
    check_length,
    entry_of,
    file_name,
    flagged_entry,
    hints_in,
    id_of,
)
from cvlnm.data.captions.records import CONVERSATIONS, record_entries
from cvlnm.data.faults import Faults
from cvlnm.data.flags import is_flagged
from cvlnm.data.text import tokenize
from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.files.text import parse_json, read_json, read_lines
from cvlnm.settings.data import ColumnSettings

type Record = Mapping[str, Any]

_LINES = (".jsonl", ".ndjson")
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])")


def read_json_entries(path: Path, settings: ColumnSettings, faults: Faults) -> Iterator[Entry]:
    match read_json_records(path, faults):
        case {"images": list(images), "annotations": list(annotations)}:
            yield from coco_entries(images, annotations, faults)
        case {"images": list(images)}:
            yield from karpathy_entries(images, faults)
        case dict():
            raise _no_records(path)
        case records:
            for place, record in records:
                with faults.at(place):
                    yield from record_entries(place, record, settings, faults)


def is_json(path: Path) -> bool:
    """Return whether the file's name or its start is that of JSON. A pipe is taken to be JSON."""
    if path.suffix.lower() in (".json", *_LINES) or not path.is_file():
        return path.suffix.lower() in (".json", *_LINES, "")
    with path.open("rb") as file:
        return bool(_JSON_START.match(file.read(999)))


def read_json_records(path: Path, faults: Faults) -> dict[str, Any] | Iterator[tuple[str, Any]]:
    """Return COCO's or Karpathy's object, or else each record with its place."""
    if _has_a_record_a_line(path):
        return _json_lines(path, faults)
    match content := read_json(path, limit=limits.TEXT_BYTES):
        case list():
            return ((f"record {number}", record) for number, record in enumerate(content, 1))
        case dict() if content.keys() & CONVERSATIONS:
            return iter([("line 1", content)])
        case {"images": list()} | {"annotations": list()}:
            return content
        case dict() if positions_of(list(content), "image"):
            return iter([("line 1", content)])
    raise _no_records(path)


def _has_a_record_a_line(path: Path) -> bool:
    """Go by the content, since JSON Lines are often published in a file called .json."""
    limits.check_size(path, limits.TEXT_BYTES)
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first, second, *_ = *islice(filter(None, map(str.strip, file)), 2), "", ""
    if path.suffix.lower() in _LINES:
        return not first.startswith("[")
    return first.startswith("{") and first.endswith("}") and second.startswith("{")


def _json_lines(path: Path, faults: Faults) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            with faults.at(place := f"line {number}"):
                try:
                    record = parse_json(line)
                except json.JSONDecodeError as error:
                    raise ValueError(f"it is not JSON ({error.msg})") from None
                yield place, record


def _no_records(path: Path) -> CvlnmError:
    return CvlnmError(
        f"{path} has no list `images`, as Karpathy's and COCO's files do, and is no list "
        'of records. Write it as [{"image": "dog.jpg", "caption": "A dog."}, ...].'
    )


def karpathy_entries(images: list[Record], faults: Faults) -> Iterator[Entry]:
    places: dict[str, str] = {}
    for index, record in enumerate(images):
        with faults.at(place := f"images[{index}]"):
            file, sentences = karpathy_file(record), record["sentences"]
            if (first := places.setdefault(file, place)) != place:
                raise ValueError(f"it repeats {file} of {first}")
            if not all(isinstance(sentence, dict) for sentence in sentences):
                raise ValueError('each of `sentences` must be like {"raw": "A dog."}')
            photo_id, split = record.get("cocoid"), record.get("split")
            kept = [sentence for sentence in sentences if not is_flagged(sentence)]
            yield from (flagged_entry(place, file, photo_id, split) for _ in sentences[len(kept) :])
            if kept or not sentences:
                references, tokens = list(map(text_of, kept)), list(map(_tokens_of, kept))
                yield entry_of(place, file, references, photo_id, split, tokens)


def karpathy_file(record: Record) -> str:
    return file_name(posixpath.join(record.get("filepath") or "", record["filename"]))


def text_of(sentence: Record) -> str:
    text = sentence.get("raw") or " ".join(_tokens_of(sentence))
    if not isinstance(text, str):
        raise ValueError(f"`raw` must be text, not {text!r:.60}")
    check_length(text)
    return text


def _tokens_of(sentence: Record) -> list[str]:
    given = sentence.get("tokens")
    if isinstance(given, str):
        raise ValueError(f"`tokens` must be a list of words, not {given!r:.60}")
    check_length(text := " ".join(given) if given else sentence["raw"])
    return text.lower().split() if given else tokenize(text)


def coco_entries(
    images: list[Record], annotations: list[Record], faults: Faults
) -> Iterator[Entry]:
    """Yield the captions of COCO's format, in the order of `images`."""
    photos = coco_images(images, faults)
    captions: dict[int | str | None, list[Entry]] = defaultdict(list)
    for index, record in enumerate(annotations):
        with faults.at(place := f"annotations[{index}]"):
            if (photo := photos.get(id_of(record["image_id"]))) is None:
                raise ValueError(f"`images` has no photo {record['image_id']}")
            own = captions[photo.id]
            if is_flagged(record):
                own.append(flagged_entry(place, photo.file, photo.id))
            else:
                own.append(entry_of(place, photo.file, [record["caption"]], photo.id))
    for photo in photos.values():
        if photo.id not in captions:
            faults.add(photo.place, f"photo {photo.id} has no caption. Add one, or remove it.")
        yield from (
            entry._replace(place=photo.place, hints=photo.hints) for entry in captions[photo.id]
        )


def coco_images(images: list[Record], faults: Faults) -> dict[int | str | None, Entry]:
    photos: dict[int | str | None, Entry] = {}
    for index, record in enumerate(images):
        with faults.at(place := f"images[{index}]"):
            if (photo_id := id_of(record["id"])) in photos:
                raise ValueError(f"it repeats the id {photo_id}")
            file, hints = file_name(record["file_name"]), hints_in(record.items())
            photos[photo_id] = Entry(place, file, photo_id, None, [], [], hints)
    return photos
