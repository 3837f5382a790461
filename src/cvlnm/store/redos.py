"""Which steps were made again from scratch. The time of a redo is part of its key."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from cvlnm.files.records import read_record
from cvlnm.files.text import write_json

FORMAT, FILE = 1, "redone.json"


class Redo(BaseModel):
    step: str
    time: str
    lineage: str


class Record(BaseModel):
    format: int = FORMAT
    redos: list[Redo] = []


class Redos:
    def __init__(self, store: Path) -> None:
        self._file = store / FILE
        self._earlier = self._read()
        self.now = datetime.now(UTC).isoformat()
        self.asked: set[str] = set()
        """The stages' names and the lineages that this command redoes."""

    @property
    def times(self) -> set[str]:
        return {redo.time for redo in self._earlier}

    def time_of(self, stage: str, lineage: str) -> str | None:
        if self.asked & {stage, lineage}:
            return self.now
        return next((x.time for x in self._earlier[::-1] if x.lineage == lineage), None)

    def enter(self, lineages: Iterable[tuple[str, str]]) -> None:
        """Make later commands use the new runs of these stages and lineages."""
        known = self._read()
        redos = (Redo(step=name, time=self.now, lineage=x) for name, x in sorted(lineages))
        if new := [redo for redo in redos if redo not in known]:
            write_json(self._file, Record(redos=known + new).model_dump())

    def _read(self) -> list[Redo]:
        remedy = "Restore it, or delete it to return to each stage's first run."
        return read_record(self._file, Record, remedy, FORMAT).redos if self._file.exists() else []
