"""Minimum Bayes risk decoding: the caption with the best expected CIDEr-D under the model."""

from copy import copy
from typing import Any

import torch
from torch import Tensor

from cvlnm.data.vocabulary import END, PAD
from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.constraints import Constraints
from cvlnm.decoding.drawing import draw
from cvlnm.decoding.sampling import greedy
from cvlnm.evaluation.tensor_cider import cider_per_reference
from cvlnm.language import LENGTH_SIGMA, LONGEST_NGRAM, SCALE
from cvlnm.language.ngrams import NgramIdf, ngrams
from cvlnm.models.decoder import Decoder
from cvlnm.models.rows import Rows
from cvlnm.settings.decoding import DecodingSettings, SampleSettings

PASSES = 2
PLAIN, COLD = SampleSettings(), SampleSettings(temperature=0.7)
"""Plain samples make good references, but before SCST few of them are good captions."""


class Consensus:
    """A search for the passes over one batch, in their order.

    A later pass keeps the earlier one's samples as references and its caption as a candidate, so
    it replaces a draft only with a caption that the two passes together prefer. Constraints
    hold for the candidates only, since the references stand for what people would write.
    """

    def __init__(
        self,
        settings: DecodingSettings,
        idf: NgramIdf,
        max_words: int,
        constraints: Constraints | None = None,
    ) -> None:
        self._settings, self._idf, self._constraints = settings, idf, constraints
        # Every image gets the same draws, so that they depend on neither its batch nor the run.
        generator, count = torch.Generator().manual_seed(0), settings.consensus
        draws = [
            torch.rand(samples, max_words, generator=generator).to(idf.keys.device)
            for samples in (count, (count + 1) // 2) * PASSES
        ]
        self._of_references, self._of_candidates = draws[::2], draws[1::2]
        self._references: list[Tensor] = []
        self._chosen: list[Tensor] = []

    def for_new_batch(self) -> "Consensus":
        """Return the same search, without the references and choices of the last batch."""
        fresh = copy(self)
        fresh._references, fresh._chosen = [], []
        return fresh

    def take_references(self, decoder: Decoder, context: Any, rows: Rows, max_words: int) -> Tensor:
        """A search for the XE model's passes, whose samples then stand in for the model's own.

        SCST makes a model's samples good candidates, but too much alike to be references.
        """
        self._draw_references(decoder, context, rows)
        return greedy(decoder, context, rows, max_words)

    def _draw_references(self, decoder: Decoder, context: Any, rows: Rows) -> None:
        draws = self._of_references[len(self._references)]
        self._references.append(torch.cat(draw(decoder, context, rows, draws, PLAIN), 1))

    def __call__(self, decoder: Decoder, context: Any, rows: Rows, max_words: int) -> Tensor:
        """One caption of each image, from one row each: [images, max_words], padded."""
        given, constraints = (decoder, context, rows), self._constraints
        has_references = len(self._references) > len(self._chosen)  # From the XE model.
        if not has_references:
            self._draw_references(*given)
        likeliest = beam_search(*given, max_words, self._settings, constraints)[:, None]
        sampling = PLAIN if has_references else COLD
        others = draw(*given, self._of_candidates[len(self._chosen)], sampling, constraints)
        candidates = torch.cat([*self._chosen, likeliest, *others], 1)
        pairs = zip(candidates, torch.cat(self._references, 1), strict=True)
        chosen = torch.stack(
            [best_by_consensus(*of_image, self._idf, rows.fixed) for of_image in pairs]
        )
        self._chosen.append(chosen[:, None])
        return chosen


def best_by_consensus(
    candidates: Tensor, references: Tensor, idf: NgramIdf, fixed: bool = False
) -> Tensor:
    """One that was cut off at the length limit wins only if all were."""
    if fixed:
        scores = cider_per_reference(candidates[None], references[None], idf)[0]
    else:
        scores = pairwise_cider(torch.cat([candidates, references]), idf)
        scores = scores[: len(candidates), len(candidates) :]
    ended = (candidates == END).any(1)
    return candidates[scores.sum(1).where(ended | ~ended.any(), -1).argmax(0, keepdim=True)][0]


def pairwise_cider(captions: Tensor, idf: NgramIdf) -> Tensor:
    """[captions, captions]: each one's CIDEr-D with each as its only reference."""
    keys, present = ngrams(captions)
    distinct, ids = keys[present].unique(return_inverse=True)
    row, order, _ = present.nonzero(as_tuple=True)
    counts = idf.weights.new_zeros(len(captions), len(distinct))
    counts.index_put_((row, ids), counts.new_ones(()), accumulate=True)
    orders = torch.empty_like(distinct).index_put_((ids,), order)
    weights = idf.of(distinct)
    squares = counts.new_zeros(len(captions), LONGEST_NGRAM)
    squares.index_add_(1, orders, (counts * weights) ** 2)
    units = weights * squares.rsqrt().nan_to_num(posinf=0)[:, orders]
    # min(c, r) is the number of k that both reach, so clipping is a sum of products.
    reaching = (units * (counts > k) for k in range(int(counts.max())))
    cosines = sum(own @ (own * counts).T for own in reaching)
    lengths = (captions != PAD).sum(1)
    gaps = lengths[:, None] - lengths
    return SCALE / LONGEST_NGRAM * cosines * (-(gaps**2) / (2 * LENGTH_SIGMA**2)).exp()
