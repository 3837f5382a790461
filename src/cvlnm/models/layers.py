"""Layers that the models share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.products import Linear
from cvlnm.models.rows import Rows
from cvlnm.models.shared_weights import SharedMatrix


class Dropout(nn.Dropout):
    """A dropout that is quick on a CPU, where torch's takes five times as long to draw its mask."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu) or torch.compiler.is_compiling():
            return super().forward(x)
        return x * torch.rand_like(x).ge_(self.p).div_(1 - self.p)


class LayerNorm(nn.LayerNorm):
    """A layer norm that takes bf16 inputs beside fp32 weights, which torch's refuses on a GPU."""

    def forward(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, self.normalized_shape, self.weight.to(x), self.bias.to(x), self.eps)


class Lstm(nn.Module):
    """An LSTM cell. Inputs that are known before the loop arrive as their share of the gates."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.gates = Linear(input_width + width, 4 * width)

    def forward(
        self, inputs: Sequence[Tensor], h: Tensor, c: Tensor, known: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the next h and c. `inputs` join to `input_width`. `known` is [rows, 4 x width]."""
        gates = self.gates(torch.cat([*inputs, h], 1))
        i, f, g, o = (gates if known is None else gates + known).chunk(4, 1)
        c = torch.addcmul(f.sigmoid() * c, i.sigmoid(), g.tanh())
        return o.sigmoid() * c.tanh(), c


class Attended(NamedTuple):
    """The keys, values and mask of a set of items, ready to be attended to."""

    keys: Tensor
    values: Tensor
    mask: Tensor


class AdditiveAttention(nn.Module):
    """Attention with a hidden layer of `width` units: MS-ATT, equation 10 of CVLNM."""

    def __init__(self, value_width: int, query_width: int, width: int) -> None:
        super().__init__()
        self.key = Linear(value_width, width, bias=False)
        self.query = Linear(query_width, width, bias=False)
        self.score = nn.Parameter(torch.empty(width).uniform_(-(width**-0.5), width**-0.5))

    def prepare(self, values: Tensor, mask: Tensor) -> Attended:
        """Project the regions [images, regions, value_width] for attention, once an image."""
        return Attended(2 * self.key(values), values, mask)

    def forward(self, query: Tensor, regions: Attended, rows: Rows) -> Tensor:
        """Attend to the prepared regions with [rows, query_width], giving [rows, value_width]."""
        return rows.ungroup(rows.group(self.weights(query, regions, rows)) @ regions.values)

    def weights(self, query: Tensor, regions: Attended, rows: Rows) -> Tensor:
        """Return the weights that `forward` applies: [rows, regions]."""
        scores = _matches(self.query(query), regions.keys, rows) @ (2 * self.score).to(regions.keys)
        return scores.where(rows.spread(regions.mask), -torch.inf).softmax(1)


class AttendedSets(NamedTuple):
    """Several sets of the same regions, and the weights of their attentions, side by side."""

    keys: Tensor
    """The keys of all sets: [images, regions, sets x width]."""
    values: Tensor
    """The values of all sets: [images, sets, regions, value width]."""
    mask: Tensor
    query: SharedMatrix
    score: Tensor
    """The attentions' score vectors, as a block-diagonal matrix [sets x width, sets]."""


class AdditiveAttentions(nn.ModuleList):
    """An `AdditiveAttention` for each of several sets, all with one query, computed as one."""

    def prepare(self, sets: Sequence[Tensor], mask: Tensor) -> AttendedSets:
        parts: list[Any] = list(self)
        keys = 2 * torch.cat([x.key(values) for x, values in zip(parts, sets, strict=True)], 2)
        query = parts[0].query.alike(torch.cat([x.query.weight for x in parts]))
        score = torch.block_diag(*(2 * x.score[:, None] for x in parts)).to(keys)
        return AttendedSets(keys, torch.stack([*sets], 1), mask, query, score)

    def forward(self, query: Tensor, sets: AttendedSets, rows: Rows) -> Tensor:
        """Return each set's attended vector: [rows, sets, value width]."""
        weights = self.weights(query, sets, rows)
        seated = rows.group(weights.flatten(1)).unflatten(2, weights.shape[1:])
        return rows.ungroup((seated.transpose(1, 2) @ sets.values).transpose(1, 2))

    def weights(self, query: Tensor, sets: AttendedSets, rows: Rows) -> Tensor:
        """Return each set's attention weights: [rows, sets, regions]."""
        scores = (_matches(sets.query(query), sets.keys, rows) @ sets.score).mT
        return scores.where(rows.spread(sets.mask)[:, None], -torch.inf).softmax(2)


