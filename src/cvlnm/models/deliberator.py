"""CMA-DM: Lian et al., "Cross Modification Attention Based Deliberation Model".

Reconstructed from the paper's prose; docs/differences.md gives the equations.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from cvlnm.models.cross_modification import CrossModificationAttention
from cvlnm.models.decoder import Decoder, Trace, TwoLstmState
from cvlnm.models.layers import Attended, Dropout, Lstm, masked_mean, positional_encoding
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.model import DeliberatorSettings


class Context(NamedTuple):
    sides: dict[str, Attended]
    summary_gates: Tensor
    """The share of the mean region and the mean draft word in the first LSTM's gates."""


class Deliberator(Decoder):
    fusable = True

    def __init__(self, settings: DeliberatorSettings, words: int, refined_width: int) -> None:
        super().__init__()
        width, self.positions = settings.width, settings.positions
        self.dropout = Dropout(settings.dropout)
        self.region_projection = Linear(refined_width, width)
        self.draft_embedding = Embedding(words, width)
        self.draft_projection = Linear(width, width)
        self.summary_gates = Linear(2 * width, 4 * width, bias=False)
        self.embedding = Embedding(words, width)
        self.word_gates = Linear(width, 4 * width, bias=False)
        self.lstm1 = Lstm(width, width)
        self.attention = CrossModificationAttention(settings)
        self.lstm2 = Lstm((len(self.attention.attentions) + 1) * width, width)
        self.output = Linear(width, words)

    def prepare(
        self, refined: Tensor, region_mask: Tensor, draft: Tensor, draft_mask: Tensor
    ) -> Context:
        v = self.dropout(self.region_projection(refined).relu())
        words = self.draft_embedding(draft)
        if self.positions:
            words = words + positional_encoding(draft.shape[1], words)
        s = self.dropout(self.draft_projection(words).relu())
        summary = torch.cat([masked_mean(v, region_mask), masked_mean(s, draft_mask)], 1)
        sides = self.attention.prepare(image=(v, region_mask), draft=(s, draft_mask))
        return Context(sides, self.summary_gates(summary))

    def start(self, context: Context, rows: Rows) -> TwoLstmState:
        return TwoLstmState(rows, *[self.zeros(rows)] * 4)

    def embed(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.embedding(words)))

    def step(
        self, context: Context, state: TwoLstmState, embedded: Tensor
    ) -> tuple[TwoLstmState, Tensor, Trace]:
        known = embedded + state.rows.spread(context.summary_gates)
        h1, c1 = self.lstm1([state.h2], state.h1, state.c1, known)
        attended = self.attention(h1, context.sides, state.rows)
        h2, c2 = self.lstm2([*attended, h1], state.h2, state.c2)
        return TwoLstmState(state.rows, h1, c1, h2, c2), h2, {}
