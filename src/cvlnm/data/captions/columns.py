"""Finds the photo, the captions, the id and the split among a record's named values."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from cvlnm.data.captions.entries import Entry, entry_of, flagged_entry, hints_in
from cvlnm.data.flags import CAPTION_FLAGS, is_flagged
from cvlnm.settings.data import ColumnSettings

# For each role, groups of names in order of preference, without case, spaces or punctuation.
USUAL_NAMES = {
    "image": (
        "(image|img|photo|picture)?(file|filename|filepath|path)|(image|img|photo|picture)(name)?",
        "(image|img|photo)id",
        "id",
    ),
    "caption": (
        r"captions?(text)?\d*",
        r"(text|sentence|description|alt|alttext)s?\d*",
        r"comments?\d*",
        "txt",
    ),
    "id": ("(image|img|photo)id",),
    "split": ("split",),
}
NAME_THEM = "Call them image and caption, or set columns.image and columns.caption"


class Columns(NamedTuple):
    """Positions."""

    image: int
    captions: list[int]
    id: int | None = None
    split: int | None = None
    others: tuple[tuple[str, int], ...] = ()
    flags: tuple[tuple[str, int], ...] = ()

    def texts(self, values: Sequence[Any]) -> list[Any]:
        """Return the row's captions, including empty ones, with single spaces between words."""
        given = (text for position in self.captions for text in _texts_in(values[position]))
        return [" ".join(text.split()) if isinstance(text, str) else text for text in given]

    def entry(self, place: str, values: Sequence[Any]) -> Entry:
        photo_id, split = (None if at is None else values[at] for at in (self.id, self.split))
        present = [text for text in self.texts(values) if text not in ("", None)]
        if self.flags and is_flagged({flag: values[at] for flag, at in self.flags}):
            entry = flagged_entry(place, values[self.image], photo_id, split)
        else:
            entry = entry_of(place, values[self.image], present, photo_id, split)
        return entry._replace(hints=hints_in((name, values[at]) for name, at in self.others))


@cache
def find_columns(names: tuple[str, ...], settings: ColumnSettings) -> Columns | None:
    """None if these are no header. A `ValueError` says why a header is unclear."""
    found = {role: positions_of(names, role, getattr(settings, role)) for role in USUAL_NAMES}
    if not (found["image"] and found["caption"]):
        return None
    for role, positions in found.items():
        if getattr(settings, role) and not positions:
            raise ValueError(f"it has no column {getattr(settings, role)!r} for columns.{role}")
        kinds = {_plain(names[position]).rstrip("s0123456789") for position in positions}
        if len(kinds if role == "caption" else positions) > 1:
            either = " and ".join(repr(names[position]) for position in positions)
            raise ValueError(f"{either} could each be the {role}, and columns.{role} is not set")
    (image,), photo_id, split = found["image"], [*found["id"], None][0], [*found["split"], None][0]
    used = {position for positions in found.values() for position in positions}
    others = tuple((name, at) for at, name in enumerate(names) if at not in used)
    flags = tuple((f, at) for f in CAPTION_FLAGS for n, at in others if _plain(n) == _plain(f))
    return Columns(image, found["caption"], photo_id, split, others, flags)


def positions_of(names: Sequence[str], role: str, chosen: str = "") -> list[int]:
    for pattern in [re.escape(_plain(chosen))] if chosen else USUAL_NAMES[role]:
        if found := [at for at, name in enumerate(names) if re.fullmatch(pattern, _plain(name))]:
            return found
    return []


def photo_keys(names: Sequence[str]) -> list[str]:
    """Return the keys that name a photo. A bare `id` may be the record's own."""
    return [names[at] for at in positions_of(names, "image") if _plain(names[at]) != "id"]


def _texts_in(cell: Any) -> list[Any]:
    """Conversions of Karpathy's file keep its sentences, which have their text under `raw`."""
    if isinstance(cell, list):
        return [x["raw"] if isinstance(x, dict) and "raw" in x else x for x in cell]
    return _texts_in(cell["raw"]) if isinstance(cell, dict) and "raw" in cell else [cell]


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
