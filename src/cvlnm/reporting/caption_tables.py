"""Tables of photos and their captions, which grow row by row and which training can read."""

import csv
import io
import json
import os
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import replacing
from cvlnm.files.cells import for_csv, from_csv
from cvlnm.files.folders import naming_file_in_errors
from cvlnm.files.text import read_lines

SUFFIXES = (".csv", ".jsonl", ".parquet")
PARQUET_SECONDS = 10
"""Parquet cannot be added to, so it is written anew at most this often."""
REMEDY = "Give --output a new name, and this file to --given."


class Row(NamedTuple):
    image: str
    caption: str
    confidence: float | None
    """It is None for a caption that a person gave."""


def write_table(path: Path, rows: Sequence[Row]) -> None:
    with replacing(path) as partial:
        if path.suffix.lower() == ".parquet":
            import pyarrow as pa  # Slow to import.
            from pyarrow import parquet

            schema = pa.schema(
                zip(Row._fields, (pa.string(), pa.string(), pa.float64()), strict=True)
            )
            parquet.write_table(pa.Table.from_pylist([x._asdict() for x in rows], schema), partial)
        else:
            # Excel takes a file for UTF-8 only if it starts with a byte order mark.
            header = f"\ufeff{','.join(Row._fields)}\r\n" * (path.suffix.lower() == ".csv")
            partial.write_bytes(header.encode() + _lines(path, rows))


class CaptionTable:
    """The table of `cvlnm caption --output`. It names each photo from its own folder."""

    takes_confidence = True

    def __init__(self, path: Path) -> None:
        self._path, self._written_at = path, 0.0
        self._is_parquet = path.suffix.lower() == ".parquet"
        with naming_file_in_errors(path, REMEDY):
            self._rows = _read(path) if path.exists() and path.stat().st_size else []
        self._done = {os.path.normpath(row.image) for row in self._rows if row.caption.strip()}

    def has(self, photo: Path) -> bool:
        return self._name(photo) in self._done

    def begin(self, photos: Collection[Path]) -> None:
        """Remove any rows of the photos that are about to be captioned, such as blank ones."""
        names = set(map(self._name, photos))
        self._rows = [row for row in self._rows if os.path.normpath(row.image) not in names]
        write_table(self._path, self._rows)

    def add(self, photo: Path, caption: str, confidence: float | None) -> None:
        self._rows.append(Row(self._name(photo), caption, confidence))
        if not self._is_parquet:
            with self._path.open("ab") as file:
                file.write(_lines(self._path, self._rows[-1:]))
        elif time.monotonic() - self._written_at > PARQUET_SECONDS:
            self.end()

    def end(self) -> None:
        if self._is_parquet:
            write_table(self._path, self._rows)
            self._written_at = time.monotonic()

    def _name(self, photo: Path) -> str:
        name = os.path.relpath(photo, self._path.parent)
        if name.encode(errors="replace").decode() != name:
            raise CvlnmError(f"{name!a} is not named in UTF-8, so no table can list it. Rename it.")
        return name


def _lines(path: Path, rows: Iterable[Row]) -> bytes:
    if path.suffix.lower() == ".jsonl":
        return "".join(f"{json.dumps(x._asdict(), ensure_ascii=False)}\n" for x in rows).encode()
    csv.writer(text := io.StringIO()).writerows(
        (for_csv(row.image), for_csv(row.caption), row.confidence) for row in rows
    )
    return text.getvalue().encode()


def _read(path: Path) -> list[Row]:
    """Read a table with exactly our columns, since any others would be lost when it is written."""
    if path.suffix.lower() == ".parquet":
        from pyarrow import parquet

        records = parquet.read_table(path).to_pylist()
    elif path.suffix.lower() == ".jsonl":
        records = [json.loads(line) for line in read_lines(path) if line.strip()]
    else:
        table = csv.DictReader((f"{line}\n" for line in read_lines(path)), restval="", strict=True)
        records = [x for x in table if any(x.values())]
        if table.fieldnames != list(Row._fields):
            records = [{}]
    if any(tuple(record) != Row._fields for record in records):
        raise CvlnmError(f"{path} has other columns than {', '.join(Row._fields)}. {REMEDY}")
    rows = [Row(**record)._replace(caption=record["caption"] or "") for record in records]
    if path.suffix.lower() == ".csv":
        return [x._replace(image=from_csv(x.image), caption=from_csv(x.caption)) for x in rows]
    return rows
