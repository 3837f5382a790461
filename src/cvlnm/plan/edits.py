"""Gives a stage other keys once the user has edited its source code.

The code that a store first runs a stage with has an empty label, and any other code has its
digest as a label. The label is part of the key, so undoing an edit brings the old results back.
An upgrade keeps the empty label, since a release that changes a result raises the stage's version.
After an edit, it counts as another one, since it may have undone that edit.
"""

from collections.abc import Collection, Iterable
from importlib.metadata import version
from pathlib import Path
from textwrap import shorten
from typing import Any

from pydantic import BaseModel

from cvlnm.errors import CvlnmError
from cvlnm.files.digests import fingerprint
from cvlnm.files.records import read_record
from cvlnm.files.text import write_json
from cvlnm.settings import Settings
from cvlnm.store.code import code_digests
from cvlnm.store.ledger import Ledger
from cvlnm.store.step import RUN_POINTER

FORMAT, FILE = 1, "source.json"
DEFAULTS = "the defaults in settings/"


class Used(BaseModel):
    """The source code that a stage last ran with."""

    release: str
    files: dict[str, str]
    label: str
    labels: dict[str, str]
    """The label of all code that it has ever run with, by that code's fingerprint."""


class Record(BaseModel):
    format: int = FORMAT
    stages: dict[str, Used] = {}


class Edits:
    def __init__(self, store: Path, choice: str) -> None:
        """`choice` is the setting `edited_source`."""
        self._store, self._choice, self._release = store, choice, version("cvlnm")
        self._before = self._read().stages
        self._now: dict[str, Used] = {}
        self._undecided: dict[str, list[str]] = {}

    def label_of(self, stage: Any) -> str:
        if stage.name not in self._now:
            defaults = Settings().model_dump(mode="json", include=set(stage.sections))
            files = code_digests(*stage.rules) | {DEFAULTS: fingerprint(defaults)}
            before = self._before.get(stage.name)
            label = self._choose(stage.name, before, files) if before else ""
            labels = (before.labels if before else {}) | {fingerprint(files): label}
            self._now[stage.name] = Used(
                release=self._release, files=files, label=label, labels=labels
            )
        return self._now[stage.name].label

    def check(self, stages: Collection[str]) -> None:
        """Raise if edits to these stages would repeat a training, and the user has not chosen."""
        if names := [name for name in self._undecided if name in stages]:
            files = dict.fromkeys(file for name in names for file in self._undecided[name])
            raise CvlnmError(
                f"cvlnm's source code has changed ({shorten(', '.join(files), 200)}). It is used "
                f"by {', '.join(names)}, so stored models would train again. Run the command once "
                "with one of these after --config:\n"
                "  edited_source=redo  trains them again with the edited code, and keeps the old "
                "runs.\n"
                "  edited_source=keep  keeps them, and repeats only decoding and scoring."
            )

    def enter(self, stages: Iterable[str]) -> None:
        """Make later commands count edits from the code that these stages now run with."""
        now = {name: self._now[name] for name in stages if name in self._now}
        write_json(self._store / FILE, Record(stages=self._read().stages | now).model_dump())

    def _choose(self, name: str, before: Used, files: dict[str, str]) -> str:
        code = fingerprint(files)
        if code in before.labels:
            return before.labels[code]
        if before.release != self._release and not before.label:
            return ""
        if self._choice == "redo" or not self._leads_to_a_training(name):
            return code
        if self._choice == "ask":
            changed = dict(sorted(before.files.items() ^ files.items()))
            self._undecided[name] = [file.removeprefix("shipped/") for file in changed]
        return before.label

    def _leads_to_a_training(self, name: str) -> bool:
        ledger = Ledger.of(self._store)
        steps = ledger.with_descendants(x for x in ledger.steps if x.startswith(f"{name}/"))
        return any((self._store / step / RUN_POINTER).exists() for step in steps)

    def _read(self) -> Record:
        if not (file := self._store / FILE).exists():
            return Record()
        remedy = "Restore it, or delete it to return to the results of the unedited code."
        return read_record(file, Record, remedy, FORMAT)
