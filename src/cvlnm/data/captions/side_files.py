"""A text file beside each photo, in a folder or, as WebDataset has it, in a tar."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cvlnm.data import xmp
from cvlnm.data.captions.entries import Entry
from cvlnm.data.captions.line_breaks import captions_in
from cvlnm.data.captions.records import record_entries
from cvlnm.data.faults import Faults, NoCaption
from cvlnm.data.names import is_photo
from cvlnm.files.text import parse_json
from cvlnm.settings.data import ColumnSettings

TEXT, RECORD = ("txt", "caption"), "json"
_PHOTO_KEY, _TEXT_KEY = "photo of the sample", "text of the sample"

type Samples = dict[str, tuple[list[str], list[str]]]
"""The text files and the JSON files that could describe each photo, with the closest name first."""


def find_samples(names: Sequence[str], settings: ColumnSettings) -> Samples:
    """`columns.image` and `columns.caption` may each choose among files by their endings."""
    others = defaultdict(list)
    for name in (name for name in names if not is_photo(name)):
        others[_spelling(name)].append(name)
    ending = f".{settings.image.lower()}" if settings.image else ""

    def beside(photo: str, endings: Sequence[str]) -> list[str]:
        folder, file = posixpath.split(photo)
        # WebDataset's key ends at the first dot.
        keys = photo, photo.rpartition(".")[0], posixpath.join(folder, file.partition(".")[0])
        spellings = dict.fromkeys(_spelling(f"{key}.{end}") for key in keys for end in endings)
        return [name for spelling in spellings for name in others.get(spelling, ())]

    photos = (name for name in names if is_photo(name) and name.lower().endswith(ending))
    texts = [settings.caption] if settings.caption else TEXT
    return {photo: (beside(photo, texts), beside(photo, [RECORD])) for photo in photos}


def sample_entries(
    prefix: str,
    names: Sequence[str],
    read: Callable[[str], bytes],
    settings: ColumnSettings,
    faults: Faults,
) -> Iterator[Entry]:
    samples = find_samples(names, settings)
    wanted = {files[0] for sample in samples.values() for files in sample if files}
    # In their stored order, since a compressed tar can only go back by starting again.
    contents = {name: read(name) for name in names if name in wanted}
    for name in names:
        if (
            name.lower().endswith((".txt", ".caption"))
            and name not in wanted
            and not settings.caption
        ):
            faults.warn(prefix + name, "Text files beside no photo are left out")
    texts = {}
    for name in dict.fromkeys(files[0] for files, _ in samples.values() if files):
        with faults.at(prefix + name):
            is_xmp = name.lower().endswith(".xmp")
            texts[prefix + name] = (_of_xmp if is_xmp else _decoded)(name, contents[name])
    captions = captions_in(texts, settings.lines, faults)
    of_record = settings.model_copy(update={"image": _PHOTO_KEY})
    of_text = of_record.model_copy(update={"caption": _TEXT_KEY})
    owners: dict[str, str] = {}
    for photo, (text_files, json_files) in samples.items():
        text, details = (files[0] if files else None for files in (text_files, json_files))
        source = text or details
        if rivals := [name for name in text_files or json_files if name not in wanted]:
            remedy = "Remove one, or set columns.caption to the right ending."
            faults.add(prefix + photo, f"{source} or {rivals[0]} could describe it. {remedy}")
        if text and prefix + text not in captions:
            continue
        if source and (owner := owners.setdefault(source, photo)) != photo:
            fault = f"it could describe {owner} or {photo}. Set columns.image to the right ending."
            faults.add(prefix + source, fault)
            continue
        with faults.at(place := prefix + (source or photo)):
            if not source:
                ending = settings.caption or TEXT[0]
                raise NoCaption(f"it has no caption, as there is no .{ending} file beside it")
            record = _record(details, contents[details]) if details else {}
            record[_PHOTO_KEY] = prefix + photo
            if text:
                record[_TEXT_KEY] = captions[prefix + text]
            yield from record_entries(place, record, of_text if text else of_record, faults)


def _spelling(name: str) -> str:
    stem, _, suffix = name.rpartition(".")
    return f"{stem}.{suffix.lower()}"


def _record(name: str, content: bytes) -> dict[str, Any]:
    text = _decoded(name, content)
    try:
        record = parse_json(text)
    except ValueError as error:
        raise ValueError(f"{name} is not JSON ({error})") from None
    return record if isinstance(record, dict) else {"caption": record}


def _of_xmp(name: str, content: bytes) -> str:
    return xmp.text_in(content, xmp.ALT_TEXT, xmp.DESCRIPTION)


def _decoded(name: str, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{name} is not saved as UTF-8") from None
