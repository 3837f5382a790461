"""A Transformer's encoder over the regions, with the memory slots of Cornia et al.'s M2."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.decoder import Images
from cvlnm.models.layers import Dropout, LayerNorm
from cvlnm.models.products import Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.transformers import EncoderSettings


class FeedForward(nn.Module):
    """A Transformer's feed-forward block, with its norm and its residual connection."""

    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        self.norm = LayerNorm(settings.width)
        self.hidden = Linear(settings.width, settings.feed_forward_width)
        self.output = Linear(settings.feed_forward_width, settings.width)
        self.dropout = Dropout(settings.dropout)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.dropout(self.output(self.dropout(self.hidden(self.norm(x)).relu())))


class EncoderLayer(nn.Module):
    def __init__(self, settings: EncoderSettings) -> None:
        super().__init__()
        width, slots, self.heads = settings.width, settings.memory_slots, settings.heads
        self.norm = LayerNorm(width)
        self.projections = Linear(width, 3 * width, bias=False)
        shape = 2, 1, self.heads, slots, width // self.heads
        self.memory = nn.Parameter(torch.randn(shape) * shape[-1] ** -0.5) if slots else None
        self.output = Linear(width, width, bias=False)
        self.dropout = Dropout(settings.dropout)
        self.feed_forward = FeedForward(settings)

    def forward(self, x: Tensor, regions: Rows, mask: Tensor) -> Tensor:
        grid = regions.group(self.projections(self.norm(x))).unflatten(2, (3, self.heads, -1))
        queries, keys, values = grid.permute(2, 0, 3, 1, 4)
        if self.memory is not None:
            memory = self.memory.to(x.dtype).expand(-1, len(mask), -1, -1, -1)
            keys, values = torch.cat([keys, memory[0]], 2), torch.cat([values, memory[1]], 2)
            mask = F.pad(mask, (0, memory.shape[3]), value=True)
        heads = F.scaled_dot_product_attention(queries, keys, values, mask[:, None, None])
        attended = self.output(regions.ungroup(heads.transpose(1, 2).flatten(2)))
        return self.feed_forward(x + self.dropout(attended))


class Encoder(nn.Module):
    def __init__(self, settings: EncoderSettings, feature_width: int) -> None:
        super().__init__()
        self.projection = Linear(feature_width, settings.width)
        self.dropout = Dropout(settings.feature_dropout)
        self.layers = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.encoder_layers))
        self.norm = LayerNorm(settings.width)

    def forward(self, images: Images, levels: int = 1) -> list[Tensor]:
        """Return the outputs of the last `levels` layers, each [images, regions, width]."""
        regions = images.rows(images.mask.shape[1])
        if not (images.fixed or images.mask.all()):
            regions = regions[images.mask.flatten()]
        outputs = [self.dropout(self.projection(regions.ungroup(images.objects)).relu())]
        for layer in self.layers:
            outputs.append(layer(outputs[-1], regions, images.mask))
        return [regions.group(self.norm(x)) for x in outputs[-levels:]]
