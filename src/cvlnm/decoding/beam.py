"""Batched beam search."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import END, PAD, START
from cvlnm.decoding.constraints import Constraints
from cvlnm.decoding.sampling import forbid_
from cvlnm.models.decoder import Decoder
from cvlnm.models.rows import Rows
from cvlnm.settings.decoding import DecodingSettings

type Penalty = Callable[[Tensor, Rows, int], None]
"""A penalty lowers the scores [rows, words] of one position, in place."""


def beam_search(
    decoder: Decoder,
    context: Any,
    rows: Rows,
    max_words: int,
    settings: DecodingSettings,
    constraints: Constraints | None = None,
) -> Tensor:
    """Return each image's best caption, padded: [images, max_words]. `rows` has one an image."""
    return n_best(decoder, context, rows, max_words, settings, constraints)[0][:, 0]


def diverse_beam_search(
    decoder: Decoder,
    context: Any,
    rows: Rows,
    max_words: int,
    settings: DecodingSettings,
    constraints: Constraints | None,
    count: int,
    diversity: float,
) -> Tensor:
    """Return captions [images, count, max_words] by Hamming diversity (Vijayakumar et al., 2018).

    Each caption is the best of a group, which pays for the words of the captions before it.
    """
    found = rows.places.new_empty(len(rows), 0, max_words)

    def penalty(scores: Tensor, beams: Rows, position: int) -> None:
        taken = beams.spread(found[..., position])
        scores.scatter_add_(1, taken, scores.new_full(taken.shape, -diversity))

    for _ in range(count):
        best, _ = n_best(decoder, context, rows, max_words, settings, constraints, 1, penalty)
        found = torch.cat([found, best], 1)
    return found


def n_best(
    decoder: Decoder,
    context: Any,
    rows: Rows,
    max_words: int,
    settings: DecodingSettings,
    constraints: Constraints | None = None,
    count: int = 1,
    penalty: Penalty | None = None,
) -> tuple[Tensor, Tensor]:
    """Return each image's best captions [images, count, max_words] and their scores, best first.

    A score is -inf if there are not so many captions.
    """
    image, width = rows.places[:, None], max(settings.beam, count)
    best_tokens = image.new_full((len(image), count, max_words), PAD)
    best_scores = image.new_full((len(image), count), -torch.inf, dtype=torch.float64)

    beams = rows.with_seats(width)
    state, words = decoder.start(context, rows), torch.full_like(rows.places, START)
    # One row a beam, like the state.
    tokens, totals = best_tokens[:, 0], best_scores.new_zeros(len(image))
    for position in range(max_words):
        state, hidden, _ = decoder.step(context, state, _embedded(decoder, words, rows))
        log_probabilities = forbid_(decoder.readout(hidden).log_softmax(1), position)
        if constraints:
            constraints.apply_(log_probabilities, tokens[:, :position])
        if penalty:
            penalty(log_probabilities, state.rows, position)
        totals, parents, words = extend(state.rows, totals, log_probabilities, width)
        tokens = tokens[parents]  # Now [images, beam, max_words].
        tokens[..., position] = words

        ended = (words == END) | (position == max_words - 1)
        ranked = totals / (position + 1) ** settings.length_penalty
        rivals = torch.cat([best_scores, ranked.where(ended, -torch.inf)], 1)
        best_scores, winners = rivals.topk(count)
        best_tokens = torch.cat([best_tokens, tokens], 1)[image, winners]

        totals, live = totals.where(~ended, -torch.inf), beams
        if not rows.fixed:
            # A total can only fall, so a beam that is behind the finished captions cannot win.
            hopeful = totals / max_words**settings.length_penalty > best_scores[:, -1:]
            if not hopeful.any():
                break
            live = beams if hopeful.all() else beams[hopeful.flatten()]
        totals, parents, words, tokens = map(live.ungroup, (totals, parents, words, tokens))
        state = state.select(parents)
        state.rows = live
    return best_tokens, best_scores


def _embedded(decoder: Decoder, words: Tensor, rows: Rows) -> Tensor:
    """Embed each distinct word once, since beams share words and embedding is a large product."""
    if rows.fixed:
        return decoder.embed(words)
    distinct, places = words.unique(return_inverse=True)
    return decoder.embed(distinct)[places]


def extend(
    rows: Rows, totals: Tensor, log_probabilities: Tensor, beam: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the totals, parent rows and words of the best continuations, each [images, beam]."""
    best, words = log_probabilities.topk(min(beam, log_probabilities.shape[1]))
    parents = torch.arange(len(rows), device=words.device)[:, None].expand_as(words)
    spare = (0, beam - words.shape[1])  # A toy vocabulary may be smaller than the beam.
    candidates = F.pad(totals[:, None] + best, spare, value=-torch.inf)
    totals, picks = rows.group(candidates, -torch.inf).flatten(1).topk(beam)
    parents, words = (
        rows.group(F.pad(x, spare)).flatten(1).gather(1, picks) for x in (parents, words)
    )
    return totals, parents, words
