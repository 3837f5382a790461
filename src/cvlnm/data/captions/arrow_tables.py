"""Parquet and Arrow tables, whose rows hold their photos or name them."""

import hashlib
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from cvlnm.data.captions.columns import NAME_THEM, find_columns, photo_keys, positions_of
from cvlnm.data.captions.entries import Entry, file_name
from cvlnm.data.captions.records import CONVERSATIONS, record_entries
from cvlnm.data.containers import naming_container_in_errors
from cvlnm.data.containers.arrow import Table, embedded_photo, member_of
from cvlnm.data.faults import Faults, NoColumns
from cvlnm.errors import CvlnmError
from cvlnm.settings.data import ColumnSettings

PHOTO_COLUMNS = ("image", "images", "img", "photo", "jpg", "jpeg", "png", "webp", "image_bytes")
KEYS = ("__key__", "key")
"""A sample's name, in tables that were made from WebDataset shards or by img2dataset."""
NAME_DIGITS = 16

type Seen = dict[tuple[Any, ...], str]


def table_entries(
    folder: Path, shard: str, settings: ColumnSettings, faults: Faults, seen: Seen
) -> Iterator[Entry]:
    """Many tables repeat a photo for each caption, so `seen` keeps where each was first."""
    with naming_container_in_errors(path := folder / shard):
        table = Table(str(path))
        column = _photo_column(table.schema, path, settings)
        others = [field.name for field in table.schema if _may_be_read(field)]
        naming = photo_keys(others) + [name for name in KEYS if name in others]
        settings = settings.model_copy(update={"image": column or settings.image})
        _check_columns(read := [column, *others] if column else others, path, settings)
        for row, record in enumerate(table.rows(read)):
            with faults.at(place := f"{shard}, row {row}"):
                if not column:
                    yield from record_entries(place, record, settings, faults)
                    continue
                content, given = embedded_photo(record[column])
                digest = hashlib.sha256(content or b"").digest()
                names = (given, *map(record.get, naming), digest.hex()[:NAME_DIGITS])
                name = posixpath.basename(file_name(next(x for x in names if x not in ("", None))))
                if content is None:  # The photo lies elsewhere, or its download failed.
                    record[column] = given or _absent(record, shard, member_of(column, row, name))
                else:
                    record[column] = f"{shard}/{member_of(column, row, name)}"
                for entry in record_entries(place, record, settings, faults):
                    same = digest, name, entry.id, entry.split
                    file = entry.file if content is None else seen.setdefault(same, entry.file)
                    yield entry._replace(file=file)


def _absent(record: dict[str, Any], shard: str, member: str) -> str | None:
    """A conversation needs no photo, but a caption's is reported as missing."""
    return None if record.keys() & CONVERSATIONS else f"{shard}/{member}"


def _photo_column(schema: pa.Schema, path: Path, settings: ColumnSettings) -> str | None:
    """The one that holds the photos' bytes, if any does."""
    binary = [field.name for field in schema if _holds_bytes(field.type)]
    if settings.image:
        return next((binary[at] for at in positions_of(binary, "image", settings.image)), None)
    usual = [name for name in binary if name.lower() in PHOTO_COLUMNS]
    found = usual or [name for name in binary if pa.types.is_struct(schema.field(name).type)]
    if len(found) > 1:
        raise CvlnmError(
            f"{path}: {found[0]!r} and {found[1]!r} could each be the photo. Set columns.image."
        )
    return found[0] if found else None


def _check_columns(names: list[str], path: Path, settings: ColumnSettings) -> None:
    """Once, so that a wrong name is not blamed on every row."""
    listed = f"Its columns are {', '.join(names)}."
    try:
        if not (set(names) & set(CONVERSATIONS) or find_columns(tuple(names), settings)):
            fault = "it has no columns for the photo and the caption"
            raise NoColumns(f"{path}: {fault}. {NAME_THEM}. {listed}")
    except ValueError as error:
        raise CvlnmError(f"{path}: {error}. {listed}") from None


def _may_be_read(field: pa.Field) -> bool:
    """Other photos and embeddings are large, and not even times always convert to Python."""
    kind = _item_type(field.type)
    is_useless = pa.types.is_temporal(kind) or (pa.types.is_floating(kind) and kind != field.type)
    return not (is_useless or _holds_bytes(kind))


def _holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind := _item_type(kind)):
        return "bytes" in (field.name for field in kind)
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _item_type(kind: pa.DataType) -> pa.DataType:
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    return kind
