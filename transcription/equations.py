"""CVLNM and CMA-DM as objects that are called once a word."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def fc(layer: Any, *parts: Tensor) -> Tensor:
    return F.linear(torch.cat(parts, -1), layer.weight, layer.bias)


def lstm(layer: Any, extra: list[Any], parts: list[Tensor], h: Tensor, c: Tensor) -> Any:
    """`extra` are the layers that hold the weights of the first `parts`."""
    weight = torch.cat([*(e.weight for e in extra), layer.gates.weight], 1)
    of_inputs, of_h = weight.split([weight.shape[1] - h.shape[1], h.shape[1]], 1)
    return torch.lstm_cell(torch.cat(parts, 1), (h, c), of_inputs, of_h, layer.gates.bias)


def ms_att(layer: Any, v: Tensor, h: Tensor, mask: Tensor) -> Tensor:
    a = torch.tanh(fc(layer.key, v) + fc(layer.query, h)[:, None]) @ layer.score
    return (a.masked_fill(~mask, -math.inf).softmax(1)[..., None] * v).sum(1)


def mh_att(layer: Any, query: Tensor, items: Tensor, mask: Tensor | None = None) -> Tensor:
    w_k, w_v = layer.key_and_value.weight.chunk(2)
    q, k, v = (
        x.unflatten(2, (layer.heads, -1))
        for x in (query @ layer.query.weight.T, items @ w_k.T, items @ w_v.T)
    )
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(q.shape[3])
    if mask is not None:
        scores = scores.masked_fill(~mask[:, None, None], -math.inf)
    return fc(layer.output, torch.einsum("bhqk,bkhd->bqhd", scores.softmax(3), v).flatten(2))


def position(t: int, like: Tensor) -> Tensor:
    width = like.shape[-1]
    waves = (math.sin, math.cos)
    return like.new_tensor(
        [waves[i % 2](t / 10_000 ** (2 * (i // 2) / width)) for i in range(width)]
    )


def mean(items: Tensor, mask: Tensor) -> Tensor:
    return items.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1)[:, None]


def glu(x: Tensor) -> Tensor:
    a, b = x.chunk(2, 1)
    return a * torch.sigmoid(b)


class PlainCvlnm:
    def __init__(self, model: Any, r_o: Tensor, r_a: Tensor, mask: Tensor, training: bool) -> None:
        self.w = w = model.drafter
        self.settings, self.mask, self.training = model.settings.cvlnm, mask, training
        related = mh_att(w.relation_attention, r_o, r_o, mask)
        mlp = fc(w.relation_module[2], F.relu(fc(w.relation_module[0], related)))
        outputs = fc(w.object_module, r_o), fc(w.attribute_module, r_a), mlp
        self.visual = [self.drop(F.leaky_relu(x, 0.1)) for x in outputs]
        self.m = self.memory(model.facts) if self.settings.memory else None
        self.h1 = self.c1 = self.h2 = self.c2 = r_o.new_zeros(len(r_o), self.settings.hidden_width)
        start = w.controller.start_embedding
        self.z = [(start + position(0, start)).expand(len(r_o), -1)]

    def drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.settings.dropout, self.training)

    def memory(self, facts: list[tuple[str, str, str]]) -> Tensor:
        words = sorted({word for fact in facts for word in " ".join(fact).split()})
        table = dict(zip(words, self.w.reason.embedding.weight, strict=True))
        terms = [torch.stack([table[x] for x in t.split()]).mean(0) for f in facts for t in f]
        layers = [role.projection for role in self.w.reason.roles]
        weight = torch.cat([layer.weight for layer in layers], 1)
        return F.relu(F.linear(torch.stack(terms).view(len(facts), -1), weight, layers[0].bias))

    def __call__(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the next word, and of its module."""
        w, controller = self.w, self.w.controller
        residual = self.settings.controller == "residual"
        e = self.drop(w.embedding.weight[words])
        self.h1, self.c1 = lstm(w.lstm1, [w.word_gates], [e, self.h2], self.h1, self.c1)
        v_o, v_a, v_r = (
            ms_att(layer, v, self.h1, self.mask)
            for layer, v in zip(w.attentions, self.visual, strict=True)
        )
        v_f = self.drop(F.leaky_relu(fc(w.function_module, self.h2), 0.1))
        x = F.relu(fc(controller.query, v_o, v_a, v_r, self.h2))
        z = torch.stack(self.z, 1)
        z_hat = mh_att(controller.layout_attention, z, z) + residual * z
        x_hat = mh_att(controller.query_attention, x[:, None], z_hat)[:, 0] + residual * x
        module_logits = fc(controller.output, x_hat)
        w_o, w_a, w_r, w_f = module_logits.softmax(1).split(1, 1)
        e_o, e_a, e_r, e_f = controller.module_embeddings
        self.z.append(w_o * e_o + w_a * e_a + w_r * e_r + w_f * e_f + position(len(self.z), z))
        parts = [torch.cat([w_o * v_o, w_a * v_a, w_r * v_r, w_f * v_f], 1)]
        if self.m is not None:
            scale = math.sqrt(self.m.shape[1]) if self.settings.scale_memory else 1
            parts.append((fc(w.reason.query, parts[0]) @ self.m.T / scale).softmax(1) @ self.m)
        self.h2, self.c2 = lstm(w.lstm2, [], [*parts, self.h1], self.h2, self.c2)
        return fc(w.output, self.drop(self.h2)), module_logits


class PlainDeliberator:
    def __init__(self, model: Any, drafter: PlainCvlnm, draft: Tensor, draft_mask: Tensor) -> None:
        self.w = w = model.deliberator
        self.settings, self.training = model.settings.deliberator, drafter.training
        self.mask, self.draft_mask = drafter.mask, draft_mask
        self.v = self.drop(F.relu(fc(w.region_projection, *drafter.visual)))
        self.s = self.drop(F.relu(fc(w.draft_projection, w.draft_embedding.weight[draft])))
        self.h1 = self.c1 = self.h2 = self.c2 = self.v.new_zeros(len(draft), self.settings.width)

    def drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.settings.dropout, self.training)

    def __call__(self, words: Tensor) -> tuple[Tensor, None]:
        w, cma = self.w, self.w.attention
        e = self.drop(w.embedding.weight[words])
        parts = [mean(self.v, self.mask), mean(self.s, self.draft_mask), e, self.h2]
        h1, self.c1 = lstm(w.lstm1, [w.summary_gates, w.word_gates], parts, self.h1, self.c1)
        self.h1 = h1
        c_v = mh_att(cma.visual_attention, h1[:, None], self.v, self.mask)[:, 0]
        c_s = mh_att(cma.draft_attention, h1[:, None], self.s, self.draft_mask)[:, 0]
        g_v, g_s = glu(fc(cma.visual_filter, h1, c_v)), glu(fc(cma.draft_filter, h1, c_s))
        o_v = torch.sigmoid(fc(cma.visual_gate, h1, g_s)) * g_v + c_v
        o_s = torch.sigmoid(fc(cma.draft_gate, h1, g_v)) * g_s
        self.h2, self.c2 = lstm(w.lstm2, [], [o_v, o_s, h1], self.h2, self.c2)
        return fc(w.output, self.drop(self.h2)), None
