"""A drafter with one layer of attention over the words so far, and one over the regions."""

from torch import nn

from cvlnm.parts import Embedding, Linear, MultiHeadAttention, ParallelDrafter


class OneLayer(ParallelDrafter):
    def __init__(self, words, feature_width, width=256, heads=4, positions=100):
        super().__init__()
        self.refined_width, self.heads = width, heads
        self.dropout = nn.Dropout(0.1)
        self.projection = Linear(feature_width, width)
        self.embedding = Embedding(words, width)
        self.positions = Embedding(positions, width)
        self.queries_keys_values = Linear(width, 3 * width)
        self.attention = MultiHeadAttention(width, heads)
        self.output = Linear(width, words)

    def prepare(self, images):
        regions = self.projection(images.objects).relu()
        return regions, self.attention.prepare(regions, images.mask)

    def refined(self, context):
        return context[0]

    def embed(self, words):
        return self.embedding(words)

    def transform(self, context, embedded, tokens):
        """One row a token, be they whole captions or the next word of each."""
        x = self.dropout(embedded + self.positions(tokens.position))
        q, k, v = self.queries_keys_values(x).unflatten(1, (3, self.heads, -1)).unbind(1)
        x = x + tokens.attend(self, q, k, v)
        return x + self.attention(x, context[1], tokens.rows)
