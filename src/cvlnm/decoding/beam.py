"""Batched beam search."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import END, PAD, START
from cvlnm.decoding.sampling import forbid_
from cvlnm.models.decoder import Decoder
from cvlnm.models.rows import Rows
from cvlnm.settings.model import DecodingSettings


def beam_search(
    decoder: Decoder, context: Any, rows: Rows, max_words: int, settings: DecodingSettings
) -> Tensor:
    """The best caption of each image, from one row each: [images, max_words], padded."""
    image = rows.places
    best_tokens = image.new_full((len(image), max_words), PAD)
    best_scores = torch.full_like(image, -torch.inf, dtype=torch.float64)

    beams = rows.with_seats(settings.beam)
    state, words = decoder.start(context, rows), torch.full_like(image, START)
    tokens, totals = best_tokens, torch.zeros_like(best_scores)  # One row a beam, like the state.
    for position in range(max_words):
        state, hidden, _ = decoder.step(context, state, decoder.embed(words))
        log_probabilities = forbid_(decoder.readout(hidden).log_softmax(1), position)
        totals, parents, words = extend(state.rows, totals, log_probabilities, settings.beam)
        tokens = tokens[parents]  # Now [images, beam, max_words].
        tokens[..., position] = words

        ended = (words == END) | (position == max_words - 1)
        ranked = totals / (position + 1) ** settings.length_penalty
        scores, winners = ranked.where(ended, -torch.inf).max(1)
        best_tokens = tokens[image, winners].where((scores > best_scores)[:, None], best_tokens)
        best_scores = scores.maximum(best_scores)

        totals, live = totals.where(~ended, -torch.inf), beams
        if not rows.fixed:
            # A total can only fall, so a beam that is behind a finished caption cannot win.
            hopeful = totals / max_words**settings.length_penalty > best_scores[:, None]
            if not hopeful.any():
                break
            live = beams if hopeful.all() else beams[hopeful.flatten()]
        totals, parents, words, tokens = map(live.ungroup, (totals, parents, words, tokens))
        state = state.select(parents)
        state.rows = live
    return best_tokens


def extend(
    rows: Rows, totals: Tensor, log_probabilities: Tensor, beam: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Each image's best continuations, [images, beam]: their totals, parent rows and words."""
    best, words = log_probabilities.topk(min(beam, log_probabilities.shape[1]))
    parents = torch.arange(len(rows), device=words.device)[:, None].expand_as(words)
    spare = (0, beam - words.shape[1])  # A toy vocabulary may be smaller than the beam.
    candidates = F.pad(totals[:, None] + best, spare, value=-torch.inf)
    totals, picks = rows.group(candidates, -torch.inf).flatten(1).topk(beam)
    parents, words = (
        rows.group(F.pad(x, spare)).flatten(1).gather(1, picks) for x in (parents, words)
    )
    return totals, parents, words
