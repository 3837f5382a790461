"""Layers that the models share."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.decoder import Rows
from cvlnm.models.products import Linear


class Lstm(nn.Module):
    """An LSTM cell. Inputs that are known before the loop arrive as their share of the gates."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.gates = Linear(input_width + width, 4 * width)

    def forward(
        self, inputs: Sequence[Tensor], h: Tensor, c: Tensor, known: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        gates = self.gates(torch.cat([*inputs, h], 1))
        i, f, g, o = (gates if known is None else gates + known).chunk(4, 1)
        c = torch.addcmul(f.sigmoid() * c, i.sigmoid(), g.tanh())
        return o.sigmoid() * c.tanh(), c


class Attended(NamedTuple):
    """A set, projected for attention."""

    keys: Tensor
    values: Tensor
    mask: Tensor


class AdditiveAttention(nn.Module):
    """MS-ATT, equation 10 of CVLNM."""

    def __init__(self, value_width: int, query_width: int, width: int) -> None:
        super().__init__()
        self.key = Linear(value_width, width, bias=False)
        self.query = Linear(query_width, width, bias=False)
        self.score = nn.Parameter(torch.empty(width).uniform_(-(width**-0.5), width**-0.5))

    def prepare(self, values: Tensor, mask: Tensor) -> Attended:
        return Attended(self.key(values), values, mask)

    def forward(self, query: Tensor, regions: Attended, rows: Rows) -> Tensor:
        hidden = regions.keys.index_select(0, rows.image).add_(self.query(query)[:, None]).tanh_()
        scores = (hidden @ self.score).where(regions.mask[rows.image], -torch.inf)
        return rows.ungroup(rows.group(scores.softmax(1)) @ regions.values)


class MultiHeadAttention(nn.Module):
    """MH-ATT, equations 6 and 7 of CVLNM, whose projections have no bias."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=False)
        self.key_and_value = Linear(width, 2 * width, bias=False)
        self.output = Linear(width, width, bias=False)

    def prepare(self, items: Tensor, mask: Tensor | None = None) -> Attended:
        keys, values = map(self._split_heads, self.key_and_value(items).chunk(2, -1))
        if mask is None:
            mask = torch.ones_like(items[..., 0], dtype=torch.bool)
        return Attended(keys, values, mask[:, None, None])

    def forward(self, query: Tensor, items: Attended, rows: Rows | None = None) -> Tensor:
        """`query` is [sets, queries, width], or [rows, width] where `rows` gives each one's set."""
        query = self.query(query)
        grid = query if rows is None else rows.group(query)
        heads = F.scaled_dot_product_attention(self._split_heads(grid), *items)
        joined = heads.transpose(1, 2).flatten(2)
        return self.output(joined if rows is None else rows.ungroup(joined))

    def among(self, items: Tensor, mask: Tensor | None = None) -> Tensor:
        """Self-attention."""
        return self(items, self.prepare(items, mask))

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)


def masked_mean(items: Tensor, mask: Tensor) -> Tensor:
    return (items * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def positional_encoding(position: int, like: Tensor) -> Tensor:
    """The Transformer's sinusoids, as wide as `like`."""
    index = torch.arange(like.shape[-1], dtype=like.dtype, device=like.device)
    angles = position / 10_000 ** ((index - index % 2) / len(index))
    return torch.where(index % 2 == 0, angles.sin(), angles.cos())
