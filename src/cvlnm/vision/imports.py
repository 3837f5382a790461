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
from cvlnm.files import limits
from cvlnm.vision.array_layouts import region_rows
from cvlnm.vision.store import Regions

FAULTS = ValueError, OSError, KeyError, EOFError, zipfile.BadZipFile
BOTTOM_UP_COLUMNS, LXMERT_COLUMNS = 6, 10

logger = logging.getLogger(__name__)


class Arrays(NamedTuple):
    """One photo's arrays as the file has them. An unknown size is zero."""

    features: np.ndarray
    boxes: np.ndarray | None
    size: tuple[int, int] = (0, 0)


class Record(NamedTuple):
    name: str
    place: Callable[[], str]
    read: Callable[[], Arrays]


def import_features(
    paths: Sequence[Path], photos: Sequence[Photo], shard: int, shards: int, skip_damaged: bool
) -> Iterator[tuple[str, Regions]]:
    """Yield ids and regions from one shard's part of each file. Other photos are never decoded."""
    ids = {str(photo.id) for photo in photos}
    by_file = NameIndex((photo.file, str(photo.id)) for photo in photos)
    width, doubts = 0, set[str]()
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
            arrays = record.read()
            rows, doubt = region_rows(*arrays)
            regions = _regions(arrays._replace(features=rows))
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
            if doubt and doubt not in doubts:  # The other records are mostly alike.
                doubts.add(doubt)
                message = "%s: the features of %s have the shape %s. %s"
                logger.warning(message, record.place(), record.name, arrays.features.shape, doubt)
            yield photo_id, regions


def box_folder(features: Path) -> Path | None:
    """Return the folder of boxes beside the features, as `cocobu_box` is beside `cocobu_att`."""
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
    def read(name: str) -> Arrays:
        with np.load(folder / f"{name}.npz") as archive:
            _check_size(sum(x.file_size for x in archive.zip.filelist if x.filename == "feat.npy"))
            has_boxes = boxes and (boxes / f"{name}.npy").exists()
            return Arrays(archive["feat"], np.load(f"{boxes}/{name}.npy") if has_boxes else None)

    boxes = box_folder(folder)
    names = [name.removesuffix(".npz") for name in names_in(folder) if name.endswith(".npz")]
    if not names:
        raise CvlnmError(f"{folder} has no .npz file. List TSV or HDF5 files in data.features.")
    for name in names[own]:
        yield Record(name, partial(str, folder / f"{name}.npz"), partial(read, name))


def _hdf5_records(path: Path, own: slice) -> Iterator[Record]:
    def read(name: str) -> Arrays:
        features, boxes = file[f"{name}_features"], file.get(f"{name}_boxes")
        _check_size(features.nbytes + (0 if boxes is None else boxes.nbytes))
        return Arrays(features[()], None if boxes is None else boxes[()])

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
    """Yield the rows that start in this shard's share of the file's bytes."""
    start, end = (path.stat().st_size * part // shards for part in (shard, shard + 1))
    with path.open("rb") as file:
        if start:
            file.seek(start - 1)
            file.readline(limits.FEATURE_BYTES + 1)
        while (offset := file.tell()) < end:
            if len(row := file.readline(limits.FEATURE_BYTES + 1)) > limits.FEATURE_BYTES:
                raise CvlnmError(
                    f"{path}: the row at byte {offset:,} is longer than the limit of "
                    f"{limits.FEATURE_BYTES // limits.MB} MB. Check data.features."
                )
            cells = row.strip().split(b"\t")
            name = cells[0].decode("utf-8-sig", "replace")
            yield Record(name, partial(_row_at, path, offset), partial(_parse_row, cells))


def _row_at(path: Path, offset: int) -> str:
    with path.open("rb") as file:
        row = 1
        while file.tell() < offset:
            row += bool(file.readline())
    return f"{path}, row {row}"


def _parse_row(cells: Sequence[bytes]) -> Arrays:
    if len(cells) not in (BOTTOM_UP_COLUMNS, LXMERT_COLUMNS):
        raise ValueError(f"the row has {len(cells)} columns, not 6 or LXMERT's 10")
    width, height = map(int, cells[1:3] if len(cells) == BOTTOM_UP_COLUMNS else cells[2:0:-1])
    boxes, features = (
        np.frombuffer(b64decode(cell, validate=True), "<f4").reshape(int(cells[-3]), -1)
        for cell in cells[-2:]
    )
    return Arrays(features, boxes, (width, height))


def _check_size(size: int) -> None:
    if size > limits.FEATURE_BYTES:
        limit = limits.FEATURE_BYTES // limits.MB
        raise ValueError(f"they have {size:,} bytes, and the limit for a photo is {limit} MB")


def _regions(arrays: Arrays) -> Regions:
    """Convert the arrays for the store, with the features in fp16 and NaN for unknown boxes."""
    features, boxes, size = arrays
    with np.errstate(over="ignore"):
        features = features.astype(np.float16)
    if not np.isfinite(features).all():
        raise ValueError("some are not finite in half precision")
    boxes = np.full((len(features), 4), np.nan) if boxes is None else boxes
    return Regions(size, {"object": features, "boxes": boxes.astype(np.float32)})
