"""The Transformer, with M2's memory slots and meshed decoder. It has no cache."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from transcription.layers import PlainDecoder, fc, layer_norm, with_positions


def attention(q: Tensor, k: Tensor, v: Tensor, visible: Tensor, heads: int) -> Tensor:
    """Attend over [captions, items, width]. `visible` is [captions or 1, queries or 1, keys]."""
    q, k, v = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (q, k, v))
    scores = (q @ k.mT / math.sqrt(q.shape[3])).masked_fill(~visible[:, None], -math.inf)
    return (scores.softmax(3) @ v).transpose(1, 2).flatten(2)


class PlainTransformer(PlainDecoder):
    def __init__(self, model: Any, r_o: Tensor, r_a: Tensor, mask: Tensor, training: bool) -> None:
        super().__init__(model.drafter, model.settings.transformer, mask, training)
        encoder, levels = self.w.encoder, []
        x = self.drop(F.relu(fc(encoder.projection, r_o)), self.settings.feature_dropout)
        for layer in encoder.layers:
            q, k, v = fc(layer.projections, layer_norm(layer.norm, x)).chunk(3, 2)
            visible = mask
            if slots := self.settings.memory_slots:
                m_k, m_v = layer.memory.transpose(2, 3).flatten(3).expand(-1, len(x), -1, -1)
                k, v = torch.cat([k, m_k], 1), torch.cat([v, m_v], 1)
                visible = torch.cat([mask, mask.new_ones(len(x), slots)], 1)
            attended = attention(q, k, v, visible[:, None], self.settings.heads)
            x = self.feed_forward(layer.feed_forward, x + self.drop(fc(layer.output, attended)))
            levels.append(layer_norm(encoder.norm, x))
        self.refined = layer_norm(encoder.norm, x)
        self.keys_and_values = [
            [fc(layer.attention.key_and_value, level).chunk(2, 2) for level in read]
            for layer in self.w.layers
            for read in [levels if self.settings.meshed else [self.refined]]
        ]
        self.words = mask.new_zeros(len(mask), 0, dtype=torch.long)

    def __call__(self, words: Tensor) -> tuple[Tensor, None]:
        self.words = torch.cat([self.words, words[:, None]], 1)
        return self.predict(self.decode(self.words)[:, -1]), None

    def all_logits(self, words: Tensor) -> Tensor:
        return self.predict(self.decode(words))

    def decode(self, words: Tensor) -> Tensor:
        w, heads, length = self.w, self.settings.heads, words.shape[1]
        causal = torch.ones(1, length, length, dtype=torch.bool, device=words.device).tril()
        x = F.embedding(words, w.embedding.weight) * math.sqrt(self.settings.width)
        x = self.drop(with_positions(x))
        for layer, levels in zip(w.layers, self.keys_and_values, strict=True):
            q, k, v = fc(layer.projections, layer_norm(layer.word_norm, x)).chunk(3, 2)
            x = x + self.drop(fc(layer.output, attention(q, k, v, causal, heads)))
            y, cross = layer_norm(layer.region_norm, x), layer.attention
            q = fc(cross.query, y)
            c = [fc(cross.output, attention(q, k, v, self.mask[:, None], heads)) for k, v in levels]
            if self.settings.meshed:
                alpha = [torch.sigmoid(fc(gate, y, c[i])) for i, gate in enumerate(cross.gates)]
                c = [a * c[i] / math.sqrt(len(c)) for i, a in enumerate(alpha)]
            x = self.feed_forward(layer.feed_forward, x + self.drop(sum(c)))
        return layer_norm(w.norm, x)

    def feed_forward(self, block: Any, x: Tensor) -> Tensor:
        hidden = self.drop(F.relu(fc(block.hidden, layer_norm(block.norm, x))))
        return x + self.drop(fc(block.output, hidden))

    def before_output(self, hidden: Tensor) -> Tensor:
        return hidden

    def reorder(self, parents: Tensor) -> None:
        self.words = self.words[parents]
