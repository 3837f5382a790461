"""Vaswani et al.'s Transformer with its norms first, and Cornia et al.'s meshed decoder (M2)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.decoder import Images
from cvlnm.models.encoder import Encoder, FeedForward
from cvlnm.models.layers import (
    Attended,
    Dropout,
    LayerNorm,
    MultiHeadAttention,
    positional_encoding,
)
from cvlnm.models.parallel import ParallelDrafter
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rows import Rows
from cvlnm.models.tokens import Tokens
from cvlnm.settings.transformers import TransformerSettings


class Context(NamedTuple):
    refined: Tensor
    regions: list[Attended]
    """The regions, projected for each decoder layer's attention."""
    positions: Tensor


class MeshedAttention(MultiHeadAttention):
    """Reads each level of the encoder with the same weights, and sums what it gates."""

    def __init__(self, width: int, heads: int, levels: int) -> None:
        super().__init__(width, heads)
        self.gates = nn.ModuleList(Linear(2 * width, width) for _ in range(levels))

    def prepare(self, items: Tensor, mask: Tensor) -> Attended:
        """Project `items` [images, levels, regions, width]. The levels become further heads."""
        keys, values = self.keys_and_values(items)
        return Attended(keys.flatten(1, 2), values.flatten(1, 2), mask[:, None, None])

    def queries(self, x: Tensor) -> Tensor:
        return self._for_each_level(self.query(x))

    def forward(self, query: Tensor, items: Attended, rows: Rows) -> Tensor:
        grid = self._for_each_level(rows.group(self.query(query)))
        heads = F.scaled_dot_product_attention(grid, *items).transpose(1, 2).flatten(2)
        levels = self.output(rows.ungroup(heads).unflatten(1, (len(self.gates), -1))).unbind(1)
        gated = [
            gate(torch.cat([query, level], 1)).sigmoid() * level
            for gate, level in zip(self.gates, levels, strict=True)
        ]
        return sum(gated[1:], gated[0]) * len(gated) ** -0.5

    def _for_each_level(self, queries: Tensor) -> Tensor:
        heads = queries.unflatten(2, (self.heads, -1)).transpose(1, 2)
        return heads.repeat(1, len(self.gates), 1, 1)


class DecoderLayer(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        width, self.heads = settings.width, settings.heads
        self.word_norm = LayerNorm(width)
        self.projections = Linear(width, 3 * width, bias=False)
        self.output = Linear(width, width, bias=False)
        self.region_norm = LayerNorm(width)
        self.attention = (
            MeshedAttention(width, self.heads, settings.encoder_layers)
            if settings.meshed
            else MultiHeadAttention(width, self.heads)
        )
        self.dropout = Dropout(settings.dropout)
        self.feed_forward = FeedForward(settings)

    def forward(self, x: Tensor, regions: Attended, tokens: Tokens) -> Tensor:
        projected = self.projections(self.word_norm(x)).unflatten(1, (3, self.heads, -1))
        x = x + self.dropout(self.output(tokens.attend(self, *projected.unbind(1))))
        x = x + self.dropout(self.attention(self.region_norm(x), regions, tokens.rows))
        return self.feed_forward(x)


class Transformer(ParallelDrafter):
    fusable = True

    def __init__(
        self, settings: TransformerSettings, words: int, feature_width: int, max_words: int
    ) -> None:
        super().__init__()
        self.refined_width = width = settings.width
        self._levels = settings.encoder_layers if settings.meshed else 1
        self._length = max_words + 1
        self.encoder = Encoder(settings, feature_width)
        self.embedding = Embedding(words, width)
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        self.input_dropout = Dropout(settings.dropout)
        self.layers: Any = nn.ModuleList(
            DecoderLayer(settings) for _ in range(settings.decoder_layers)
        )
        self.norm = LayerNorm(width)
        self.dropout = nn.Identity()
        self.output = Linear(width, words)

    def prepare(self, images: Images) -> Context:
        levels = self.encoder(images, self._levels)
        read = torch.stack(levels, 1) if len(levels) > 1 else levels[0]
        regions = [layer.attention.prepare(read, images.mask) for layer in self.layers]
        positions = positional_encoding(self._length, self.embedding.weight)
        return Context(levels[-1], regions, positions)

    def refined(self, context: Context) -> Tensor:
        return context.refined

    def embed(self, words: Tensor) -> Tensor:
        return self.embedding(words) * self.refined_width**0.5

    def transform(self, context: Context, embedded: Tensor, tokens: Tokens) -> Tensor:
        x = self.input_dropout(embedded + context.positions[tokens.position]).to(context.refined)
        for layer, regions in zip(self.layers, context.regions, strict=True):
            x = layer(x, regions, tokens)
        return self.norm(x)
