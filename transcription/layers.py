"""The operations that the equations are written in."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def fc(layer: Any, *parts: Tensor) -> Tensor:
    return F.linear(parts[0] if len(parts) == 1 else torch.cat(parts, -1), layer.weight, layer.bias)


class LstmCell:
    """Runs torch's own LSTM cell. The `extra` layers hold the weights of its first inputs."""

    def __init__(self, layer: Any, *extra: Any) -> None:
        width = layer.gates.out_features // 4
        of_inputs, of_h = layer.gates.weight.split([layer.gates.in_features - width, width], 1)
        self.of_inputs = torch.cat([*(e.weight for e in extra), of_inputs], 1)
        self.of_h, self.bias = of_h.contiguous(), layer.gates.bias
        self.h = self.c = self.bias.new_zeros(1, width)

    def __call__(self, *parts: Tensor) -> Tensor:
        state = [x.expand(len(parts[0]), -1) for x in (self.h, self.c)]
        weights = self.of_inputs, self.of_h, self.bias
        self.h, self.c = torch.lstm_cell(torch.cat(parts, 1), state, *weights)
        return self.h


class AdditiveAttention:
    def __init__(self, layer: Any, v: Tensor, mask: Tensor) -> None:
        self.layer, self.v, self.keys, self.mask = layer, v, fc(layer.key, v), mask

    def __call__(self, h: Tensor) -> Tensor:
        a = torch.tanh(self.keys + fc(self.layer.query, h)[:, None]) @ self.layer.score
        return (a.masked_fill(~self.mask, -math.inf).softmax(1)[:, None] @ self.v)[:, 0]


class MultiHeadAttention:
    def __init__(self, layer: Any, items: Tensor, mask: Tensor | None = None) -> None:
        self.layer, self.mask = layer, mask
        self.k, self.v = map(self.heads, fc(layer.key_and_value, items).chunk(2, 2))

    def heads(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.layer.heads, -1)).transpose(1, 2).contiguous()

    def __call__(self, queries: Tensor) -> Tensor:
        """Attend with one query a set, [sets, width], or with several, [sets, queries, width]."""
        if queries.dim() == 2:
            return self(queries[:, None])[:, 0]
        q = self.heads(fc(self.layer.query, queries))
        scores = q @ self.k.mT / math.sqrt(q.shape[3])
        if self.mask is not None:
            scores = scores.masked_fill(~self.mask[:, None, None], -math.inf)
        joined = (scores.softmax(3) @ self.v).transpose(1, 2).flatten(2)
        projects = hasattr(self.layer.output, "weight")
        return fc(self.layer.output, joined) if projects else joined


def layer_norm(layer: Any, x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], layer.weight, layer.bias)


def mean(items: Tensor, mask: Tensor) -> Tensor:
    return items.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1)[:, None]


def with_positions(items: Tensor) -> Tensor:
    """Add the Transformer's sinusoids to [sets, items, width]."""
    _, count, width = items.shape
    t, i = (torch.arange(n, device=items.device).to(items) for n in (count, width))
    angles = t[:, None] / 10_000 ** (2 * (i // 2) / width)
    return items + torch.sin(angles + i % 2 * math.pi / 2)


def glu(x: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return a * torch.sigmoid(b)


class PlainDecoder:
    """A decoder that takes a word, and gives the logits of the next word and of its module."""

    refined: Tensor

    def __init__(self, weights: Any, settings: Any, mask: Tensor, training: bool) -> None:
        self.w, self.settings, self.mask, self.training = weights, settings, mask, training
        self.h = weights.output.weight.new_zeros(len(mask), weights.output.in_features)

    def drop(self, x: Tensor, rate: float | None = None) -> Tensor:
        return F.dropout(x, self.settings.dropout if rate is None else rate, self.training)

    def predict(self, hidden: Tensor) -> Tensor:
        return fc(self.w.output, self.before_output(hidden))

    def before_output(self, hidden: Tensor) -> Tensor:
        return self.drop(hidden)

    def reorder(self, parents: Tensor) -> None:
        """Give each row its parent's state, as beam search needs."""
        self.h = self.h[parents]
        for cell in vars(self).values():
            if isinstance(cell, LstmCell):
                cell.h, cell.c = cell.h[parents], cell.c[parents]
