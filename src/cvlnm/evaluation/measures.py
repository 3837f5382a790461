"""A score together with the counts of each image, from which any resampled set can be scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

Formula = Literal["ratio", "bleu", "meteor"]


@dataclass(frozen=True, eq=False)
class Measure:
    score: float
    formula: Formula
    """What turns the sum of any rows of `counts` into those images' score."""
    counts: np.ndarray
    """[images, columns]"""
    source: str | None = None
    """The word vectors or the tagger, where the score depends on that choice."""


type Outcome = Measure | str  # a string is why there is no score, and the remedy


def mean(values: Sequence[float] | np.ndarray, source: str | None = None) -> Measure:
    return ratio([(value, 1) for value in values], source)


def ratio(parts_and_wholes: Sequence[tuple[float, float]], source: str | None = None) -> Measure:
    """The sum of the parts over the sum of the wholes."""
    counts = np.array(parts_and_wholes, dtype=float)
    return Measure(float(ratio_of_sums(counts.sum(0))), "ratio", counts, source)


def ratio_of_sums(sums: np.ndarray) -> np.ndarray:
    """NaN where the whole is zero."""
    with np.errstate(invalid="ignore"):
        return sums[..., 0] / sums[..., 1]
