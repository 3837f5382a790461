"""Up-Down: Anderson et al., "Bottom-Up and Top-Down Attention for Image Captioning"."""

from typing import NamedTuple

from torch import Tensor

from cvlnm.models.decoder import Drafter, Images, Trace, TwoLstmState
from cvlnm.models.layers import AdditiveAttention, Attended, Dropout, Lstm, masked_mean
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.model import UpDownSettings


class Context(NamedTuple):
    regions: Attended
    summary_gates: Tensor
    """The share of the mean region in the first LSTM's gates."""


class UpDown(Drafter):
    """A drafter whose first LSTM chooses where to look, and whose second chooses the word."""

    fusable = True

    def __init__(self, settings: UpDownSettings, words: int, feature_width: int) -> None:
        super().__init__()
        width, self.refined_width = settings.width, settings.region_width
        self.dropout = Dropout(settings.dropout)
        self.region_projection = Linear(feature_width, settings.region_width)
        self.summary_projection = Linear(feature_width, settings.region_width)
        self.summary_gates = Linear(settings.region_width, 4 * width, bias=False)
        self.embedding = Embedding(words, width)
        self.word_gates = Linear(width, 4 * width, bias=False)
        self.lstm1 = Lstm(width, width)
        self.attention = AdditiveAttention(settings.region_width, width, settings.attention_width)
        self.lstm2 = Lstm(settings.region_width + width, width)
        self.output = Linear(width, words)

    def prepare(self, images: Images) -> Context:
        v = self.dropout(self.region_projection(images.objects).relu())
        g = self.dropout(self.summary_projection(masked_mean(images.objects, images.mask)).relu())
        return Context(self.attention.prepare(v, images.mask), self.summary_gates(g))

    def refined(self, context: Context) -> Tensor:
        return context.regions.values

    def start(self, context: Context, rows: Rows) -> TwoLstmState:
        return TwoLstmState(rows, *[self.zeros(rows)] * 4)

    def embed(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.embedding(words).relu()))

    def step(
        self, context: Context, state: TwoLstmState, embedded: Tensor
    ) -> tuple[TwoLstmState, Tensor, Trace]:
        known = embedded + state.rows.spread(context.summary_gates)
        h1, c1 = self.lstm1([state.h2], state.h1, state.c1, known)
        v = self.attention(h1, context.regions, state.rows)
        h2, c2 = self.lstm2([v, h1], state.h2, state.c2)
        return TwoLstmState(state.rows, h1, c1, h2, c2), h2, {}
