"""BLEU, ROUGE-L and CIDEr-D, with pycocoevalcap's keys and scale."""

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from cvlnm.evaluation.corpus import Corpus
from cvlnm.evaluation.measures import Measure, Outcome, mean

# pycocoevalcap adds these above and below each of BLEU's fractions.
_TINY, _SMALL = 1e-15, 1e-9

_CIDER_NEEDS_IMAGES = (
    "It weighs words by their rarity among the scored images, so one image alone always gets 0. "
    "Score all the images together."
)


def measure_overlap(corpus: Corpus) -> dict[str, Outcome]:
    captions = {i: [entry.caption] for i, entry in enumerate(corpus)}
    references = {i: list(entry.references) for i, entry in enumerate(corpus)}
    _, rouges = Rouge().compute_score(references, captions)
    _, ciders = Cider().compute_score(references, captions)
    return {
        **_bleus(corpus),
        "ROUGE_L": mean(rouges),
        "CIDEr": mean(ciders) if len(corpus) > 1 else _CIDER_NEEDS_IMAGES,
    }


def bleu_of_sums(sums: np.ndarray) -> np.ndarray:
    """The columns are the caption's length, the reference's, n of matches and n of n-grams."""
    matches, ngrams = np.split(sums[..., 2:], 2, axis=-1)
    precision = np.exp(np.log((matches + _TINY) / (ngrams + _SMALL)).mean(-1))
    shortfall = (sums[..., 1] + _SMALL) / (sums[..., 0] + _TINY)
    return precision * np.exp(np.minimum(0, 1 - shortfall))


def _bleus(corpus: Corpus) -> dict[str, Measure]:
    scorer = BleuScorer()
    for entry in corpus:
        scorer += (entry.caption, list(entry.references))
    scores, _ = scorer.compute_score(option="closest")
    return {
        f"Bleu_{n}": Measure(score, "bleu", np.array([_bleu_row(of, n) for of in scorer.ctest]))
        for n, score in enumerate(scores, start=1)
    }


def _bleu_row(counted: dict, n: int) -> list[int]:
    length = counted["testlen"]
    closest = min(counted["reflen"], key=lambda other: (abs(other - length), other))
    return [length, closest, *counted["correct"][:n], *counted["guess"][:n]]
