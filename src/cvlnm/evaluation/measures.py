"""What a metric declares, and what it gives: a score with each image's counts, for resampling."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from cvlnm.evaluation.corpus import Corpus


class Formula(NamedTuple):
    """Turns the sum of any images' counts into their score. Files hold only its name."""

    name: str
    of_sums: Callable[[np.ndarray], np.ndarray]
    columns: set[int]


class Truncated(NamedTuple):
    """How many texts were longer than a network's limit, and so were cut."""

    limit: int
    """The most tokens of a text, including those that the metric adds."""
    captions: int
    references: int

    @classmethod
    def of(
        cls, corpus: Corpus, limit: int, lengths: Callable[[list[str]], list[int]]
    ) -> Self | None:
        references = {entry.image: entry.raw_references for entry in corpus}.values()
        texts = [entry.raw_caption for entry in corpus], [x for own in references for x in own]
        counts = [sum(length > limit for length in lengths(some)) for some in texts]
        return cls(limit, *counts) if any(counts) else None


@dataclass(frozen=True, eq=False)
class Measure:
    score: float
    formula: Formula
    counts: np.ndarray
    """[images, columns]"""
    source: str | None = None
    """The word vectors or the tagger, where the score depends on that choice."""
    count: int | None = None
    """The number behind a share, where papers report that."""
    truncated: Truncated | None = None

    def of_each(self) -> np.ndarray:
        """Each caption's own score, which is 0 where it has nothing to count."""
        return np.nan_to_num(self.formula.of_sums(self.counts))


type Outcome = Measure | str  # a string is why there is no score, and the remedy
type Outcomes = dict[str, Outcome]

# NaN where the whole is zero.
RATIO = Formula("ratio", np.errstate(invalid="ignore")(lambda s: s[..., 0] / s[..., 1]), {2})

ON_DEVICE = {"runtime": "a device"}
NEEDS_PHOTOS = {"images": "the folder of the photos"}
AT_ONCE = 500
"""The images whose embeddings a metric holds together."""


class Metric(NamedTuple):
    headings: Mapping[str, str]
    """Each score's name in the JSON files, and its heading in tables and reports."""
    measure: Callable[..., Iterable[Outcomes]]
    """Scores each corpus. It gets them all at once, so that a model loads once.

    A CvlnmError skips a usual metric, and stops the scoring if the metric was asked for.
    """
    formula: Formula = RATIO
    """How the summed counts of any images become a score. The default suits `mean` and `ratio`."""
    needs: Mapping[str, str] = {}
    """The fields of `Resources` that `measure` takes as keywords, and how to ask for each.

    The metric is skipped while one is lacking. A new kind of file also needs a setting and a flag.
    """
    version: int = 1
    """Raise it when the scores change, so that stored ones are not served."""
    on_request: str = ""
    """If given, it is off until a user asks for it by this name, or by one of its scores'."""
    model: str = ""
    """The Hub name of its usual network. `measure` then takes `model`, which a user may change."""
    of_one_caption: bool = True
    """Whether a caption has a score by itself, as a reward and agreement with ratings need."""
    streams: bool = False
    """Whether `measure` yields each corpus's scores before it takes the next corpus."""
    english_only: bool = False
    """Whether it, or its usual network, is skipped for captions in any other language."""


def not_english(metric: Metric) -> str:
    if metric.model:
        return (
            "Its usual model is for English only. Name one for the captions' language, as in "
            f"{metric.on_request}@MODEL."
        )
    return "It is for English only, and the captions are in another language."


def one_by_one(measure: Callable[[Corpus], Outcomes]) -> Callable[..., Iterable[Outcomes]]:
    return lambda corpora: map(measure, corpora)


def mean(values: Sequence[float] | np.ndarray, source: str | None = None) -> Measure:
    return ratio([(value, 1) for value in values], source)


def ratio(parts_and_wholes: Sequence[tuple[float, float]], source: str | None = None) -> Measure:
    """The sum of the parts over the sum of the wholes."""
    counts = np.array(parts_and_wholes, dtype=float)
    return Measure(float(RATIO.of_sums(counts.sum(0))), RATIO, counts, source)
