"""`image_scores.json`: each image's part in each score, which is all that a comparison needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, FiniteFloat, model_validator

from cvlnm.evaluation.metrics import FORMULAS
from cvlnm.evaluation.scoring import Scores
from cvlnm.files.digests import fingerprint
from cvlnm.files.records import read_record
from cvlnm.files.text import write_json

FILE_NAME = "image_scores.json"
FORMAT = 1
PUBLISH_AGAIN = "Delete the metrics.json beside it, and ask the workflow for that file again."


class StoredMeasure(BaseModel):
    score: FiniteFloat
    formula: Literal[*FORMULAS]  # type: ignore[valid-type]
    source: str | None
    counts: list[list[FiniteFloat]]


class ImageScores(BaseModel):
    format: int
    images: list[str]
    """Sorted, so that the rows of two runs over the same images are pairs."""
    references: list[str]
    """A digest of each image's references."""
    metrics: dict[str, StoredMeasure]
    draft_metrics: dict[str, StoredMeasure] = {}
    other_seeds: list["ImageScores"] = []

    def of_seeds(self, name: str, draft: bool) -> list[StoredMeasure]:
        """Empty unless every seed has this score."""
        runs = [run.draft_metrics if draft else run.metrics for run in (self, *self.other_seeds)]
        return [run[name] for run in runs] if all(name in run for run in runs) else []

    @model_validator(mode="after")
    def _has_a_row_for_each_image(self) -> Self:
        if self.images != sorted(set(self.images)) or len(self.references) != len(self.images):
            raise ValueError("the images are out of order, or do not match their references")
        for name, measure in [*self.metrics.items(), *self.draft_metrics.items()]:
            widths = set(map(len, measure.counts))
            is_regular = len(widths) == 1 and widths <= FORMULAS[measure.formula].columns
            if len(measure.counts) != len(self.images) or not is_regular:
                raise ValueError(f"{name} lacks a whole row of counts for each image")
        return self


def write_image_scores(path: Path, scores: Scores, of_drafts: Scores | None = None) -> None:
    write_json(path, scores_by_image(scores, of_drafts).model_dump(), indent=None)


def scores_by_image(scores: Scores, of_drafts: Scores | None = None) -> ImageScores:
    corpus = scores.corpus
    order = sorted(range(len(corpus)), key=lambda row: str(corpus[row].image))
    return ImageScores(
        format=FORMAT,
        images=[str(corpus[row].image) for row in order],
        references=[fingerprint(sorted(corpus[row].references)) for row in order],
        metrics=_stored(scores, order),
        draft_metrics=_stored(of_drafts, order) if of_drafts else {},
    )


def join_image_scores(path: Path, of_seeds: Sequence[Path]) -> None:
    first, *others = map(read_image_scores, of_seeds)
    write_json(path, first.model_copy(update={"other_seeds": others}).model_dump(), indent=None)


def _stored(scores: Scores, order: list[int]) -> dict[str, StoredMeasure]:
    return {
        name: StoredMeasure.model_validate(
            vars(each) | {"formula": each.formula.name, "counts": each.counts[order].tolist()}
        )
        for name, each in scores.measures.items()
    }


def read_image_scores(path: Path) -> ImageScores:
    return read_record(path, ImageScores, PUBLISH_AGAIN, FORMAT)
