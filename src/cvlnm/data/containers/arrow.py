"""Streams a Parquet or Arrow file. A photo in one is the member `column-row/name`."""

import mmap
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from cvlnm.data.photos import only_photo

BATCH_ROWS = 8
_MEMBER = re.compile(r"(.*)-(\d+)/[^/]+")


def member_of(column: str, row: int, name: str) -> str:
    return f"{column}-{row}/{name}"


def embedded_photo(cell: Any) -> tuple[bytes | None, str | None]:
    """Return the bytes and path in Hugging Face's `Image`, in a list of one, or in bare bytes."""
    cell = only_photo(cell)
    return (cell["bytes"], cell.get("path")) if isinstance(cell, dict) else (cell, None)


class Table:
    def __init__(self, path: str) -> None:
        self._parquet, self._starts = None, [0]
        if path.lower().endswith(".parquet"):
            # By default, pyarrow would hold a whole row group, which may be the whole file.
            self._parquet = pq.ParquetFile(path, buffer_size=2**16, pre_buffer=False)
            groups = map(self._parquet.metadata.row_group, range(self._parquet.num_row_groups))
            self._starts = [0, *accumulate(group.num_rows for group in groups)]
            self.schema = self._parquet.schema_arrow
        else:
            with open(path, "rb") as file:  # noqa: PTH123
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self.schema = self._arrow_reader().schema
        self._column, self._row, self._cell = "", -1, None
        self._cells: Iterator[tuple[int, Any]] = iter(())

    def rows(self, columns: list[str]) -> Iterator[dict[str, Any]]:
        return (row for batch in self._batches(columns) for row in batch.to_pylist())

    def position(self, member: str) -> int:
        return int(parts[2]) if (parts := _MEMBER.fullmatch(member)) else -1

    def read(self, member: str) -> bytes:
        """Goes on from the last photo if it can, and else from the start of the row group."""
        if not (parts := _MEMBER.fullmatch(member)) or parts[1] not in self.schema.names:
            raise KeyError(member)
        column, row = parts[1], int(parts[2])
        group = bisect_right(self._starts, row) - 1
        if column != self._column or not self._starts[group] <= self._row <= row:
            cells = (cell for batch in self._batches([column], group) for cell in batch.column(0))
            self._row, self._cells = -1, enumerate(cells, self._starts[group])
        self._column = ""  # After a failure, the next read starts afresh.
        while self._row < row:
            self._row, self._cell = next(self._cells, (row, None))
        self._column = column
        content, _ = embedded_photo(None if self._cell is None else self._cell.as_py())
        if not isinstance(content, bytes):
            raise KeyError(member)
        return content

    def _batches(self, columns: list[str], first_group: int = 0) -> Iterator[pa.RecordBatch]:
        if self._parquet:
            for group in range(first_group, self._parquet.num_row_groups):
                yield from self._parquet.iter_batches(BATCH_ROWS, [group], columns, False)
            return
        batches = reader = self._arrow_reader()
        if isinstance(reader, pa.ipc.RecordBatchFileReader):
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            batch.validate(full=True)  # Arrow trusts a file's offsets, and would crash on bad ones.
            for start in range(0, len(batch), BATCH_ROWS):
                yield batch.select(columns).slice(start, BATCH_ROWS)
                self._map.madvise(mmap.MADV_DONTNEED)  # Or the pages read would stay resident.

    def _arrow_reader(self) -> Any:
        """`save_to_disk` writes Arrow's stream format, and others its file format."""
        open_reader = pa.ipc.open_file if self._map[:6] == b"ARROW1" else pa.ipc.open_stream
        return open_reader(pa.py_buffer(self._map))
