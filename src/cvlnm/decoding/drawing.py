"""Samples captions by given random numbers, so that none depends on its batch or on the run."""

from typing import Any

import torch
from torch import Tensor

from cvlnm.data.vocabulary import END
from cvlnm.decoding.constraints import Constraints
from cvlnm.decoding.sampling import by_draws, roll_out
from cvlnm.models.decoder import Decoder
from cvlnm.models.rows import Rows
from cvlnm.settings.decoding import SampleSettings

SAMPLES_AT_ONCE = 8
"""An image gets this many samples at a time, so that sampling needs about the memory of a beam."""


def draw(
    decoder: Decoder,
    context: Any,
    rows: Rows,
    draws: Tensor,
    settings: SampleSettings,
    constraints: Constraints | None = None,
) -> list[Tensor]:
    """Sample tokens [images, samples, max_words], and return them in parts of a few samples.

    `draws` has that shape too, or is [samples, max_words] if all images get the same.
    """

    def some(own: Tensor) -> Tensor:
        samples, max_words = own.shape[-2:]
        unused = own.flatten(0, 1) if own.dim() == 3 else own.repeat(rows.images, 1)
        written = rows.places.new_empty(len(unused), 0) if constraints else unused

        def choose(log_probabilities: Tensor) -> Tensor:
            nonlocal unused, written
            if constraints:
                constraints.apply_(log_probabilities, written)
            words = by_draws(apply_sampling_settings(log_probabilities, settings), unused[:, :1])
            staying = slice(None) if rows.fixed else words != END
            unused = unused[staying, 1:]
            if constraints:
                written = torch.cat([written, words[:, None]], 1)[staying]
            return words

        tokens = roll_out(decoder, context, rows.with_seats(samples), max_words, choose).tokens
        return tokens.unflatten(0, (-1, samples))

    return list(map(some, draws.split(SAMPLES_AT_ONCE, -2)))


def apply_sampling_settings(log_probabilities: Tensor, settings: SampleSettings) -> Tensor:
    """Apply the temperature, top-k and top-p, in that order. Words that tie stay together."""
    scores = (log_probabilities / settings.temperature).log_softmax(1)
    if not settings.top_k and settings.top_p == 1:
        return scores
    best = scores.topk(min(settings.top_k or scores.shape[1], scores.shape[1])).values
    least = best[:, -1:]
    if settings.top_p < 1:
        too_few = (best.softmax(1).cumsum(1)[:, :-1] < settings.top_p).sum(1, keepdim=True)
        least = best.gather(1, too_few)
    return scores.where(scores >= least, -torch.inf)
