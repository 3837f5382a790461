"""What one record of a caption file says, whatever its format."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from cvlnm.data.faults import NoCaption
from cvlnm.data.photos import Photo, Split
from cvlnm.data.text import tokenize

MAX_CHARACTERS = 10_000
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|ERROR)!)")
_LIST_AS_TEXT = re.compile(r"""\[\s*['"].*['"]\s*\]""")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Entry(NamedTuple):
    place: str
    file: str
    id: int | str | None
    split: Split | None
    references: list[str]
    tokens: list[list[str]]
    hints: tuple[tuple[str, Split], ...] = ()
    """Its other columns that hold a split's name."""
    digest: str = ""
    is_blank: bool = False
    """Whether it is a table's row that names a photo, and leaves its caption to the model."""

    @property
    def name(self) -> int | str:
        return self.file if self.id is None else self.id

    def photo(self, split: Split) -> Photo:
        return Photo(self.name, self.file, split, self.references, self.tokens, self.digest)


def entry_of(
    place: str,
    file: Any,
    references: Sequence[Any],
    photo_id: Any = None,
    split: Any = None,
    tokens: list[list[str]] | None = None,
) -> Entry:
    """Make an entry of a file's values, or raise a `ValueError` that says what is wrong."""
    if not references:
        raise NoCaption(f"the caption of {file} is empty")
    for text in references:
        _check_caption(text)
    tokens = tokens or list(map(tokenize, references))
    if not all(tokens):
        raise NoCaption(f"a caption of {file} is empty, or has no word")
    return Entry(place, file_name(file), id_of(photo_id), split_of(split), [*references], tokens)


def flagged_entry(place: str, file: Any, photo_id: Any = None, split: Any = None) -> Entry:
    """Stands for a caption that is left out, since a list of splits may still name its photo."""
    return Entry(place, file_name(file), id_of(photo_id), split_of(split), [], [])


def blank_entry(place: str, file: Any) -> Entry:
    return Entry(place, file_name(file), None, None, [], [], is_blank=True)


def check_length(text: str, noun: str = "a caption") -> None:
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"{noun} has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}"
        )


def _check_caption(text: Any) -> None:
    if not isinstance(text, str):
        raise ValueError(f"a caption must be text, not {text!r:.60}")
    check_length(text)
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"{text} is a spreadsheet's error, not a caption")
    if _LIST_AS_TEXT.fullmatch(text):
        raise ValueError("a caption is a list saved as text, and each needs its own row or column")
    if not text.isascii() and _HALF_A_CHARACTER.search(text):
        raise ValueError("a caption has half a character, as where an emoji was cut")


def hints_in(values: Iterable[tuple[str, Any]]) -> tuple[tuple[str, Split], ...]:
    texts = ((name, value.strip().lower()) for name, value in values if isinstance(value, str))
    return tuple((name, SPLITS[text]) for name, text in texts if text in SPLITS)


def file_name(written: Any) -> str:
    if not isinstance(written, str | int) or not (name := str(written).strip()):
        raise ValueError("it names no photo")
    check_length(name, "a photo's name")
    return posixpath.normpath(name.replace("\\", "/"))


def id_of(written: Any) -> int | str | None:
    """42 is the same id in a table as in JSON, but 007 stays text."""
    text = "" if written is None else str(written).strip()
    return int(text) if re.fullmatch("0|[1-9][0-9]{0,17}", text) else text or None


def split_of(written: Any) -> Split | None:
    text = "" if written is None else str(written).strip().lower()
    if text and text not in SPLITS:
        raise ValueError(f"the split {written!r} is none of train, val, test")
    return SPLITS.get(text)
