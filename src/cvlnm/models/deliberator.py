"""CMA-DM: Lian et al., "Cross Modification Attention Based Deliberation Model".

Reconstructed from the paper's prose; docs/differences.md gives the equations.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.decoder import Decoder, Trace, TwoLstmState
from cvlnm.models.layers import Attended, Dropout, Lstm, MultiHeadAttention, masked_mean
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.model import DeliberatorSettings


class Context(NamedTuple):
    regions: Attended
    draft: Attended
    summary_gates: Tensor
    """The share of the mean region and the mean draft word in the first LSTM's gates."""


class CrossModificationAttention(nn.Module):
    """Attends to the image and to the draft, and lets each result gate the other."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.visual_attention = MultiHeadAttention(width, heads)
        self.draft_attention = MultiHeadAttention(width, heads)
        self.visual_filter = Linear(2 * width, 2 * width)
        self.draft_filter = Linear(2 * width, 2 * width)
        self.visual_gate = Linear(2 * width, width)
        self.draft_gate = Linear(2 * width, width)

    def forward(self, h1: Tensor, context: Context, rows: Rows) -> tuple[Tensor, Tensor]:
        c_v = self.visual_attention(h1, context.regions, rows)
        c_s = self.draft_attention(h1, context.draft, rows)
        g_v = F.glu(self.visual_filter(torch.cat([h1, c_v], 1)))
        g_s = F.glu(self.draft_filter(torch.cat([h1, c_s], 1)))
        o_v = self.visual_gate(torch.cat([h1, g_s], 1)).sigmoid() * g_v + c_v
        o_s = self.draft_gate(torch.cat([h1, g_v], 1)).sigmoid() * g_s
        return o_v, o_s


class Deliberator(Decoder):
    def __init__(self, settings: DeliberatorSettings, words: int, refined_width: int) -> None:
        super().__init__()
        width = settings.width
        self.dropout = Dropout(settings.dropout)
        self.region_projection = Linear(refined_width, width)
        self.draft_embedding = Embedding(words, width)
        self.draft_projection = Linear(width, width)
        self.summary_gates = Linear(2 * width, 4 * width, bias=False)
        self.embedding = Embedding(words, width)
        self.word_gates = Linear(width, 4 * width, bias=False)
        self.lstm1 = Lstm(width, width)
        self.attention = CrossModificationAttention(width, settings.heads)
        self.lstm2 = Lstm(3 * width, width)
        self.output = Linear(width, words)

    def prepare(
        self, refined: Tensor, region_mask: Tensor, draft: Tensor, draft_mask: Tensor
    ) -> Context:
        v = self.dropout(self.region_projection(refined).relu())
        s = self.dropout(self.draft_projection(self.draft_embedding(draft)).relu())
        summary = torch.cat([masked_mean(v, region_mask), masked_mean(s, draft_mask)], 1)
        return Context(
            self.attention.visual_attention.prepare(v, region_mask),
            self.attention.draft_attention.prepare(s, draft_mask),
            self.summary_gates(summary),
        )

    def start(self, context: Context, rows: Rows) -> TwoLstmState:
        return TwoLstmState(rows, *[self.zeros(rows)] * 4)

    def embed(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.embedding(words)))

    def step(
        self, context: Context, state: TwoLstmState, embedded: Tensor
    ) -> tuple[TwoLstmState, Tensor, Trace]:
        known = embedded + state.rows.spread(context.summary_gates)
        h1, c1 = self.lstm1([state.h2], state.h1, state.c1, known)
        o_v, o_s = self.attention(h1, context, state.rows)
        h2, c2 = self.lstm2([o_v, o_s, h1], state.h2, state.c2)
        return TwoLstmState(state.rows, h1, c1, h2, c2), h2, {}
