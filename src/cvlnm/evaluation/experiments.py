"""Reading what an experiment has published, and checking that two can be set side by side."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel

from cvlnm.errors import CvlnmError
from cvlnm.files.records import read_record
from cvlnm.settings.text import ENGLISH

METRICS_FORMAT = 1
REFERENCES, REFERENCES_FORMAT = "references.json", 1


class Figures(BaseModel):
    scores: dict[str, float]
    draft_scores: dict[str, float] = {}
    deliberation: dict[str, float] = {}
    layout: dict[str, float] = {}


class OverSeeds(BaseModel):
    seeds: list[int]
    mean: Figures
    deviation: Figures


class Metrics(Figures):
    format: int
    dataset: str
    synthetic: bool
    split: str
    images: int
    tokenizer: str
    language: str = ENGLISH
    skipped: dict[str, str] = {}
    over_seeds: OverSeeds | None = None
    captions_file: str | None = None
    """The name of the file that was scored in place of a model."""

    @property
    def data(self) -> tuple[str, bool, str]:
        return self.dataset, self.synthetic, self.split

    @property
    def seed_count(self) -> int:
        return len(self.over_seeds.seeds) if self.over_seeds else 1

    @property
    def conditions(self) -> dict[str, object]:
        """What scores must share to stand in one table."""
        return {
            "data set": self.dataset + " (synthetic)" * self.synthetic,
            "split": self.split,
            "tokenizer": self.tokenizer,
            "number of images": self.images,
        }

    def figures(self, draft: bool, deviations: bool = False) -> dict[str, float]:
        """Return one pass's scores by name: their means over the seeds, or their deviations."""
        if deviations and not self.over_seeds:
            return {}
        spread = self.over_seeds
        of = (spread.deviation if deviations else spread.mean) if spread else self
        return (of.draft_scores if draft else of.scores | of.deliberation) | of.layout


@dataclass(frozen=True)
class Experiment:
    folder: Path
    metrics: Metrics

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "metrics.json"
        if folder.is_file():
            raise CvlnmError(f"{folder} is a file. Give its folder, {folder.parent}.")
        if not folder.exists() and folder.suffix in (".json", ".jsonl", ".csv", ".tsv"):
            raise CvlnmError(f"{folder} does not exist. Check the path.")
        if not path.is_file():
            raise CvlnmError(
                f"{path} does not exist. Give an experiment's folder, such as results/cvlnm, "
                "after asking the workflow for its metrics.json."
            )
        remedy = "Delete it, and ask the workflow for it again."
        return cls(folder, read_record(path, Metrics, remedy, METRICS_FORMAT))


def is_caption_file(path: Path) -> bool:
    """Where a folder could stand too. A file of scores is taken as a slip for its folder."""
    return path.is_file() and path.name not in ("metrics.json", "image_scores.json")


def check_same_data(a: Experiment, b: Experiment) -> None:
    check_alike(
        {x.folder: {"data set": x.metrics.dataset, "split": x.metrics.split} for x in (a, b)}
    )


def check_alike(runs: Mapping[Any, Mapping[str, object]]) -> None:
    """Refuses runs that differ in any of their named conditions."""
    (a, of_a), *others = runs.items()
    for b, of_b in others:
        for label in (label for label in of_a if of_a[label] != of_b[label]):
            raise CvlnmError(
                f"{a} is on the {label} {of_a[label]!r}, and {b} on {of_b[label]!r}. "
                f"Choose runs on the same {label}."
            )


def check_same_images(a: Path, of_a: Collection[str], b: Path, of_b: Collection[str]) -> None:
    surpluses = [
        f"only {folder} has {len(extra)} of its {len(own)}, the first being {extra[0]!r}"
        for folder, own, other in ((a, of_a, of_b), (b, of_b, of_a))
        if (extra := sorted({*own} - {*other}))
    ]
    if surpluses:
        raise CvlnmError(
            f"The runs cover different images: {'; '.join(surpluses)}. "
            "Run both on the same captions file and photos."
        )
