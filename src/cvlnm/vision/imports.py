"""Reads the files in which labs hold bottom-up features."""

import logging
import zipfile
from base64 import b64decode
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from cvlnm.data.names import NameIndex, names_in
from cvlnm.data.photos import Photo
from cvlnm.errors import CvlnmError
from cvlnm.vision.store import Regions

FAULTS = ValueError, OSError, KeyError, EOFError, zipfile.BadZipFile
BOTTOM_UP_COLUMNS, LXMERT_COLUMNS = 6, 10

logger = logging.getLogger(__name__)


class Record(NamedTuple):
    name: str
    place: Callable[[], str]
    read: Callable[[], Regions]


def import_features(
    paths: Sequence[Path], photos: Sequence[Photo], shard: int, shards: int, skip_damaged: bool
) -> Iterator[tuple[str, Regions]]:
    """One shard's part of each file. Records of other photos are never decoded."""
    ids = {str(photo.id) for photo in photos}
    by_file = NameIndex((photo.file, str(photo.id)) for photo in photos)
    width = 0
    for record in (record for path in paths for record in _records(path, shard, shards)):
        match [record.name] if record.name in ids else by_file.candidates(record.name):
            case []:
                continue
            case [one, another, *_]:
                raise CvlnmError(
                    f"{record.place()}: {record.name} could be {one} or {another}. "
                    "Give the photos the ids that the features have, in a column image_id."
                )
            case found:
                (photo_id,) = found
        try:
            regions = record.read()
            own = regions.columns["object"].shape[1]
            if own != (width := width or own):
                raise ValueError(f"they are {own} wide, and those before {width}")
        except FAULTS as error:
            fault = f"{record.place()}: the features of {record.name} are damaged ({error})"
            if not skip_damaged:
                remedy = "Mend them, or set features.skip_damaged to true."
                raise CvlnmError(f"{fault}. {remedy}") from error
            logger.warning("%s. They are skipped.", fault)
        else:
            yield photo_id, regions


def box_folder(features: Path) -> Path | None:
    """`cocobu_box`, beside `cocobu_att`."""
    boxes = features.parent / f"{features.name.removesuffix('_att')}_box"
    return boxes if boxes.is_dir() else None


def _records(path: Path, shard: int, shards: int) -> Iterator[Record]:
    if path.is_dir():
        yield from _npz_records(path, slice(shard, None, shards))
    elif path.suffix.lower() in (".h5", ".hdf5"):
        yield from _hdf5_records(path, slice(shard, None, shards))
    else:
        yield from _tsv_records(path, shard, shards)


def _npz_records(folder: Path, own: slice) -> Iterator[Record]:
    def read(name: str) -> Regions:
        with np.load(folder / f"{name}.npz") as archive:
            has_boxes = boxes and (boxes / f"{name}.npy").exists()
            return _regions(archive["feat"], np.load(f"{boxes}/{name}.npy") if has_boxes else None)

    boxes = box_folder(folder)
    names = [name.removesuffix(".npz") for name in names_in(folder) if name.endswith(".npz")]
    if not names:
        raise CvlnmError(f"{folder} has no .npz file. List TSV or HDF5 files in data.features.")
    for name in names[own]:
        yield Record(name, partial(str, folder / f"{name}.npz"), partial(read, name))


def _hdf5_records(path: Path, own: slice) -> Iterator[Record]:
    def read(name: str) -> Regions:
        boxes = file.get(f"{name}_boxes")
        return _regions(file[f"{name}_features"][()], None if boxes is None else boxes[()])

    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise CvlnmError(f"{path} is damaged ({error}). Copy it again.") from error
    with file:
        names = [key.removesuffix("_features") for key in file if key.endswith("_features")]
        if not names:
            raise CvlnmError(f"{path} has no dataset <id>_features. Change data.features.")
        for name in names[own]:
            yield Record(name, partial(str, path), partial(read, name))


def _tsv_records(path: Path, shard: int, shards: int) -> Iterator[Record]:
    """The rows that start in this shard's share of the bytes."""
    start, end = (path.stat().st_size * part // shards for part in (shard, shard + 1))
    with path.open("rb") as file:
        if start:
            file.seek(start - 1)
            file.readline()
        while (offset := file.tell()) < end:
            cells = file.readline().strip().split(b"\t")
            name = cells[0].decode("utf-8-sig", "replace")
            yield Record(name, partial(_row_at, path, offset), partial(_parse_row, cells))


def _row_at(path: Path, offset: int) -> str:
    with path.open("rb") as file:
        row = 1
        while file.tell() < offset:
            row += bool(file.readline())
    return f"{path}, row {row}"


def _parse_row(cells: Sequence[bytes]) -> Regions:
    if len(cells) not in (BOTTOM_UP_COLUMNS, LXMERT_COLUMNS):
        raise ValueError(f"the row has {len(cells)} columns, not 6 or LXMERT's 10")
    width, height = map(int, cells[1:3] if len(cells) == BOTTOM_UP_COLUMNS else cells[2:0:-1])
    boxes, features = (
        np.frombuffer(b64decode(cell, validate=True), "<f4").reshape(int(cells[-3]), -1)
        for cell in cells[-2:]
    )
    return _regions(features, boxes)._replace(size=(width, height))


def _regions(features: np.ndarray, boxes: np.ndarray | None) -> Regions:
    """An unknown box is NaN, and an unknown size zero."""
    if features.ndim < 2 or not features.size:
        raise ValueError(f"their shape is {features.shape}")
    with np.errstate(over="ignore"):
        features = features.reshape(-1, features.shape[-1]).astype(np.float16)
    if not np.isfinite(features).all():
        raise ValueError("some are not finite in half precision")
    boxes = np.full((len(features), 4), np.nan) if boxes is None else boxes
    if boxes.shape != (len(features), 4):
        raise ValueError(f"{len(features)} regions have boxes of the shape {boxes.shape}")
    return Regions((0, 0), {"object": features, "boxes": boxes.astype(np.float32)})
