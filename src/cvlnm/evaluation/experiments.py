"""Reading what an experiment has published, and checking that two can be set side by side."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.records import read_record

_METRICS_FORMAT = 1


class Metrics(BaseModel):
    format: int
    dataset: str
    synthetic: bool
    split: str
    tokenizer: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Experiment:
    folder: Path
    metrics: Metrics

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "metrics.json"
        if folder.is_file():
            raise CvlnmError(f"{folder} is a file. Give its folder, {folder.parent}.")
        if not path.is_file():
            raise CvlnmError(
                f"{path} does not exist. Give an experiment's folder, such as results/cvlnm, "
                "after asking the workflow for its metrics.json."
            )
        remedy = "Delete it, and ask the workflow for it again."
        return cls(folder, read_record(path, Metrics, remedy, _METRICS_FORMAT))


def check_same_data(a: Experiment, b: Experiment) -> None:
    for label, of_a, of_b in (
        ("data set", a.metrics.dataset, b.metrics.dataset),
        ("split", a.metrics.split, b.metrics.split),
    ):
        if of_a != of_b:
            raise CvlnmError(
                f"{a.folder} is on the {label} {of_a!r}, and {b.folder} on {of_b!r}. "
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
