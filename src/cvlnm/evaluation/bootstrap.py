"""The paired bootstrap over images (Koehn 2004)."""

from collections.abc import Sequence

import numpy as np

from cvlnm.evaluation.measures import Formula

RESAMPLES = 10_000
CONFIDENCE = 0.95
_AT_ONCE = 250


def resampled_sums(tables: Sequence[np.ndarray]) -> list[np.ndarray]:
    """[RESAMPLES, columns] for each table of [images, columns], all over the same draws."""
    joined = np.hstack(tables)
    images, random = len(joined), np.random.default_rng(0)
    sums = []
    for _ in range(RESAMPLES // _AT_ONCE):
        draws = random.integers(images, size=(_AT_ONCE, images))
        sums.append(np.array([np.bincount(draw, minlength=images) for draw in draws]) @ joined)
    return np.hsplit(np.vstack(sums), np.cumsum([table.shape[1] for table in tables])[:-1])


def difference_interval(
    formula: Formula, a: Sequence[np.ndarray], b: Sequence[np.ndarray]
) -> tuple[float, float]:
    """The percentile interval of b's mean score minus a's, from each seed's resampled sums."""
    of_a, of_b = (np.mean([formula.of_sums(sums) for sums in run], 0) for run in (a, b))
    # Rounded, or the noise of floating point could put zero outside the interval of equal runs.
    return percentile_interval((of_b - of_a).round(12))


def percentile_interval(draws: Sequence[float] | np.ndarray) -> tuple[float, float]:
    tail = (1 - CONFIDENCE) / 2
    # A draw with nothing to count, such as no quantifier, has no score.
    low, high = np.nanquantile(draws, [tail, 1 - tail])
    return float(low), float(high)
