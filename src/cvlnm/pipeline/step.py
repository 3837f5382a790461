"""A step: one cached result in the store, named by everything that shapes it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from cvlnm.files import file_digest, fingerprint, read_json, write_json
from cvlnm.pipeline.sources import Source, files_in
from cvlnm.settings import Settings

# Raise a step's version when its code, or a default of its settings, changes its result.
VERSIONS = {
    "demo": 1,
    "download": 1,
    "stanza": 1,
    "links": 1,
    "photo_list": 1,
    "photos": 1,
    "corpus": 1,
    "visual_genome": 1,
    "object_branch": 1,
    "detector": 1,
    "features": 1,
    "tags": 1,
    "modules": 1,
    "triplets": 1,
    "xe": 1,
    "scst": 1,
    "ensemble": 1,
    "captions": 1,
    "scores": 1,
    "diagnostics": 1,
}


@dataclass(frozen=True, eq=False)
class Step:
    name: str
    settings: Settings
    choices: Mapping[str, Any]
    """Those of `settings` that shape this result, where they are not at their defaults."""
    length: int | None
    """Of a training step, in epochs or iterations."""
    upstream: Mapping[str, "Step"]
    sources: Mapping[str, Source]
    takes: Mapping[str, str]
    """The time of the latest redo of each lineage that has had one."""

    @cached_property
    def lineage(self) -> str:
        """What runs that differ only in their length have in common."""
        upstream = {name: step.key for name, step in self.upstream.items()}
        contents = {name: source.digest for name, source in self.sources.items() if source.digest}
        return fingerprint(*self._recipe, self.settings.dataset, upstream, contents)

    @cached_property
    def key(self) -> str:
        return fingerprint(self.lineage, self.length, self.takes.get(self.lineage))

    @property
    def folder(self) -> Path:
        return self.settings.results_dir / "store" / self.name / self.key

    @property
    def downloads(self) -> list["Step"]:
        """The steps that fetch its sources."""
        return list(dict.fromkeys(step for s in self.sources.values() for step in s.made_by))

    def run_folder(self, *inputs: Path) -> Path:
        """Where checkpoints go. Snakemake does not know this folder, so it never empties it.

        It is named by the inputs' content, so an upstream step that runs again to the same
        result costs no training.
        """
        files = [f for path in inputs for f in (files_in(path) if path.is_dir() else [path])]
        contents = [file_digest(file) for file in files]
        runs = self.settings.results_dir / "store" / "checkpoints"
        # A redo outlives such a rerun too, or the run that it replaced would come back.
        latest = runs / f"{self.name}-{fingerprint(*self._recipe, contents)}.redone"
        take = self.takes.get(self.lineage)
        if take:
            write_json(latest, take)
        elif latest.exists():
            take = read_json(latest)
        return runs / f"{self.name}-{fingerprint(*self._recipe, take, contents)}"

    def ancestry(self) -> Iterator["Step"]:
        """This step and all that it needs, some more than once."""
        for step in self.upstream.values():
            yield from step.ancestry()
        yield self

    @property
    def _recipe(self) -> tuple[Any, ...]:
        return self.name, VERSIONS[self.name], self.choices
