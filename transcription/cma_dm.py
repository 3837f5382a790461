"""The CMA-DM paper's three drafters and its deliberator."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from transcription.layers import (
    AdditiveAttention,
    LstmCell,
    MultiHeadAttention,
    PlainDecoder,
    fc,
    glu,
    layer_norm,
    mean,
    with_positions,
)


class PlainDrafter(PlainDecoder):
    def __init__(self, model: Any, r_o: Tensor, mask: Tensor, training: bool) -> None:
        settings = getattr(model.settings, model.settings.drafter)
        super().__init__(model.drafter, settings, mask, training)
        self.refined = self.drop(F.relu(fc(self.w.region_projection, r_o)))

    def embed(self, words: Tensor) -> Tensor:
        return self.drop(F.relu(F.embedding(words, self.w.embedding.weight)))


class PlainAtt2in(PlainDrafter):
    def __init__(self, model: Any, r_o: Tensor, r_a: Tensor, mask: Tensor, training: bool) -> None:
        super().__init__(model, r_o, mask, training)
        self.attention, self.c = AdditiveAttention(self.w.attention, self.refined, mask), self.h

    def __call__(self, words: Tensor) -> tuple[Tensor, None]:
        w = self.w
        i, f, o, a, b = (fc(w.word_gates, self.embed(words)) + fc(w.hidden_gates, self.h)).chunk(
            5, 1
        )
        a_v, b_v = fc(w.visual_input, self.attention(self.h)).chunk(2, 1)
        self.c = torch.sigmoid(f) * self.c + torch.sigmoid(i) * torch.max(a + a_v, b + b_v)
        self.h = torch.sigmoid(o) * torch.tanh(self.c)
        return self.predict(self.h), None

    def reorder(self, parents: Tensor) -> None:
        self.h, self.c = self.h[parents], self.c[parents]


class PlainUpDown(PlainDrafter):
    def __init__(self, model: Any, r_o: Tensor, r_a: Tensor, mask: Tensor, training: bool) -> None:
        super().__init__(model, r_o, mask, training)
        w = self.w
        self.g = self.drop(F.relu(fc(w.summary_projection, mean(r_o, mask))))
        self.attention = AdditiveAttention(w.attention, self.refined, mask)
        self.lstm1, self.lstm2 = LstmCell(w.lstm1, w.summary_gates, w.word_gates), LstmCell(w.lstm2)

    def __call__(self, words: Tensor) -> tuple[Tensor, None]:
        h1 = self.lstm1(self.g, self.embed(words), self.h)
        self.h = self.lstm2(self.attention(h1), h1)
        return self.predict(self.h), None


class PlainAoaNet(PlainDrafter):
    def __init__(self, model: Any, r_o: Tensor, r_a: Tensor, mask: Tensor, training: bool) -> None:
        super().__init__(model, r_o, mask, training)
        w, x = self.w, self.refined
        for layer in w.layers:
            n = layer_norm(layer.norm, x)
            joined = torch.cat([MultiHeadAttention(layer.attention, n, mask)(n), n], 2)
            gated = glu(fc(layer.gate, self.drop(joined, self.settings.gate_dropout)))
            x = x + self.drop(gated, self.settings.residual_dropout)
        self.refined = layer_norm(w.norm, x) if w.layers else x
        self.mean = mean(self.refined, mask)
        self.attention = MultiHeadAttention(w.attention, self.refined, mask)
        self.lstm = LstmCell(w.lstm, w.word_gates)

    def __call__(self, words: Tensor) -> tuple[Tensor, None]:
        h = self.lstm(self.embed(words), self.mean + self.drop(self.h))
        self.h = glu(fc(self.w.gate, self.attention(layer_norm(self.w.query_norm, h)), h))
        return self.predict(self.h), None


class PlainDeliberator(PlainDecoder):
    def __init__(
        self, model: Any, drafter: PlainDecoder, draft: Tensor, draft_mask: Tensor
    ) -> None:
        w, mask = model.deliberator, drafter.mask
        super().__init__(w, model.settings.deliberator, mask, drafter.training)
        v = self.drop(F.relu(fc(w.region_projection, drafter.refined)))
        words = F.embedding(draft, w.draft_embedding.weight)
        words = with_positions(words) if self.settings.positions else words
        s = self.drop(F.relu(fc(w.draft_projection, words)))
        sides = {"image": (v, mask), "draft": (s, draft_mask)}
        self.means = mean(v, mask), mean(s, draft_mask)
        self.attentions = [
            MultiHeadAttention(layer, *sides[side])
            for side, layer in w.attention.attentions.items()
        ]
        self.lstm1, self.lstm2 = LstmCell(w.lstm1, w.summary_gates, w.word_gates), LstmCell(w.lstm2)

    def __call__(self, words: Tensor) -> tuple[Tensor, None]:
        h1 = self.lstm1(*self.means, self.drop(F.embedding(words, self.w.embedding.weight)), self.h)
        attended = [attention(h1) for attention in self.attentions]
        if self.settings.gating != "plain":
            attended = self.modify(h1, *attended)
        self.h = self.lstm2(*attended, h1)
        return self.predict(self.h), None

    def modify(self, h1: Tensor, c_v: Tensor, c_s: Tensor) -> list[Tensor]:
        filters, gates = self.w.attention.filters, self.w.attention.gates
        g_v, g_s = glu(fc(filters[0], h1, c_v)), glu(fc(filters[1], h1, c_s))
        match self.settings.gating:
            case "none":
                s_v = s_s = torch.ones_like(h1)
            case "cross":
                s_v, s_s = fc(gates[0], h1, g_s).sigmoid(), fc(gates[1], h1, g_v).sigmoid()
            case "cross-without-query":
                s_v, s_s = fc(gates[0], g_s).sigmoid(), fc(gates[1], g_v).sigmoid()
            case "joint":
                s_v, s_s = (fc(gate, h1, g_v, g_s).sigmoid() for gate in gates)
            case "complementary":
                s_v = fc(gates[0], h1, g_v, g_s).sigmoid()
                s_s = 1 - s_v
        r_v, r_s = (self.settings.residual in (side, "both") for side in ("image", "draft"))
        return [s_v * g_v + r_v * c_v, s_s * g_s + r_s * c_s]
