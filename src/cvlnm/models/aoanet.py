"""AoANet: Huang et al., "Attention on Attention for Image Captioning"."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.decoder import Drafter, Images, LstmState, Trace
from cvlnm.models.layers import Attended, Dropout, LayerNorm, Lstm, MultiHeadAttention, masked_mean
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.model import AoaNetSettings


class Context(NamedTuple):
    refined: Tensor
    """The refined regions, which the paper calls A."""
    summary: Tensor
    regions: Attended


@dataclass
class AoaState(LstmState):
    attended: Tensor
    """The last step's output."""


class RefiningLayer(nn.Module):
    """Self-attention, with a gate in place of the output projection."""

    def __init__(self, settings: AoaNetSettings) -> None:
        super().__init__()
        self.norm = LayerNorm(settings.width)
        self.attention = MultiHeadAttention(settings.width, settings.heads, project=False)
        self.gate_dropout = Dropout(settings.gate_dropout)
        self.gate = Linear(2 * settings.width, 2 * settings.width)
        self.residual_dropout = Dropout(settings.residual_dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        n = self.norm(x)
        joined = self.gate_dropout(torch.cat([self.attention.among(n, mask), n], 2))
        return x + self.residual_dropout(F.glu(self.gate(joined)))


class AoaNet(Drafter):
    fusable = True

    def __init__(self, settings: AoaNetSettings, words: int, feature_width: int) -> None:
        super().__init__()
        self.refined_width = width = settings.width
        self.dropout = Dropout(settings.dropout)
        self.region_projection = Linear(feature_width, width)
        self.layers = nn.ModuleList(RefiningLayer(settings) for _ in range(settings.layers))
        self.norm = LayerNorm(width) if settings.layers else nn.Identity()
        self.embedding = Embedding(words, width)
        self.word_gates = Linear(width, 4 * width, bias=False)
        self.lstm = Lstm(width, width)
        self.query_norm = LayerNorm(width)
        self.attention = MultiHeadAttention(width, settings.heads, project=False)
        self.gate = Linear(2 * width, 2 * width)
        self.output = Linear(width, words)

    def prepare(self, images: Images) -> Context:
        x = self.dropout(self.region_projection(images.objects).relu())
        for layer in self.layers:
            x = layer(x, images.mask)
        a = self.norm(x)
        return Context(a, masked_mean(a, images.mask), self.attention.prepare(a, images.mask))

    def refined(self, context: Context) -> Tensor:
        return context.refined

    def start(self, context: Context, rows: Rows) -> AoaState:
        return AoaState(rows, *[self.zeros(rows)] * 3)

    def embed(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.embedding(words).relu()))

    def step(
        self, context: Context, state: AoaState, embedded: Tensor
    ) -> tuple[AoaState, Tensor, Trace]:
        visual = state.rows.spread(context.summary) + self.dropout(state.attended)
        h, c = self.lstm([visual], state.h, state.c, known=embedded)
        a = self.attention(self.query_norm(h), context.regions, state.rows)
        attended = F.glu(self.gate(torch.cat([a, h], 1)))
        return AoaState(state.rows, h, c, attended), attended, {}
