"""Gives a stage other keys once the user has edited its source code.

The code that a store first runs a stage with has an empty label, and any other code has its
digest as a label. The label is part of the key, so undoing an edit brings the old results back.
If the user keeps their models, finished steps of the earlier labels are taken too, but new steps
always get the label of the code that makes them.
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
    labels: dict[str, list[str]]
    """Each code's own label and then any that it keeps, by the fingerprint of its files."""

    @property
    def current(self) -> list[str]:
        return self.labels[fingerprint(self.files)]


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

    def labels_of(self, stage: Any) -> list[str]:
        if stage.name not in self._now:
            defaults = Settings().model_dump(mode="json", include=set(stage.sections))
            files = code_digests(*stage.rules) | {DEFAULTS: fingerprint(defaults)}
            before = self._before.get(stage.name)
            own = self._choose(stage.name, before, files) if before else [""]
            labels = (before.labels if before else {}) | {fingerprint(files): own}
            self._now[stage.name] = Used(release=self._release, files=files, labels=labels)
        return self._now[stage.name].current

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

    def enter(self, needed: Collection[str], stages: Iterable[Any]) -> None:
        """Count later edits from today's code, for the needed stages and any that are new."""
        for stage in (new := [stage for stage in stages if stage.name not in self._before]):
            self.labels_of(stage)
        now = {name: self._now[name] for name in {*needed, *(x.name for x in new)} & {*self._now}}
        write_json(self._store / FILE, Record(stages=self._read().stages | now).model_dump())

    def _choose(self, name: str, before: Used, files: dict[str, str]) -> list[str]:
        code = fingerprint(files)
        if code in before.labels:
            return before.labels[code][: 1 if self._choice == "redo" else None]
        if before.release != self._release and before.current == [""]:
            return [""]
        if self._choice == "redo" or not self._leads_to_a_training(name):
            return [code]
        if self._choice == "ask":
            changed = dict(sorted(before.files.items() ^ files.items()))
            self._undecided[name] = [file.removeprefix("shipped/") for file in changed]
        return [code, *before.current]

    def _leads_to_a_training(self, name: str) -> bool:
        ledger = Ledger.of(self._store)
        steps = ledger.with_descendants(x for x in ledger.steps if x.startswith(f"{name}/"))
        return any((self._store / step / RUN_POINTER).exists() for step in steps)

    def _read(self) -> Record:
        if not (file := self._store / FILE).exists():
            return Record()
        remedy = "Restore it, or delete it to return to the results of the unedited code."
        return read_record(file, Record, remedy, FORMAT)
