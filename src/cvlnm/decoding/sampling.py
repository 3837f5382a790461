"""Greedy decoding and sampling."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from cvlnm.data.vocabulary import END, PAD, START
from cvlnm.models.decoder import Decoder, State, Trace
from cvlnm.models.loop_body import loop_body
from cvlnm.models.rows import Rows

type Choice = Callable[[Tensor], Tensor]
"""A choice picks one word for each row of log-probabilities [rows, words]."""


class Rollout(NamedTuple):
    tokens: Tensor
    """The captions' padded tokens: [captions, max_words]."""
    log_probabilities: Tensor
    """Each caption's total log-probability, including its end token: [captions]."""
    traces: list[Trace]
    words: Tensor
    """The word of each row of the traces. Padding has rows only in fixed shapes."""


def forbid_(scores: Tensor, position: int) -> Tensor:
    """Rule out the ids below END (padding, start and UNK), and the empty caption."""
    allowed = END + (position == 0)
    if torch.compiler.is_compiling():  # Which fuses this, and cannot follow what is untracked.
        return scores.where(
            torch.arange(scores.shape[1], device=scores.device) >= allowed, -torch.inf
        )
    # Untracked, since a word that has no probability gets no gradient anyway.
    scores.detach()[:, :allowed] = -torch.inf
    return scores


def most_likely(log_probabilities: Tensor) -> Tensor:
    return log_probabilities.argmax(1)


def at_random(log_probabilities: Tensor) -> Tensor:
    """Sample with one random number a row, where `torch.multinomial` draws one a word."""
    return by_draws(log_probabilities, torch.rand_like(log_probabilities[:, :1]))


def by_draws(log_probabilities: Tensor, draws: Tensor) -> Tensor:
    """Pick a word a row by `draws` [rows, 1] in [0, 1). The probabilities may have any sum."""
    cumulative = log_probabilities.exp().cumsum(1)
    threshold = (1 - draws) * cumulative[:, -1:]
    # A diverged model gives NaN here. It must reach the loss, which reports it.
    return torch.searchsorted(cumulative, threshold)[:, 0].clamp(END, cumulative.shape[1] - 1)


def roll_out(decoder: Decoder, context: Any, rows: Rows, max_words: int, choose: Choice) -> Rollout:
    """Write one caption a row. Unless shapes are fixed, an ended caption leaves the batch."""
    caption = torch.arange(len(rows), device=rows.places.device)
    state, words = decoder.start(context, rows), torch.full_like(caption, START)
    going_on, emit = words != END, loop_body(_emit, decoder, context)
    emitted, traces = [], []
    for position in range(max_words):
        state, words, chosen, going_on, trace = emit(
            state, decoder.embed(words), going_on, choose, position == 0
        )
        emitted.append((caption, words, chosen))
        traces.append(trace)
        if not (rows.fixed or going_on.all()):
            (kept,) = going_on.nonzero(as_tuple=True)
            if not len(kept):
                break
            state = state.select(kept)
            words, caption, going_on = words[kept], caption[kept], going_on[kept]
    caption, words, chosen = (torch.cat(parts) for parts in zip(*emitted, strict=True))
    positions = torch.cat([torch.full_like(own, n) for n, (own, _, _) in enumerate(emitted)])
    tokens = words.new_full((len(rows), max_words), PAD).index_put_((caption, positions), words)
    totals = chosen.new_zeros(tokens.shape).index_put((caption, positions), chosen).sum(1)
    return Rollout(tokens, totals, traces, words)


def _emit(
    decoder: Decoder,
    context: Any,
    state: State,
    embedded: Tensor,
    going_on: Tensor,
    choose: Choice,
    is_first: bool,
) -> tuple[State, Tensor, Tensor, Tensor, Trace]:
    """Return the next state, the words, their log-probabilities, which rows go on, and a trace."""
    state, hidden, trace = decoder.step(context, state, embedded)
    log_probabilities = forbid_(decoder.readout(hidden), int(not is_first)).log_softmax(1)
    words = choose(log_probabilities.detach())
    chosen = log_probabilities.gather(1, words[:, None])[:, 0].where(going_on, 0)
    return state, words.where(going_on, PAD), chosen, going_on & (words != END), trace


def greedy(decoder: Decoder, context: Any, rows: Rows, max_words: int) -> Tensor:
    return roll_out(decoder, context, rows, max_words, most_likely).tokens


def sampled(decoder: Decoder, context: Any, rows: Rows, max_words: int) -> Tensor:
    return roll_out(decoder, context, rows, max_words, at_random).tokens
