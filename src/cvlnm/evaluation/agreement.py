"""How well each metric agrees with people's ratings, by the method of Hessel et al. 2021."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from tabulate import tabulate

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.bootstrap import CONFIDENCE, percentile_interval
from cvlnm.evaluation.corpus import References, corpus_of_pairs
from cvlnm.evaluation.metrics import usual_metrics
from cvlnm.evaluation.ratings import Rated
from cvlnm.evaluation.resources import Resources
from cvlnm.evaluation.scoring import score_corpora
from cvlnm.evaluation.tokenizers import Tokenizer

FORMAT = 1
RESAMPLES = 500


def measure_agreement(
    rated: Sequence[Rated],
    references: References,
    tokenizer: Tokenizer,
    meteor: bool,
    resources: Resources,
    english: bool = True,
) -> dict[str, Any]:
    """A caption that is one of its photo's references is left out, since it would match itself."""
    kept = [x for x in rated if x.caption.split() not in map(str.split, references[x.image])]
    ratings = np.array([rating for pair in kept for rating in pair.ratings])
    if len(set(ratings)) < 2:
        raise CvlnmError(
            "The ratings of the captions that are not references do not differ. Give more of them."
        )
    corpus = corpus_of_pairs([(x.image, x.caption) for x in kept], references, tokenizer)
    metrics = [*usual_metrics(), *resources.asked]
    of_one = [metric for metric in metrics if metric.of_one_caption]
    [scores] = score_corpora([corpus], of_one, meteor, resources, english)
    of_sets = (name for x in metrics if not x.of_one_caption for name in x.headings)
    skipped = scores.skipped | dict.fromkeys(of_sets, "One caption has no such score.")
    pair_of = np.repeat(range(len(kept)), [len(pair.ratings) for pair in kept])
    _, photo_of = np.unique([str(kept[pair].image) for pair in pair_of], return_inverse=True)
    agreement = {}
    for name, measure in scores.measures.items():
        if np.ptp(values := measure.of_each()[pair_of]):
            agreement[name] = _correlations(values, ratings, photo_of)
        else:
            skipped[name] = "It gives every rated caption the same score."
    return {
        "format": FORMAT,
        "images": int(photo_of.max()) + 1,
        "pairs": len(kept),
        "ratings": len(ratings),
        "left_out": len(rated) - len(kept),
        "tokenizer": tokenizer,
        "agreement": agreement,
        **({"truncated": scores.truncated} if scores.truncated else {}),
        "skipped": skipped,
    }


def agreement_table(content: Mapping[str, Any]) -> str:
    rows = [
        [name, *(100 * x for x in (own["tau_c"], *own["tau_c_interval"], own["tau_b"]))]
        for name, own in content["agreement"].items()
    ]
    headers = ["x 100", "tau-c", f"{CONFIDENCE:.0%} from", "to", "tau-b"]
    note = (
        "There are {ratings:,} ratings of {pairs:,} captions of {images:,} images. "
        "{left_out:,} more captions are references, and were left out."
    )
    return f"{tabulate(rows, headers, 'plain', floatfmt='.1f')}\n{note.format_map(content)}"


def _correlations(values: np.ndarray, ratings: np.ndarray, photo_of: np.ndarray) -> dict[str, Any]:
    """The interval is over draws of whole photos, since one photo's ratings are not independent."""
    from scipy.stats import kendalltau  # Slow to import.

    def tau(points: np.ndarray, variant: str) -> float:
        found = kendalltau(values[points], ratings[points], variant=variant)
        return float(np.nan_to_num(found.statistic))  # A draw of equal ratings shows no agreement.

    photos, every, random = photo_of.max() + 1, np.arange(len(values)), np.random.default_rng(0)
    draws = random.multinomial(photos, [1 / photos] * photos, RESAMPLES)
    interval = list(percentile_interval([tau(every.repeat(x[photo_of]), "c") for x in draws]))
    return {"tau_c": tau(every, "c"), "tau_c_interval": interval, "tau_b": tau(every, "b")}
