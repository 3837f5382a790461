"""Samples a `ParallelDrafter` through its cache, and takes the gradient in one more call.

That call drops out the very units that the sampling did. With new draws, the gradient would be
that of another distribution than the sampled one, and a baseline would bias it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from cvlnm.data.vocabulary import PAD
from cvlnm.decoding.sampling import Choice, Rollout, forbid_, roll_out
from cvlnm.decoding.teacher_forcing import teacher_force
from cvlnm.models.decoder import Decoder
from cvlnm.models.parallel import ParallelDrafter
from cvlnm.models.rows import Rows


def roll_out_for_gradient(
    decoder: Decoder, context: Any, rows: Rows, max_words: int, choose: Choice
) -> Rollout:
    """Sample as `roll_out` does, by the quickest way that gives the gradient."""
    if not isinstance(decoder, ParallelDrafter):
        return roll_out(decoder, context, rows, max_words, choose)
    noises: dict[nn.Dropout, list[Tensor]] = defaultdict(list)

    def draw(layer: nn.Dropout, x: Tensor) -> Tensor:
        noises[layer].append(type(layer).forward(layer, torch.ones_like(x)))
        return x * noises[layer][-1]

    with torch.no_grad(), _overriding_dropout(decoder, draw):
        sampled = roll_out(decoder, context, rows, max_words, choose)
    joined = {layer: _over_steps(own, len(sampled.traces)) for layer, own in noises.items()}
    with _overriding_dropout(decoder, lambda layer, x: x * next(joined[layer])):
        predicted = teacher_force(decoder, context, rows, sampled.tokens)

    logits = forbid_(predicted.logits, 1)
    forbid_(logits[: len(rows)], 0)
    places = predicted.caption, predicted.position
    words = sampled.tokens[places]
    chosen = logits.log_softmax(1).gather(1, words[:, None])[:, 0].where(words != PAD, 0)
    totals = chosen.new_zeros(sampled.tokens.shape).index_put(places, chosen).sum(1)
    return Rollout(sampled.tokens, totals, predicted.traces, words)


def _over_steps(noises: list[Tensor], steps: int) -> Iterator[Tensor]:
    """Join a dropout layer's masks over the steps, in teacher forcing's order, for each call."""
    calls = len(noises) // steps
    return (torch.cat(noises[call::calls], -2) for call in range(calls))


@contextmanager
def _overriding_dropout(
    decoder: Decoder, drop: Callable[[nn.Dropout, Tensor], Tensor]
) -> Iterator[None]:
    layers = [x for x in decoder.modules() if isinstance(x, nn.Dropout) and x.training and x.p]
    for layer in layers:
        vars(layer)["forward"] = partial(drop, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
