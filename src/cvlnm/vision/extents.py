"""Reads an HDF5 dataset's rows straight from its file, since h5py serves one thread at a time."""

import os
from bisect import bisect_right
from typing import Any

import h5py
import numpy as np


class Extents:
    """The stretches of the file that hold a dataset's bytes."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset, self._dtype = dataset, dataset.dtype
        self._file = dataset.file.id.get_vfd_handle()
        self._row_bytes = dataset.shape[1] * dataset.dtype.itemsize
        self._starts: list[int] = []
        self._shifts: list[int] = []
        """Each extent's offset from a byte's place in the dataset to its place in the file."""
        if is_plain(dataset):
            dataset.id.chunk_iter(self._add)
            self._starts.append(len(dataset) * self._row_bytes)

    def _add(self, chunk: Any) -> None:
        start = chunk.chunk_offset[0] * self._row_bytes
        if [shift := chunk.byte_offset - start] != self._shifts[-1:]:
            self._starts.append(start)
            self._shifts.append(shift)

    def read_into(self, rows: slice, out: np.ndarray) -> None:
        if not self._shifts or out.dtype != self._dtype:
            out[:] = self._dataset[rows]
            return
        rest, at = out.data.cast("B"), rows.start * self._row_bytes
        while rest:
            extent = bisect_right(self._starts, at) - 1
            part = rest[: self._starts[extent + 1] - at]
            if not (count := os.preadv(self._file, [part], at + self._shifts[extent])):
                raise OSError("it has been cut short")
            rest, at = rest[count:], at + count


def is_plain(dataset: h5py.Dataset) -> bool:
    """Tell if the dataset has uncompressed chunks of whole rows. A user may have repacked it."""
    whole_rows = dataset.chunks and dataset.chunks[1:] == dataset.shape[1:]
    return bool(whole_rows) and not dataset.id.get_create_plist().get_nfilters()
