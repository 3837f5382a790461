"""The store's record of the steps that were asked for, and of the experiments that asked."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from pydantic import BaseModel

from cvlnm.files.digests import fingerprint
from cvlnm.files.records import read_record
from cvlnm.files.text import write_json
from cvlnm.store.step import Step

FORMAT = 3


class Entry(BaseModel):
    dataset: str
    settings: dict[str, Any]
    run: str
    """What it has in common with itself at any other length."""
    reads: list[str]
    version: int = 1
    sources: dict[str, str] | None = None
    """Their digests, which format 1 did not record."""
    redone_at: str | None = None
    edit: str = ""
    migrated: bool = False
    """Whether an earlier release planned it, which may have had other defaults."""

    @classmethod
    def of(cls, step: Step) -> Self:
        return cls(
            dataset=step.settings.dataset,
            settings={**step.choices, **({"length": step.length} if step.length else {})},
            run=fingerprint(step.lineage, step.redone_at),
            reads=[earlier.id for earlier in (*step.upstream.values(), *step.downloads)],
            version=step.version,
            sources=step.digests,
            redone_at=step.redone_at,
            edit=step.edit,
        )


class Ledger(BaseModel):
    format: int = FORMAT
    steps: dict[str, Entry] = {}
    """Each step, by its id."""
    uses: dict[str, dict[str, dict[str, str]]] = {}
    """The id that each address had when it was last asked for, by data set and experiment."""
    published: dict[str, str] = {}
    """The id of the step that each file of an experiment's folder was last made from."""

    @classmethod
    def of(cls, store: Path) -> Self:
        if not (file := store / "ledger.json").exists():
            return cls()
        return read_record(file, cls, "Restore it, or delete it, which loses no result.", FORMAT)

    def with_descendants(self, steps: Iterable[str]) -> set[str]:
        """Return these ids, and those of all steps that were made from them."""
        found = set(steps)
        while more := {x for x in self.steps.keys() - found if found & {*self.steps[x].reads}}:
            found |= more
        return found

    def at_any_length(self, step: str) -> list[str]:
        """Return the step, and those that differ from it only in their length."""
        if step not in self.steps:
            return [step]
        return [other for other, entry in self.steps.items() if entry.run == self.steps[step].run]


@contextmanager
def changing(store: Path) -> Iterator[Ledger]:
    with FileLock(store / "ledger.lock"):
        yield (ledger := Ledger.of(store))
        write_json(store / "ledger.json", ledger.model_dump())


def enter(store: Path, steps: Iterable[Step], uses: Iterable[tuple[str, str, Step]]) -> None:
    """Record steps. `uses` gives a step after its experiment and its address there."""
    with changing(store) as ledger:
        ledger.steps |= {step.id: Entry.of(step) for step in steps}
        for experiment, address, step in uses:
            of_dataset = ledger.uses.setdefault(step.settings.dataset, {})
            of_dataset.setdefault(experiment, {})[address] = step.id


def note_published(step: Step, files: Iterable[Path]) -> None:
    with changing(step.store) as ledger:
        ledger.published |= {x.relative_to(step.store.parent).as_posix(): step.id for x in files}
