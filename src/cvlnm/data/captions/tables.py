"""CSV and TSV, as spreadsheets save them and people type them, and Flickr's token file."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path

from cvlnm.data.captions.columns import NAME_THEM, Columns, find_columns
from cvlnm.data.captions.entries import Entry
from cvlnm.data.faults import Faults
from cvlnm.data.names import PHOTO_SUFFIX
from cvlnm.errors import CvlnmError
from cvlnm.files import read_lines
from cvlnm.settings.data import ColumnSettings

SEPARATORS = "\t,;|"
TITLE_ROWS = 50
_STARTS_WITH_A_PHOTO = re.compile(
    rf'"?[^{SEPARATORS}"]*(?:{PHOTO_SUFFIX}|#\d+)"? *([{SEPARATORS}])', re.IGNORECASE
)
_CAPTION_NUMBER = re.compile(r"#\d+$")


def read_table(path: Path, settings: ColumnSettings, faults: Faults) -> Iterator[Entry]:
    lines = [line.rstrip(" ") for line in read_lines(path)]
    start, separator, header, columns = _find_start(lines, path, settings)
    width = len(header) or 2
    for place, cells in _rows(lines, start, separator):
        if not cells or cells == header:  # Files that were joined repeat their header.
            continue
        if len(cells) > width:
            remedy = "" if header else ", or name the columns in a first row: image, caption, split"
            faults.add(
                place,
                f"it has {len(cells)} cells, and the table {width} columns. "
                f"Put a caption that contains {separator!r} in double quotes{remedy}.",
            )
            continue
        cells += [""] * (width - len(cells))
        cells[columns.image] = _CAPTION_NUMBER.sub("", cells[columns.image])
        with faults.at(place):
            yield columns.entry(place, cells)


def _find_start(
    lines: Sequence[str], path: Path, settings: ColumnSettings
) -> tuple[int, str, list[str], Columns]:
    """The first line, the separator, the header and the columns. Two columns need no header."""
    for start, line in islice(((n, x) for n, x in enumerate(lines) if x.strip()), TITLE_ROWS):
        if photo := _STARTS_WITH_A_PHOTO.match(line):
            if settings == ColumnSettings():
                return start, photo[1], [], Columns(0, [1])
            break
        for separator in SEPARATORS:
            header, _ = _record([line], 0, separator)
            try:
                if columns := find_columns(tuple(header), settings):
                    return start, separator, header, columns
            except ValueError as error:
                fault = f"{path}: row {start + 1}: {error}. Change the setting or the header."
                raise CvlnmError(fault) from None
    raise CvlnmError(
        f"{path} has no row that names the photos' and captions' columns. {NAME_THEM}."
    )


def _rows(lines: Sequence[str], start: int, separator: str) -> Iterator[tuple[str, list[str]]]:
    """After a quoted line break, a spreadsheet and an editor number the rows differently."""
    for row in count(start + 1):
        if start >= len(lines):
            return
        cells, length = _record(lines, start, separator)
        yield f"row {row}" + f" (line {start + 1})" * (row != start + 1), cells
        start += length


def _record(lines: Sequence[str], start: int, separator: str) -> tuple[list[str], int]:
    """Its cells, up to the last that has text, and its number of lines."""
    following = (f"{lines[number]}\n" for number in range(start, len(lines)))
    reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells, length = next(reader), reader.line_num
    except csv.Error:
        cells, length = [], 0
    # A typed caption may open with a quote, which must not swallow the rows below it.
    if not length or any(map(_STARTS_WITH_A_PHOTO.match, lines[start + 1 : start + length])):
        cells, length = lines[start].split(separator), 1
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells, length
