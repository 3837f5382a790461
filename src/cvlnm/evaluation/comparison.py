"""The difference between two experiments' scores, with its uncertainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose
from pathlib import Path
from typing import Self

import numpy as np

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.bootstrap import difference_interval, percentile_interval, resampled_sums
from cvlnm.evaluation.experiments import Experiment, check_same_data, check_same_images
from cvlnm.evaluation.image_scores import FILE_NAME, PUBLISH_AGAIN, ImageScores, read_image_scores
from cvlnm.evaluation.metrics import FORMULAS


@dataclass(frozen=True)
class Difference:
    a: float
    b: float
    difference: float
    """b minus a."""
    interval: tuple[float, float]


@dataclass(frozen=True)
class Comparison:
    a: str
    b: str
    dataset: str
    synthetic: bool
    split: str
    images: int
    scores: dict[str, Difference]
    skipped: dict[str, str]
    seeds: dict[str, int]
    """The one seed that is compared, of each folder that has several."""


@dataclass(frozen=True)
class Side:
    path: Path
    scores: ImageScores
    remedy: str = "See `skipped` in its metrics.json."
    """What to tell the user about a score that this side lacks."""
    seed: int | None = None
    """The one that these scores are of, where the folder has several."""

    @classmethod
    def of(cls, run: Experiment) -> Self:
        spread = run.metrics.over_seeds
        return cls(run.folder, _image_scores(run), seed=spread.seeds[0] if spread else None)


def compare_experiments(folder_a: Path, folder_b: Path) -> Comparison:
    first, second = Experiment.read(folder_a), Experiment.read(folder_b)
    check_same_data(first, second)
    if (of_a := first.metrics.tokenizer) != (of_b := second.metrics.tokenizer):
        raise CvlnmError(
            f"{folder_a} was scored with the tokenizer {of_a!r}, and {folder_b} with {of_b!r}. "
            "Score both with the same `scoring.tokenizer`."
        )
    return compare_sides(Side.of(first), Side.of(second), *first.metrics.data)


def compare_sides(a: Side, b: Side, dataset: str, synthetic: bool, split: str) -> Comparison:
    _check_paired(a.path, a.scores, b.path, b.scores)
    if (images := len(a.scores.images)) < 2:
        raise CvlnmError(f"{a.path} covers one image, too few to resample. Score more images.")
    skipped = _unmatched(a, b)
    names = [name for name in a.scores.metrics if name not in skipped]
    differences = _differences(a.scores, b.scores, names)
    seeds = {str(side.path): side.seed for side in (a, b) if side.seed is not None}
    return Comparison(
        str(a.path), str(b.path), dataset, synthetic, split, images, differences, skipped, seeds
    )


def cider_by_image(stored: ImageScores) -> dict[str, float]:
    rows = zip(stored.images, stored.metrics["CIDEr"].counts, strict=True)
    return {image: part / whole for image, (part, whole) in rows}


def check_same_references(runs: Sequence[Experiment]) -> None:
    first, *others = runs
    of_first = _image_scores(first)
    for other in others:
        _check_paired(first.folder, of_first, other.folder, _image_scores(other))


def change_interval(
    run: Experiment, draft: bool, against: Experiment, name: str
) -> tuple[float, float] | None:
    """Return the 95% interval of the difference between two runs, or None without image scores."""
    own = _image_scores(run).of_seeds(name, draft)
    other = _image_scores(against).of_seeds(name, draft=False)
    if (len(own), len(other)) != (run.metrics.seed_count, against.metrics.seed_count):
        return None
    sums = resampled_sums([np.array(measure.counts) for measure in (*own, *other)])
    return difference_interval(FORMULAS[own[0].formula], sums[len(own) :], sums[: len(own)])


def score_intervals(
    run: Experiment, draft: bool, names: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """Return the 95% interval of each score's difference from the other run's final captions."""
    stored, intervals = _image_scores(run), {}
    for name in names:
        if len(seeds := stored.of_seeds(name, draft)) == run.metrics.seed_count:
            sums = resampled_sums([np.array(measure.counts) for measure in seeds])
            draws = np.mean(list(map(FORMULAS[seeds[0].formula].of_sums, sums)), 0)
            intervals[name] = percentile_interval(draws)
    return intervals


def _differences(a: ImageScores, b: ImageScores, names: list[str]) -> dict[str, Difference]:
    tables = [np.array(run.metrics[name].counts) for name in names for run in (a, b)]
    sums = iter(resampled_sums(tables))
    differences = {}
    for name in names:
        of_a, of_b = a.metrics[name], b.metrics[name]
        interval = difference_interval(FORMULAS[of_a.formula], [next(sums)], [next(sums)])
        differences[name] = Difference(of_a.score, of_b.score, of_b.score - of_a.score, interval)
    return differences


def _image_scores(experiment: Experiment) -> ImageScores:
    path = experiment.folder / FILE_NAME
    if not path.is_file():
        raise CvlnmError(f"{path} does not exist. {PUBLISH_AGAIN}")
    stored, published = read_image_scores(path), experiment.metrics.scores
    if stored.metrics.keys() != published.keys() or not all(
        isclose(stored.metrics[name].score, score) for name, score in published.items()
    ):
        raise CvlnmError(f"{path} has the scores of another run. {PUBLISH_AGAIN}")
    return stored


def _check_paired(folder_a: Path, a: ImageScores, folder_b: Path, b: ImageScores) -> None:
    check_same_images(folder_a, a.images, folder_b, b.images)
    for image, of_a, of_b in zip(a.images, a.references, b.references, strict=True):
        if of_a != of_b:
            raise CvlnmError(
                f"{folder_a} and {folder_b} have different references for image {image!r}. "
                "Run both on the same captions file."
            )


def _unmatched(a: Side, b: Side) -> dict[str, str]:
    skipped, of_a, of_b = {}, a.scores.metrics, b.scores.metrics
    for name in of_a | of_b:
        if name not in of_a or name not in of_b:
            lacking = b if name in of_a else a
            skipped[name] = f"{lacking.path} has no such score. {lacking.remedy}"
        elif (one := of_a[name].source) != (other := of_b[name].source):
            skipped[name] = f"{a.path} used {one}, and {b.path} {other}. Score both with one."
    return skipped
