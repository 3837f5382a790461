"""The ways in which a language model is shown the regions."""

import torch
from torch import Tensor, nn

from cvlnm.data.chat import Chat
from cvlnm.models.decoder import Images
from cvlnm.models.encoder import FeedForward
from cvlnm.models.layers import Attended, Dropout, LayerNorm, MultiHeadAttention
from cvlnm.models.products import Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.transformers import LanguageModelSettings


class Question(nn.Module):
    """A pretrained captioner's chat template and prompt, with the regions as its photo."""

    before: Tensor
    after: Tensor

    def __init__(self, chat: Chat, embedding: nn.Module) -> None:
        super().__init__()
        for name, ids in (("before", chat.before), ("after", chat.after)):
            self.register_buffer(name, embedding(torch.tensor(ids, dtype=torch.long)).detach())
        self._regions, self.length = chat.regions, chat.length

    def forward(self, regions: Tensor) -> Tensor:
        """Return the embedded question [images, length, width], without the regions' padding."""
        before, after = (x.expand(len(regions), -1, -1) for x in (self.before, self.after))
        return torch.cat([before, regions[:, : self._regions], after], 1)


class Prefix(nn.Module):
    """Gathers the regions, by learned queries, into vectors that are read as words (ClipCap)."""

    def __init__(self, settings: LanguageModelSettings, embeddings: Tensor) -> None:
        super().__init__()
        self.queries = nn.Parameter(torch.randn(settings.prefix_length, settings.width))
        self.attention = MultiHeadAttention(settings.width, settings.heads)
        self.feed_forward = FeedForward(settings)
        self.norm = LayerNorm(settings.width)
        self.projection = Linear(settings.width, embeddings.shape[1])
        self.projection.weight.data *= embeddings.detach().std()  # They start as large as words.

    def forward(self, regions: Tensor, images: Images) -> Tensor:
        """Return the prefix: [images, prefix_length, the width of a word's embedding]."""
        rows = images.rows(len(self.queries))
        x = self.queries.repeat(len(regions), 1)
        x = x + self.attention(x, self.attention.prepare(regions, images.mask), rows)
        return rows.group(self.projection(self.norm(self.feed_forward(x))))


class CrossAttention(nn.Module):
    """Attends to the regions before a block of the language model. Untrained, it adds nothing."""

    def __init__(self, settings: LanguageModelSettings, model_width: int, blocks: int) -> None:
        super().__init__()
        # Adam moves all blocks' additions alike, and in full they would swamp a deep model's words.
        self._share = 1 / blocks
        self.norm = LayerNorm(model_width)
        self.attention = MultiHeadAttention(settings.width, settings.heads, project=False)
        self.attention.query = Linear(model_width, settings.width, bias=False)
        self.output = Linear(settings.width, model_width, bias=False)
        nn.init.zeros_(self.output.weight)
        self.dropout = Dropout(settings.dropout)

    def forward(self, x: Tensor, regions: Attended, rows: Rows) -> Tensor:
        attended = self.output(self.attention(self.norm(x), regions, rows))
        return x.add(self.dropout(attended), alpha=self._share)
