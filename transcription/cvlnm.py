"""CVLNM's equations 2 to 18."""

import math
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from transcription.layers import AdditiveAttention, LstmCell, MultiHeadAttention, PlainDecoder, fc


def position(t: int, like: Tensor) -> Tensor:
    width = like.shape[-1]
    waves = (math.sin, math.cos)
    return like.new_tensor(
        [waves[i % 2](t / 10_000 ** (2 * (i // 2) / width)) for i in range(width)]
    )


class PlainCvlnm(PlainDecoder):
    def __init__(self, model: Any, r_o: Tensor, r_a: Tensor, mask: Tensor, training: bool) -> None:
        super().__init__(w := model.drafter, model.settings.cvlnm, mask, training)
        related = MultiHeadAttention(w.relation_attention, r_o, mask)(r_o)
        mlp = fc(w.relation_module[2], F.relu(fc(w.relation_module[0], related)))
        outputs = fc(w.object_module, r_o), fc(w.attribute_module, r_a), mlp
        visual = [self.drop(F.leaky_relu(x, 0.1)) for x in outputs]
        self.refined = torch.cat(visual, 2)
        self.attentions = [
            AdditiveAttention(layer, v, mask) for layer, v in zip(w.attentions, visual, strict=True)
        ]
        self.m = self.memory(model.facts) if self.settings.memory else None
        self.lstm1, self.lstm2 = LstmCell(w.lstm1, w.word_gates), LstmCell(w.lstm2)
        start = w.controller.start_embedding
        self.z = (start + position(0, start)).expand(len(r_o), 1, -1)

    def memory(self, facts: list[tuple[str, str, str]]) -> Tensor:
        terms = [term.split() for fact in facts for term in fact]
        ids = {word: i for i, word in enumerate(sorted({word for term in terms for word in term}))}
        words = torch.tensor([ids[word] for term in terms for word in term])
        offsets = torch.tensor([0, *accumulate(map(len, terms[:-1]))])
        table = self.w.reason.embedding.weight
        embedded = F.embedding_bag(words.to(table.device), table, offsets.to(table.device))
        layers = [role.projection for role in self.w.reason.roles]
        weight = torch.cat([layer.weight for layer in layers], 1)
        return F.relu(F.linear(embedded.view(len(facts), -1), weight, layers[0].bias))

    def __call__(self, words: Tensor) -> tuple[Tensor, Tensor]:
        w, controller, z = self.w, self.w.controller, self.z
        residual = self.settings.controller == "residual"
        h1 = self.lstm1(self.drop(F.embedding(words, w.embedding.weight)), self.h)
        v_o, v_a, v_r = (attention(h1) for attention in self.attentions)
        v_f = self.drop(F.leaky_relu(fc(w.function_module, self.h), 0.1))
        x = F.relu(fc(controller.query, v_o, v_a, v_r, self.h))
        z_hat = MultiHeadAttention(controller.layout_attention, z)(z) + residual * z
        x_hat = MultiHeadAttention(controller.query_attention, z_hat)(x) + residual * x
        module_logits = fc(controller.output, x_hat)
        w_o, w_a, w_r, w_f = module_logits.softmax(1).split(1, 1)
        e_o, e_a, e_r, e_f = controller.module_embeddings
        z_t = w_o * e_o + w_a * e_a + w_r * e_r + w_f * e_f + position(z.shape[1], z)
        self.z = torch.cat([z, z_t[:, None]], 1)
        parts = [torch.cat([w_o * v_o, w_a * v_a, w_r * v_r, w_f * v_f], 1)]
        if self.m is not None:
            scale = math.sqrt(self.m.shape[1]) if self.settings.scale_memory else 1
            parts.append((fc(w.reason.query, parts[0]) @ self.m.T / scale).softmax(1) @ self.m)
        self.h = self.lstm2(*parts, h1)
        return self.predict(), module_logits

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        self.z = self.z[parents]
