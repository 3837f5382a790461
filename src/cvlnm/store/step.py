"""A step: one cached result of a stage, named by everything that shapes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cvlnm.files.digests import fingerprint
from cvlnm.files.text import read_json
from cvlnm.settings import Settings
from cvlnm.store.sources import Source

CHECKPOINTS = "checkpoints"
MADE_WITH = "made_with.json"
"""The software of a step's job. It is written last, so it also marks the step as finished."""
RUN_POINTER = "checkpoints.json"
"""Names a training step's run folder."""
TITLES = {"xe": "XE", "deliberator": "Deliberator", "scst": "SCST"}
"""The stages that train the captioner, and their names in logs, curves and model cards."""


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    name: str
    """Its stage's name, which is also its folder's in the store."""
    settings: Settings
    choices: Mapping[str, Any]
    """The settings that shape this result, where they are not at their defaults."""
    version: int = 1
    length: int | None = None
    """A training's epochs or iterations, if a longer run may go on from a shorter one."""
    upstream: Mapping[str, "Step"] = field(default_factory=dict)
    sources: Mapping[str, Source] = field(default_factory=dict)
    """The user's files that it reads, or the downloads that stand in for them."""
    code: Mapping[str, str] = field(default_factory=dict)
    """The digests of the source files that it was planned with."""
    edit: str = ""
    """Names that source code, if the user has edited it since the store first ran this stage."""
    redone_at: str | None = None
    is_shared: bool = False
    """Whether all data sets share it, as they do a download. Their names are then in no key."""

    @property
    def recipe(self) -> tuple[Any, ...]:
        return self.name, self.version, self.choices, *filter(None, [self.edit])

    @property
    def digests(self) -> dict[str, str]:
        return {name: source.digest for name, source in self.sources.items() if source.digest}

    @cached_property
    def lineage(self) -> str:
        """Return what runs that differ only in their length, or by a redo, have in common."""
        keys = {name: earlier.key for name, earlier in self.upstream.items()}
        dataset = "" if self.is_shared else self.settings.dataset
        return fingerprint(*self.recipe, dataset, keys, self.digests)

    @cached_property
    def key(self) -> str:
        return fingerprint(self.lineage, self.length, self.redone_at)

    @property
    def id(self) -> str:
        return f"{self.name}/{self.key}"

    @property
    def store(self) -> Path:
        return self.settings.results_dir / "store"

    @property
    def folder(self) -> Path:
        return self.store / self.id

    @property
    def slice(self) -> Mapping[str, int] | None:
        """Return how many photos of each split it takes in a preflight."""
        return self.choices.get("slice")

    @property
    def is_sliced(self) -> bool:
        return any(step.slice for step in self.ancestry)

    @property
    def is_finished(self) -> bool:
        return (self.folder / MADE_WITH).exists()

    @property
    def downloads(self) -> list["Step"]:
        """Return the steps that fetch its sources."""
        return list(dict.fromkeys(step for s in self.sources.values() for step in s.made_by))

    @cached_property
    def ancestry(self) -> list["Step"]:
        """Return all that this step needs, each after its own needs, and then itself."""
        return [*dict.fromkeys(x for step in self.upstream.values() for x in step.ancestry), self]


def checkpoints_of(step_folder: Path) -> Path | None:
    """Return the run folder of a step whose training has begun."""
    if not (pointer := step_folder / RUN_POINTER).exists():
        return None
    name = read_json(pointer, "Delete it. No result is lost.")
    return step_folder.parents[1] / CHECKPOINTS / str(name)


def extractor_folder(features: Step) -> Path | None:
    """Return the detector or the backbone behind a feature store. Imported features have none."""
    step = features.upstream.get("detector") or features.upstream.get("extractor")
    return step.folder / step.name if step else None


def trainings_behind(step: Step) -> list[Step]:
    """Return, in their order, the trainings that gave `step` the captioner that it reads."""
    model = step.upstream.get("model")
    return [*trainings_behind(model), model] if model and model.name in TITLES else []
