"""A step: one cached result of a stage, named by everything that shapes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cvlnm.data.names import names_in
from cvlnm.files.digests import file_digest, fingerprint
from cvlnm.files.text import read_json, write_json
from cvlnm.settings import Settings
from cvlnm.store.redos import Redos
from cvlnm.store.sources import Source

CHECKPOINTS = "checkpoints"
MADE_WITH = "made_with.json"
"""The software of a step's job. It is written last, so it also marks the step as finished."""
RUN_POINTER = "checkpoints.json"
"""Names a training step's run folder."""


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    stage: Any
    """Its declaration."""
    settings: Settings
    choices: Mapping[str, Any]
    """Those of `settings` that shape this result, where they are not at their defaults."""
    length: int | None = None
    """Of a training step, in epochs or iterations."""
    upstream: Mapping[str, "Step"] = field(default_factory=dict)
    sources: Mapping[str, Source] = field(default_factory=dict)
    redos: Redos = field(default_factory=Redos)

    @property
    def name(self) -> str:
        return self.stage.name

    @property
    def recipe(self) -> tuple[Any, ...]:
        return self.name, self.stage.version, self.choices

    @property
    def digests(self) -> dict[str, str]:
        return {name: source.digest for name, source in self.sources.items() if source.digest}

    @cached_property
    def lineage(self) -> str:
        """What runs that differ only in their length have in common."""
        return self.lineage_with({name: x.key for name, x in self.upstream.items()}, self.digests)

    def lineage_with(self, upstream_keys: Mapping[str, str], digests: Mapping[str, str]) -> str:
        return fingerprint(*self.recipe, self.settings.dataset, upstream_keys, digests)

    @property
    def redone_at(self) -> str | None:
        return self.redos.time_of(self.name, self.lineage)

    @cached_property
    def key(self) -> str:
        return self.key_of(self.lineage)

    def key_of(self, lineage: str) -> str:
        return fingerprint(lineage, self.length, self.redos.time_of(self.name, lineage))

    @property
    def id(self) -> str:
        return f"{self.name}/{self.key}"

    @property
    def folder(self) -> Path:
        return self.settings.results_dir / "store" / self.id

    def file(self, output: str) -> Path:
        return self.folder / self.stage.outputs[output]

    @property
    def is_finished(self) -> bool:
        return (self.folder / MADE_WITH).exists()

    @property
    def downloads(self) -> list["Step"]:
        """The steps that fetch its sources."""
        return list(dict.fromkeys(step for s in self.sources.values() for step in s.made_by))

    @cached_property
    def ancestry(self) -> list["Step"]:
        """All that this step needs, each after its own needs, and then itself."""
        return [*dict.fromkeys(x for step in self.upstream.values() for x in step.ancestry), self]

    def run_folder(self, *inputs: Path | str, choices: Mapping[str, Any] | None = None) -> Path:
        """Where checkpoints go. Snakemake does not know this folder, so it never empties it.

        It is named by the inputs' content, so an upstream step that runs again to the same
        result costs no training. A text stands for itself. `choices` are those that shape the
        checkpoints, if not all do.
        """
        recipe = self.recipe if choices is None else (*self.recipe[:-1], choices)
        contents = [digest for given in inputs for digest in _digests(given)]
        runs = self.settings.results_dir / "store" / CHECKPOINTS
        # A redo outlives such a rerun too, or the run that it replaced would come back.
        latest = runs / f"{self.name}-{fingerprint(*recipe, contents)}.redone"
        if time := self.redone_at:
            write_json(latest, time)
        elif latest.exists() and read_json(latest) in self.redos.times:  # Or it was undone.
            time = read_json(latest)
        return runs / f"{self.name}-{fingerprint(*recipe, time, contents)}"


def checkpoints_of(step_folder: Path) -> Path | None:
    """The run folder of a step whose training has begun."""
    if not (pointer := step_folder / RUN_POINTER).exists():
        return None
    name = read_json(pointer, "Delete it. No result is lost.")
    return step_folder.parents[1] / CHECKPOINTS / str(name)


def _digests(given: Path | str) -> list[str]:
    if isinstance(given, str):
        return [given]
    return [file_digest(given / name) for name in (names_in(given) if given.is_dir() else ["."])]
