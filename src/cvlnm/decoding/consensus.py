"""Minimum Bayes risk decoding: the caption with the best expected CIDEr-D under the model."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from cvlnm.data.vocabulary import END, PAD
from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.sampling import by_draws, roll_out
from cvlnm.evaluation.cider import LENGTH_SIGMA, LONGEST_NGRAM, SCALE
from cvlnm.language.rarity import Rarity, ngrams
from cvlnm.models.decoder import Decoder
from cvlnm.models.rows import Rows
from cvlnm.settings.model import DecodingSettings

SAMPLES_AT_ONCE = 8
"""Of each image, so that sampling needs about the memory of a beam."""


def consensus_search(
    decoder: Decoder,
    context: Any,
    rows: Rows,
    max_words: int,
    settings: DecodingSettings,
    rarity: Rarity,
) -> Tensor:
    """One caption of each image, from one row each: [images, max_words], padded."""
    device = rows.places.device
    # Every image gets the same draws, so its caption does not depend on its batch or on the run.
    draws = torch.rand(settings.consensus, max_words, generator=torch.Generator().manual_seed(0))
    samples = [
        sample(decoder, context, rows, some, settings.temperature)
        for some in draws.to(device).split(SAMPLES_AT_ONCE)
    ]
    likeliest = beam_search(decoder, context, rows, max_words, settings)
    candidates, rarity = torch.cat([likeliest[:, None], *samples], 1), rarity.to(device)
    return torch.stack([most_agreed(own, rarity) for own in candidates])


def sample(decoder: Decoder, context: Any, rows: Rows, draws: Tensor, temperature: float) -> Tensor:
    """[images, samples, max_words], from draws [samples, max_words]."""
    samples, max_words = draws.shape
    steps = iter(draws.repeat(rows.images, 1).split(1, 1))
    seated = replace(rows.with_seats(samples), fixed=True)  # So each row stays with its draws.

    def choose(log_probabilities: Tensor) -> Tensor:
        return by_draws((log_probabilities / temperature).log_softmax(1), next(steps))

    return roll_out(decoder, context, seated, max_words, choose).tokens.unflatten(0, (-1, samples))


def most_agreed(captions: Tensor, rarity: Rarity) -> Tensor:
    """One that was cut off at the length limit wins only if all were."""
    agreement = pairwise_cider(captions, rarity).fill_diagonal_(0).sum(1)
    return captions[agreement.where((captions == END).any(1), -1).argmax()]


def pairwise_cider(captions: Tensor, rarity: Rarity) -> Tensor:
    """[captions, captions]: each one's CIDEr-D with each as its only reference."""
    keys, present = ngrams(captions)
    distinct, ids = keys[present].unique(return_inverse=True)
    row, order, _ = present.nonzero(as_tuple=True)
    counts = rarity.weights.new_zeros(len(captions), len(distinct))
    counts.index_put_((row, ids), counts.new_ones(()), accumulate=True)
    orders = torch.empty_like(distinct).index_put_((ids,), order)
    weights = rarity.of(distinct)
    squares = counts.new_zeros(len(captions), LONGEST_NGRAM)
    squares.index_add_(1, orders, (counts * weights) ** 2)
    units = weights * squares.rsqrt().nan_to_num(posinf=0)[:, orders]
    # min(c, r) is the number of k that both reach, so clipping is a sum of products.
    reaching = (units * (counts > k) for k in range(int(counts.max())))
    cosines = sum(own @ (own * counts).T for own in reaching)
    lengths = (captions != PAD).sum(1)
    gaps = lengths[:, None] - lengths
    return SCALE / LONGEST_NGRAM * cosines * (-(gaps**2) / (2 * LENGTH_SIGMA**2)).exp()
