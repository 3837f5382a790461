"""Greedy decoding and sampling."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from cvlnm.data.vocabulary import END, PAD, START
from cvlnm.models.decoder import Decoder, Trace

type Choice = Callable[[Tensor], Tensor]
"""From log-probabilities [rows, words] to one word a row."""


class Rollout(NamedTuple):
    """All but `tokens` have one row for each emitted token, the end token included."""

    tokens: Tensor
    """[captions, max_words], padded."""
    caption: Tensor
    words: Tensor
    log_probabilities: Tensor
    traces: list[Trace]


def forbid(scores: Tensor, position: int) -> Tensor:
    """Rules out the ids below END (padding, start and UNK), and the empty caption."""
    allowed = torch.arange(scores.shape[1], device=scores.device) >= END + (position == 0)
    return scores.where(allowed, -torch.inf)


def most_likely(log_probabilities: Tensor) -> Tensor:
    return log_probabilities.argmax(1)


def at_random(log_probabilities: Tensor) -> Tensor:
    """Needs one random number a row, where `torch.multinomial` draws one a word."""
    cumulative = log_probabilities.exp().cumsum(1)
    threshold = (1 - torch.rand_like(cumulative[:, :1])) * cumulative[:, -1:]
    # A diverged model gives NaN here. It must reach the loss, which reports it.
    return torch.searchsorted(cumulative, threshold)[:, 0].clamp(END, cumulative.shape[1] - 1)


def roll_out(
    decoder: Decoder, context: Any, image: Tensor, max_words: int, choose: Choice
) -> Rollout:
    """One caption for each entry of `image`. A caption leaves the batch when it ends."""
    tokens = image.new_full((len(image), max_words), PAD)
    caption = torch.arange(len(image), device=image.device)
    state, words = decoder.start(context, image), torch.full_like(image, START)
    emitted, traces = [], []
    for position in range(max_words):
        state, hidden, trace = decoder.step(context, state, decoder.embed(words))
        log_probabilities = forbid(decoder.readout(hidden), position).log_softmax(1)
        words = choose(log_probabilities.detach())
        tokens[caption, position] = words
        emitted.append((caption, words, log_probabilities.gather(1, words[:, None])[:, 0]))
        traces.append(trace)
        (going_on,) = (words != END).nonzero(as_tuple=True)
        if not len(going_on):
            break
        if len(going_on) < len(words):
            state, words, caption = state.select(going_on), words[going_on], caption[going_on]
    caption, words, chosen = (torch.cat(parts) for parts in zip(*emitted, strict=True))
    return Rollout(tokens, caption, words, chosen, traces)


def greedy(decoder: Decoder, context: Any, image: Tensor, max_words: int) -> Tensor:
    return roll_out(decoder, context, image, max_words, most_likely).tokens
