"""CSV and TSV, as spreadsheets save them and people type them, and Flickr's token file."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import count, islice, product
from pathlib import Path

from cvlnm.data.captions.columns import NAME_THEM, USUAL_NAMES, Columns, find_columns
from cvlnm.data.captions.entries import Entry, blank_entry
from cvlnm.data.captions.stray_quotes import CAPTION_NUMBER, names_a_photo, rows_among
from cvlnm.data.faults import Faults
from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.files.cells import from_csv
from cvlnm.files.text import read_lines
from cvlnm.settings.data import ColumnSettings

SEPARATORS = "\t,;|"
TITLE_ROWS = 50
# Flickr8k-CN's token files have a space where Flickr8k's has a tab.
_SPACED_TOKEN = re.compile(r'^([^\s,;|"]+\.\w+(#[a-z]{3})?#\d+) +(?![ \t,;|])')


def read_table(path: Path, settings: ColumnSettings, faults: Faults) -> Iterator[Entry]:
    for place, (names, cells) in table_rows(path, settings, faults):
        with faults.at(place):
            columns = find_columns(names, settings)
            assert columns, "the header was found by its columns"
            is_blank = not any(columns.texts(cells))
            yield (
                blank_entry(place, cells[columns.image])
                if is_blank
                else columns.entry(place, cells)
            )


def table_rows(
    path: Path, settings: ColumnSettings, faults: Faults, rest: str = ""
) -> Iterator[tuple[str, tuple[tuple[str, ...], list[str]]]]:
    """Yield each row's place, and the columns' names with its cells.

    A table without a header has an image, a caption and, if `rest` names them, further columns.
    """
    csv.field_size_limit(limits.LINE_LENGTH)
    lines = [_SPACED_TOKEN.sub("\\1\t", line.rstrip(" ")) for line in read_lines(path)]
    start, separator, header, columns = _find_start(lines, path, settings)
    for place, cells in _rows(lines, start, separator, columns, faults):
        if not cells or cells == header:  # Files that were joined repeat their header.
            continue
        names = tuple(header or ["image", "caption", *[rest] * (len(cells) - 2) * bool(rest)])
        if len(cells) > (width := len(names)):
            remedy = "" if header else ", or name the columns in a first row: image, caption, split"
            faults.add(
                place,
                f"it has {len(cells)} cells, and the table {width} columns. "
                f"Put a caption that contains {separator!r} in double quotes{remedy}.",
            )
            continue
        cells += [""] * (width - len(cells))
        cells[columns.image] = CAPTION_NUMBER.sub("", cells[columns.image])
        yield place, (names, cells)


def _find_start(
    lines: Sequence[str], path: Path, settings: ColumnSettings
) -> tuple[int, str, list[str], Columns]:
    """The first line, the separator, the header and the columns. Two columns need no header."""
    first_lines = islice(((n, x) for n, x in enumerate(lines) if x.strip()), TITLE_ROWS)
    for (start, line), separator in product(first_lines, SEPARATORS):
        cells, _ = _record(lines, start, separator)
        if separator in line and cells and names_a_photo(cells[0]):
            if any(getattr(settings, role) for role in USUAL_NAMES):
                break
            for row, title in enumerate(lines[:start], 1):
                if sum(map(bool, _record([title], 0, separator)[0])) > 1:
                    raise CvlnmError(
                        f"{path}: row {row} has several cells, but starts with no photo's file and "
                        "is no known header. Make the first row: image, caption."
                    )
            return start, separator, [], Columns(0, [1])
        try:
            if columns := find_columns(tuple(cells), settings):
                return start, separator, cells, columns
        except ValueError as error:
            fault = f"{path}: row {start + 1}: {error}. Change the header."
            raise CvlnmError(fault) from None
    raise CvlnmError(
        f"{path} has no row that names the photos' and captions' columns. {NAME_THEM}."
    )


def _rows(
    lines: Sequence[str], start: int, separator: str, columns: Columns, faults: Faults
) -> Iterator[tuple[str, list[str]]]:
    """After a quoted line break, a spreadsheet and an editor number the rows differently."""
    for row in count(start + 1):
        if start >= len(lines):
            return
        cells, length = _record(lines, start, separator)
        place = f"row {row}" + f" (line {start + 1})" * (row != start + 1)
        photo = cells[columns.image] if len(cells) > columns.image else ""
        spanned = lines[start : start + length]
        rows = rows_among(spanned, separator, columns, photo) if length > 1 else []
        if len(rows) > 1:
            faults.add(
                place,
                f"a quote opens here and takes in line {start + rows[1] + 1}, which looks like a "
                "row of its own. Remove the quote, or else the line break.",
            )
        else:
            yield place, cells
        start += length


def _record(lines: Sequence[str], start: int, separator: str) -> tuple[list[str], int]:
    """Return a row's cells, up to the last that has text, and its number of lines."""
    # Flickr's token file quotes nothing, so a quote in it never reaches the next line.
    is_token = CAPTION_NUMBER.search(lines[start].partition("\t")[0]) and "\t" in lines[start]
    following = (f"{lines[n]}\n" for n in range(start, start + 1 if is_token else len(lines)))
    reader = csv.reader(following, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells, length = next(reader), reader.line_num
    except csv.Error:  # A typed caption may open with a quote.
        cells, length = lines[start].split(separator), 1
    cells = [from_csv(cell.strip()) for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells, length
