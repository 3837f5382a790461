"""The feature store: HDF5 shards that hold each photo's regions end to end, and their index."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from pydantic import BaseModel

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import replacing
from cvlnm.files.digests import file_digest
from cvlnm.files.records import check_format, read_record
from cvlnm.files.text import write_json
from cvlnm.vision.extents import Extents

FORMAT, INDEX_FORMAT = 1, 2
FEATURE_SETS = ("object", "attribute")
CHUNK_ROWS = 16


class Regions(NamedTuple):
    size: tuple[int, int]
    """The photo's width and height."""
    columns: dict[str, np.ndarray]
    """The feature sets and what else is known of the regions, one row a region."""


class Place(NamedTuple):
    shard: Path
    row: int


def write_shard(path: Path, photos: Iterable[tuple[str, Regions]]) -> None:
    ids, sizes, offsets = [], [], [0]
    with replacing(path) as partial, h5py.File(partial, "w") as shard:
        shard.attrs["format"] = FORMAT
        for photo_id, regions in photos:
            for name, rows in regions.columns.items():
                append(shard, name, rows)
            ids.append(photo_id)
            sizes.append(regions.size)
            offsets.append(len(shard[FEATURE_SETS[0]]))
        if ids and "attribute" not in shard:  # One set serves as both, and is stored once.
            shard["attribute"] = shard["object"]
        shard.create_dataset("ids", data=ids, dtype=h5py.string_dtype())
        shard["sizes"] = np.array(sizes, dtype=np.int32).reshape(-1, 2)
        shard["offsets"] = np.array(offsets, dtype=np.int64)


def append(shard: h5py.File, name: str, rows: np.ndarray) -> None:
    if name not in shard:
        row = rows.shape[1:]
        shard.create_dataset(
            name, (0, *row), rows.dtype, maxshape=(None, *row), chunks=(CHUNK_ROWS, *row)
        )
    column = shard[name]
    column.resize(len(column) + len(rows), axis=0)
    column[-len(rows) :] = rows


def write_index(
    path: Path,
    shards: Sequence[Path],
    extractor: dict[str, Any],
    places: Mapping[str, Place] | None = None,
) -> None:
    """Write the index. Without the `places` of the photos, the shards' own ids count."""
    places = places or {photo: place for shard in shards for photo, place in places_in(shard)}
    files = dict.fromkeys([*shards, *(place.shard for place in places.values())])
    numbers = {shard: number for number, shard in enumerate(files)}
    index = Index(
        format=INDEX_FORMAT,
        extractor=extractor,
        shards={shard.name: file_digest(shard) for shard in files},  # To verify a copy by.
        photos={photo: (numbers[shard], row) for photo, (shard, row) in places.items()},
    )
    write_json(path, index.model_dump(), indent=None)


def places_in(shard: Path) -> list[tuple[str, Place]]:
    ids = open_shard(shard)["ids"].asstr()[:]
    return [(photo, Place(shard, row)) for row, photo in enumerate(ids)]


class Index(BaseModel):
    format: int
    extractor: dict[str, Any]
    shards: dict[str, str]
    photos: dict[str, tuple[int, int]] | None = None
    """The shard's number, and the row there. Format 1 has none."""


def read_index(path: Path) -> Index:
    return read_record(path, Index, "Delete it, and run the same command.", INDEX_FORMAT)


class Shard:
    def __init__(self, path: Path) -> None:
        self.path, self.columns = path, dict(open_shard(path))
        self.offsets = self.columns["offsets"][:].tolist()
        self.sets = {name: self.columns[name] for name in FEATURE_SETS if name in self.columns}

    @cached_property
    def extents(self) -> dict[str, Extents]:
        return {name: Extents(column) for name, column in self.sets.items()}


class FeatureStore:
    """Reads one photo at a time, so a store can be far larger than memory."""

    def __init__(self, path: Path) -> None:
        index = read_index(path)
        self.extractor = index.extractor
        files, photos = [path.parent / name for name in index.shards], index.photos or {}
        places = {photo: Place(files[n], row) for photo, (n, row) in photos.items()}
        if index.photos is None:
            places = {photo: place for file in files for photo, place in places_in(file)}
        shards = {file: Shard(file) for file in files}
        self._rows = {
            photo: (shards[file], slice(*shards[file].offsets[row : row + 2]), row)
            for photo, (file, row) in places.items()
        }
        sets = [shard.sets for shard in shards.values() if shard.sets]
        self.widths = {column.shape[1] for own in sets for column in own.values()}
        """A whole store has one."""
        self.dtype = np.result_type("f2", *{x.dtype for own in sets for x in own.values()})
        self.has_one_set = all(own["object"] == own["attribute"] for own in sets)
        """Whether the same features serve as both sets."""

    def __contains__(self, photo_id: int | str) -> bool:
        return str(photo_id) in self._rows

    def count(self, photo_id: int | str) -> int:
        """Return the number of a photo's regions."""
        _, rows, _ = self._rows[str(photo_id)]
        return rows.stop - rows.start

    def read(self, photo_id: int | str, column: str) -> np.ndarray:
        shard, rows, _ = self._rows[str(photo_id)]
        return shard.columns[column][rows]

    def read_padded(self, photo_ids: Sequence[int | str], name: str, out: np.ndarray) -> None:
        """A feature set into `out` [photos, regions, width]. Threads can do so side by side."""
        for photo_id, own in zip(photo_ids, out, strict=True):
            shard, rows, _ = self._rows[str(photo_id)]
            count = rows.stop - rows.start
            try:
                shard.extents[name].read_into(rows, own[:count])
            except OSError as error:
                raise damaged(shard.path, error) from error
            if count < len(own):
                own[count:].view(np.uint8).fill(0)

    def size(self, photo_id: int | str) -> tuple[int, int]:
        """Width and height, or zeros where an imported file does not give them."""
        shard, _, row = self._rows[str(photo_id)]
        width, height = shard.columns["sizes"][row].tolist()
        return width, height


def open_shard(path: Path) -> h5py.File:
    try:
        shard = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise damaged(path, error) from error
    check_format(path, shard.attrs["format"], FORMAT)
    return shard


def damaged(path: Path, error: OSError) -> CvlnmError:
    return CvlnmError(
        f"{path} is missing or damaged ({error}). Delete it and any features.json beside it, "
        "and run the same command, which extracts that shard alone."
    )
