"""Batched beam search."""

from typing import Any

import torch
from torch import Tensor

from cvlnm.data.vocabulary import END, PAD, START
from cvlnm.decoding.sampling import forbid
from cvlnm.models.decoder import Decoder
from cvlnm.settings.model import DecodingSettings


def beam_search(
    decoder: Decoder, context: Any, image: Tensor, max_words: int, settings: DecodingSettings
) -> Tensor:
    """The best caption of each entry of `image`: [images, max_words], padded."""
    best_tokens = image.new_full((len(image), max_words), PAD)
    best_scores = torch.full_like(image, -torch.inf, dtype=torch.float64)

    searching = torch.arange(len(image), device=image.device)
    state, words = decoder.start(context, image), torch.full_like(image, START)
    tokens = best_tokens[:, None].clone()  # [searching, beams, max_words]
    totals = torch.zeros(len(image), 1, device=image.device)  # [searching, beams]
    for position in range(max_words):
        state, hidden, _ = decoder.step(context, state, decoder.embed(words.flatten()))
        log_probabilities = forbid(decoder.readout(hidden).log_softmax(1), position)
        beams, vocabulary = totals.shape[1], log_probabilities.shape[1]
        extended = (totals.reshape(-1, 1) + log_probabilities).view(len(searching), -1)
        totals, picks = extended.topk(min(settings.beam, extended.shape[1]))
        own = torch.arange(len(searching), device=image.device)
        parents, words = own[:, None] * beams + picks // vocabulary, picks % vocabulary
        tokens = tokens.flatten(0, 1)[parents]
        tokens[..., position] = words

        ended = (words == END) | (position == max_words - 1)
        ranked = totals.double() / (position + 1) ** settings.length_penalty
        scores, winners = ranked.where(ended, -torch.inf).max(1)
        better = scores > best_scores[searching]
        best_scores[searching[better]] = scores[better]
        best_tokens[searching[better]] = tokens[own, winners][better]

        # A total can only fall, so an image is done once no live beam could still win.
        totals = totals.where(~ended, -torch.inf)
        hopeful = totals.amax(1) / max_words**settings.length_penalty > best_scores[searching]
        if not hopeful.any():
            break
        searching, totals, tokens, words = (x[hopeful] for x in (searching, totals, tokens, words))
        state = state.select(parents[hopeful].flatten())
    return best_tokens
