"""Tells rows that lie between two stray quotes from a caption with line breaks."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from cvlnm.data.captions.columns import Columns
from cvlnm.data.names import is_photo

CAPTION_NUMBER = re.compile(r"(#[a-z]{3})?#\d+$")
"""As in Flickr8k's `a.jpg#0`, and Flickr8k-CN's `a.jpg#zhc#0`."""


class _Line(NamedTuple):
    """A line, read as if it were a whole row."""

    name: str
    spaced: bool
    """Prose has a space after its commas, and a saved table has none."""
    closed: bool
    """A quote ends at or before the name, as it does in a caption's last line."""


def names_a_photo(cell: str) -> bool:
    return is_photo(CAPTION_NUMBER.sub("", cell)) or bool(re.fullmatch(r"\S+#\d+", cell))


def rows_among(lines: Sequence[str], separator: str, columns: Columns, photo: str) -> list[int]:
    """Which of the lines of `photo`'s record look like rows. A sound record has one at most."""
    split = {}
    for number, line in enumerate(lines):
        if len(cells := line.split(separator)) > max(columns.image, *columns.captions):
            split[number] = _Line(
                cells[columns.image].strip(' "'),
                cells[max(columns.image, 1)].startswith(" "),
                any(cell.rstrip().endswith('"') for cell in cells[: columns.image + 1]),
            )
    own = next((line for line in split.values() if line.name == photo), None)
    return [
        number
        for number, line in split.items()
        if _is_plainly_a_name(line.name) or (own and (line is own or _resembles_row(line, own)))
    ]


def _is_plainly_a_name(name: str) -> bool:
    return names_a_photo(name) or name.isdecimal()


def _resembles_row(line: _Line, own: _Line) -> bool:
    """Where photos go by free names, any word could be one, so one sign is enough."""
    if line.closed or not line.name:
        return False
    is_code = " " not in line.name and bool(re.search(r"[\d_/]", line.name))
    signs = is_code, line.spaced == own.spaced
    return line.name == own.name or (all(signs) if _is_plainly_a_name(own.name) else any(signs))
