"""Runs a decoder along known captions."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.data.vocabulary import PAD, START
from cvlnm.decoding.sampling import at_random, forbid_
from cvlnm.models.decoder import Decoder, State, Trace
from cvlnm.models.loop_body import loop_body
from cvlnm.models.parallel import ParallelDrafter
from cvlnm.models.products import at_least_fp32
from cvlnm.models.rows import Rows

IGNORED = -100
"""The label that torch's losses leave out."""


class Predictions(NamedTuple):
    """Teacher forcing's outputs, one row a target token. Padding has rows only in fixed shapes."""

    logits: Tensor
    traces: list[Trace]
    caption: Tensor
    position: Tensor
    present: Tensor

    def aligned(self, labels: Tensor) -> Tensor:
        """Put labels [captions, length] in the order of these rows."""
        return labels[self.caption, self.position].where(self.present, IGNORED)


def teacher_force(
    decoder: Decoder, context: Any, rows: Rows, targets: Tensor, sampled: Tensor | None = None
) -> Predictions:
    """Predict `targets` [rows, length]. Where `sampled` is true, feed the model its own word."""
    if isinstance(decoder, ParallelDrafter) and sampled is None:
        return _in_one_call(decoder, context, rows, targets)
    if rows.fixed:
        sizes = [len(rows)] * targets.shape[1]
        token = torch.arange(targets.numel(), device=targets.device)
        position, caption = token // len(rows), token % len(rows)
    else:
        # With the longest captions first, those that have not ended are always the leading rows.
        order = (targets != PAD).sum(1).argsort(descending=True, stable=True)
        present = targets[order].T != PAD
        sizes = [size for size in present.sum(1).tolist() if size]
        position, rank = present.nonzero(as_tuple=True)
        caption, rows = order[rank], rows[order]

    previous_words = F.pad(targets, (1, 0), value=START)[caption, position]
    state = decoder.start(context, rows)
    swaps = sampled[caption, position].split(sizes) if sampled is not None else ()
    hiddens: list[Tensor] = []
    traces, take_step = [], loop_body(_step, decoder, context)
    for step, embedded in enumerate(decoder.embed(previous_words).split(sizes)):
        if len(embedded) < len(state.rows):
            state = state.select(slice(len(embedded)))
        if step and swaps and (rows.fixed or swaps[step].any()):
            own = own_words(decoder, hiddens[-1][: len(embedded)], step - 1)
            embedded = decoder.embed(own).where(swaps[step][:, None], embedded)
        state, hidden, trace = take_step(state, embedded)
        hiddens.append(hidden)
        traces.append(trace)
    logits = decoder.readout(torch.cat(hiddens))
    return Predictions(logits, traces, caption, position, targets[caption, position] != PAD)


def _step(decoder: Decoder, context: Any, state: State, embedded: Tensor) -> Any:
    return decoder.step(context, state, embedded)


def _in_one_call(
    decoder: ParallelDrafter, context: Any, rows: Rows, targets: Tensor
) -> Predictions:
    """Predict all tokens in one call, in the order in which `roll_out` would write them."""
    if rows.fixed:
        token = torch.arange(targets.numel(), device=targets.device)
        position, caption = token // len(rows), token % len(rows)
    else:
        position, caption = (targets.T != PAD).nonzero(as_tuple=True)
        targets = targets[:, : int(position[-1]) + 1]
    previous_words = F.pad(targets, (1, -1), value=START)
    logits = decoder.readout(decoder.follow(context, rows, previous_words, caption, position))
    return Predictions(logits, [{}], caption, position, targets[caption, position] != PAD)


@torch.no_grad()
def own_words(decoder: Decoder, hidden: Tensor, position: int) -> Tensor:
    logits = decoder.readout(hidden).clone()  # They may be `hidden` itself, which the loss needs.
    return at_random(forbid_(logits, position).log_softmax(1))


def join_traces(traces: list[Trace], name: str) -> Tensor:
    return at_least_fp32(torch.cat([trace[name] for trace in traces]))
