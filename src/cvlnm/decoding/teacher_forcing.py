"""Runs a decoder along known captions."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD, START
from cvlnm.models.decoder import Decoder, Trace


class Predictions(NamedTuple):
    """One row for each target token, and none for padding."""

    logits: Tensor
    traces: list[Trace]
    caption: Tensor
    position: Tensor

    def aligned(self, labels: Tensor) -> Tensor:
        """Puts labels [captions, length] in the order of these rows."""
        return labels[self.caption, self.position]


def teacher_force(decoder: Decoder, context: Any, image: Tensor, targets: Tensor) -> Predictions:
    """`targets` is [captions, length], and `image` gives each caption's place in the batch."""
    # With the longest captions first, those that have not ended are always the leading rows.
    order = (targets != PAD).sum(1).argsort(descending=True, stable=True)
    present = targets[order].T != PAD
    position, rank = present.nonzero(as_tuple=True)
    caption = order[rank]
    sizes = [size for size in present.sum(1).tolist() if size]

    previous_words = F.pad(targets, (1, 0), value=START)[caption, position]
    state = decoder.start(context, image[order])
    hiddens, traces = [], []
    for embedded in decoder.embed(previous_words).split(sizes):
        if len(embedded) < len(state.rows):
            state = state.select(slice(len(embedded)))
        state, hidden, trace = decoder.step(context, state, embedded)
        hiddens.append(hidden)
        traces.append(trace)
    return Predictions(decoder.readout(torch.cat(hiddens)), traces, caption, position)


def traced(traces: list[Trace], name: str) -> Tensor:
    return torch.cat([trace[name] for trace in traces])
