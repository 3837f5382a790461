"""A drafter in the manner of Show, Attend and Tell: one LSTM, with attention over the regions."""

from torch import nn

from cvlnm.parts import AdditiveAttention, Drafter, Embedding, Linear, Lstm, LstmState


class AttendAndTell(Drafter):
    def __init__(self, words, feature_width, width=256, dropout=0.3):
        super().__init__()
        self.refined_width = width
        self.dropout = nn.Dropout(dropout)
        self.projection = Linear(feature_width, width)
        self.attention = AdditiveAttention(width, width, width)
        self.embedding = Embedding(words, width)
        self.lstm = Lstm(2 * width, width)
        self.output = Linear(width, words)

    def prepare(self, images):
        """Once an image. What it returns is the context of the other calls."""
        regions = self.dropout(self.projection(images.objects).relu())
        return self.attention.prepare(regions, images.mask)

    def refined(self, context):
        """The regions as the deliberator gets them: [images, regions, refined_width]."""
        return context.values

    def start(self, context, rows):
        return LstmState(rows, self.zeros(rows), self.zeros(rows))

    def embed(self, words):
        return self.dropout(self.embedding(words))

    def step(self, context, state, embedded):
        """The next state, the vector from which `output` predicts the word, and a trace."""
        seen = self.attention(state.h, context, state.rows)
        h, c = self.lstm([embedded, seen], state.h, state.c)
        return LstmState(state.rows, h, c), h, {}
