"""Layers that the models share."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.products import Linear
from cvlnm.models.rows import Rows


class Dropout(nn.Dropout):
    """On a CPU, torch's own spends five times as long on its random numbers."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        return x * torch.rand_like(x).ge_(self.p).div_(1 - self.p)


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
        return Attended(2 * self.key(values), values, mask)

    def forward(self, query: Tensor, regions: Attended, rows: Rows) -> Tensor:
        return rows.ungroup(rows.group(self.weights(query, regions, rows)) @ regions.values)

    def weights(self, query: Tensor, regions: Attended, rows: Rows) -> Tensor:
        """[rows, regions]."""
        # tanh(x) is 2 sigmoid(2x) - 1, and softmax ignores the 1. On a CPU, sigmoid is far quicker.
        hidden = rows.spread(regions.keys).add_(self.query(query)[:, None], alpha=2).sigmoid_()
        scores = (hidden @ (2 * self.score)).where(rows.spread(regions.mask), -torch.inf)
        return scores.softmax(1)


class MultiHeadAttention(nn.Module):
    """MH-ATT, equations 6 and 7 of CVLNM, whose projections have no bias."""

    def __init__(self, width: int, heads: int, project: bool = True) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=False)
        self.key_and_value = Linear(width, 2 * width, bias=False)
        self.output = Linear(width, width, bias=False) if project else nn.Identity()

    def prepare(self, items: Tensor, mask: Tensor) -> Attended:
        return Attended(*self.keys_and_values(items), mask[:, None, None])

    def forward(self, query: Tensor, items: Attended, rows: Rows) -> Tensor:
        grid = self._split_heads(rows.group(self.query(query)))
        heads = F.scaled_dot_product_attention(grid, *items)
        return self.output(rows.ungroup(heads.transpose(1, 2).flatten(2)))

    def weights(self, query: Tensor, items: Attended, rows: Rows) -> Tensor:
        """[rows, items], the mean over the heads of what `forward` never holds."""
        keys, mask = rows.spread(items.keys), rows.spread(items.mask)
        scores = self.queries(query[:, None]) @ keys.mT * keys.shape[-1] ** -0.5
        return scores.where(mask, -torch.inf).softmax(-1).mean(1)[:, 0]

    def among(self, items: Tensor, mask: Tensor) -> Tensor:
        """Self-attention."""
        prepared = self.prepare(items, mask)
        return self.join(F.scaled_dot_product_attention(self.queries(items), *prepared))

    def queries(self, x: Tensor) -> Tensor:
        """[..., items, width] to [..., heads, items, head width]."""
        return self._split_heads(self.query(x))

    def keys_and_values(self, items: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = self.key_and_value(items).chunk(2, -1)
        return self._split_heads(keys), self._split_heads(values)

    def join(self, heads: Tensor) -> Tensor:
        return self.output(heads.transpose(-3, -2).flatten(-2))

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(-3, -2)


def masked_mean(items: Tensor, mask: Tensor) -> Tensor:
    shares = mask.to(items.dtype) / mask.sum(1, keepdim=True)
    return (shares[:, None] @ items)[:, 0]


def positional_encoding(positions: int, like: Tensor) -> Tensor:
    """The Transformer's sinusoids: [positions, as wide as `like`]."""
    position, index = (
        torch.arange(count, dtype=like.dtype, device=like.device)
        for count in (positions, like.shape[-1])
    )
    angles = position[:, None] / 10_000 ** ((index - index % 2) / len(index))
    return torch.where(index % 2 == 0, angles.sin(), angles.cos())
