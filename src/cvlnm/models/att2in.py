"""Att2in: Rennie et al., "Self-critical Sequence Training for Image Captioning"."""

import torch
from torch import Tensor

from cvlnm.models.decoder import Drafter, Images, LstmState, Trace
from cvlnm.models.layers import AdditiveAttention, Attended, Dropout
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.model import Att2inSettings


class Att2in(Drafter):
    """A drafter with one maxout LSTM, in which the attended image enters only the cell's input."""

    fusable = True

    def __init__(self, settings: Att2inSettings, words: int, feature_width: int) -> None:
        super().__init__()
        self.refined_width = width = settings.width
        self.dropout = Dropout(settings.dropout)
        self.region_projection = Linear(feature_width, width)
        self.attention = AdditiveAttention(width, width, settings.attention_width)
        self.embedding = Embedding(words, width)
        self.word_gates = Linear(width, 5 * width, bias=False)
        self.hidden_gates = Linear(width, 5 * width)
        self.visual_input = Linear(width, 2 * width, bias=False)
        self.output = Linear(width, words)

    def prepare(self, images: Images) -> Attended:
        v = self.dropout(self.region_projection(images.objects).relu())
        return self.attention.prepare(v, images.mask)

    def refined(self, context: Attended) -> Tensor:
        return context.values

    def start(self, context: Attended, rows: Rows) -> LstmState:
        return LstmState(rows, *[self.zeros(rows)] * 2)

    def embed(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.embedding(words).relu()))

    def step(
        self, context: Attended, state: LstmState, embedded: Tensor
    ) -> tuple[LstmState, Tensor, Trace]:
        v = self.attention(state.h, context, state.rows)
        i, f, o, a, b = (embedded + self.hidden_gates(state.h)).chunk(5, 1)
        a_v, b_v = self.visual_input(v).chunk(2, 1)
        c = torch.addcmul(f.sigmoid() * state.c, i.sigmoid(), torch.maximum(a + a_v, b + b_v))
        h = o.sigmoid() * c.tanh()
        return LstmState(state.rows, h, c), h, {}
