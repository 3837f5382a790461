"""SCST's reward: a weighted sum of any metrics of one caption."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from cvlnm.data.photos import Photo
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.evaluation.corpus import Corpus, Entry
from cvlnm.evaluation.measures import Measure, Metric, Outcomes
from cvlnm.evaluation.resources import Resources
from cvlnm.evaluation.tensor_cider import TensorCider
from cvlnm.evaluation.token_scores import Scorer, TokenScorer
from cvlnm.runtime.hardware import Hardware


class Reward:
    """`resources.asked` has the metric of each weighted score other than CIDEr."""

    def __init__(
        self,
        weights: Mapping[str, float],
        photos: Sequence[Photo],
        vocabulary: Vocabulary,
        resources: Resources,
    ) -> None:
        self._weights, self._photos, self._vocabulary = weights, photos, vocabulary
        has_cider = "CIDEr" in weights
        self._cider = TokenScorer(photos, vocabulary, count_end=True) if has_cider else None
        self._scorers = [_Scorer(metric, resources) for metric in resources.asked]
        # Networks load now, before training seeds its random numbers, and faults show at once.
        self._of_texts([(0, tuple(vocabulary.reference_ids(photos[0])[0]))])

    def __call__(self, places: np.ndarray, tokens: Tensor) -> Tensor:
        """The reward of each row of `tokens` as a caption of `photos[places]`."""
        total = torch.zeros(len(places), dtype=torch.float64)
        if self._cider:
            total += self._weights["CIDEr"] * self._cider(places, tokens)
        if self._scorers:
            captions = map(tuple, tokens.tolist())
            total += torch.tensor(self._of_texts(list(zip(places.tolist(), captions, strict=True))))
        return total

    def for_training(self, hardware: Hardware) -> Scorer | TensorCider:
        return (
            self._cider.as_reward(hardware)
            if self._cider and self._weights == {"CIDEr": 1}
            else self
        )

    def close(self) -> None:
        """Ends any program that a metric has started."""
        self._scorers.clear()

    def _of_texts(self, pairs: Sequence[tuple[int, tuple[int, ...]]]) -> list[float]:
        rows = {pair: row for row, pair in enumerate(dict.fromkeys(pairs))}  # Samples often repeat.
        corpus, total = [self._entry(*pair) for pair in rows], np.zeros(len(rows))
        for scorer in self._scorers:
            for name, outcome in scorer(corpus).items():
                # A batch may have nothing to count, such as no quantifier.
                if name in self._weights and isinstance(outcome, Measure):
                    total += self._weights[name] * outcome.of_each()
        return [total[rows[pair]] for pair in pairs]

    def _entry(self, place: int, ids: Sequence[int]) -> Entry:
        """The references are in the model's own words, and only those that it may train on."""
        photo, vocabulary = self._photos[place], self._vocabulary
        return Entry(
            str(photo.id),
            " ".join(vocabulary.words_of(ids)),
            [" ".join(words) for words in vocabulary.reference_words(photo)],
            vocabulary.decode(ids),
            vocabulary.reference_texts(photo),
        )


class _Scorer:
    """Keeps a metric's network, files or Java open from one batch to the next, if it streams."""

    def __init__(self, metric: Metric, resources: Resources) -> None:
        self._measure = partial(metric.measure, **resources.supply(metric.needs))
        self._waiting: list[Corpus] = []
        self._stream: Iterator[Outcomes] | None = None
        if metric.streams:
            self._stream = iter(self._measure(iter(self._waiting.pop, None)))

    def __call__(self, corpus: Corpus) -> Outcomes:
        if self._stream is None:
            return next(iter(self._measure([corpus])))
        self._waiting.append(corpus)
        return next(self._stream)