def _matches(queries: Tensor, doubled_keys: Tensor, rows: Rows) -> Tensor:
    """Return sigmoid(2x) in place of tanh(x), where x is key plus query.

    tanh(x) is 2 sigmoid(2x) - 1, and softmax ignores the 1. On a CPU, sigmoid is far quicker.
    """
    if rows.full:
        sums = torch.add(doubled_keys[:, None], rows.group(queries)[:, :, None], alpha=2)
        return sums.sigmoid_().flatten(0, 1)
    return rows.spread(doubled_keys).add_(queries[:, None], alpha=2).sigmoid_()


class MultiHeadAttention(nn.Module):
    """MH-ATT, equations 6 and 7 of CVLNM, whose projections have no bias.

    Without `project`, it has no output projection.
    """

    def __init__(self, width: int, heads: int, project: bool = True) -> None:
        super().__init__()
        self.heads = heads
        self.query = Linear(width, width, bias=False)
        self.key_and_value = Linear(width, 2 * width, bias=False)
        self.output = Linear(width, width, bias=False) if project else nn.Identity()

    def prepare(self, items: Tensor, mask: Tensor) -> Attended:
        """Project the items [images, items, width] for attention, once an image."""
        return Attended(*self.keys_and_values(items), mask[:, None, None])

    def forward(self, query: Tensor, items: Attended, rows: Rows) -> Tensor:
        """Attend to the prepared items with a query [rows, width], and return [rows, width]."""
        grid = self._split_heads(rows.group(self.query(query)))
        heads = F.scaled_dot_product_attention(grid, *items)
        return self.output(rows.ungroup(heads.transpose(1, 2).flatten(2)))

    def weights(self, query: Tensor, items: Attended, rows: Rows) -> Tensor:
        """Return the attention weights [rows, items], averaged over the heads."""
        keys, mask = rows.spread(items.keys), rows.spread(items.mask)
        scores = self.queries(query[:, None]) @ keys.mT * keys.shape[-1] ** -0.5
        return scores.where(mask, -torch.inf).softmax(-1).mean(1)[:, 0]

    def among(self, items: Tensor, mask: Tensor) -> Tensor:
        """Apply self-attention to [images, items, width], and return the same shape."""
        prepared = self.prepare(items, mask)
        return self.join(F.scaled_dot_product_attention(self.queries(items), *prepared))

    def queries(self, x: Tensor) -> Tensor:
        """Project [..., items, width] to queries [..., heads, items, head width]."""
        return self._split_heads(self.query(x))

    def keys_and_values(self, items: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = self.key_and_value(items).chunk(2, -1)
        return self._split_heads(keys), self._split_heads(values)

    def join(self, heads: Tensor) -> Tensor:
        return self.output(heads.transpose(-3, -2).flatten(-2))

    def _split_heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(-3, -2)


def masked_mean(items: Tensor, mask: Tensor) -> Tensor:
    """Average the items [images, items, width] for which `mask` is true, to [images, width]."""
    shares = mask.to(items.dtype) / mask.sum(1, keepdim=True)
    return (shares[:, None] @ items)[:, 0]


def positional_encoding(positions: int, like: Tensor) -> Tensor:
    """Return the Transformer's sinusoids: [positions, the width of `like`]."""
    position, index = (
        torch.arange(count, dtype=like.dtype, device=like.device)
        for count in (positions, like.shape[-1])
    )
    angles = position[:, None] / 10_000 ** ((index - index % 2) / len(index))
    return torch.where(index % 2 == 0, angles.sin(), angles.cos())
