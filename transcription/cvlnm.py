"""CVLNM's equations 2 to 18."""

import math
from itertools import accumulate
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
    layer_norm,
    mean,
    with_positions,
)


def mlp(layers: Any, x: Tensor) -> Tensor:
    return fc(layers[2], F.relu(fc(layers[0], x)))


class PlainCvlnm(PlainDecoder):
    def __init__(self, model: Any, r_o: Tensor, r_a: Tensor, mask: Tensor, training: bool) -> None:
        super().__init__(w := model.drafter, model.settings.cvlnm, mask, training)
        visual = [self.activate(self.module(name, r_o, r_a)) for name in w.visual_modules]
        self.refined = torch.cat(visual, 2)
        self.attentions = [
            AdditiveAttention(layer, v, mask) for layer, v in zip(w.attentions, visual, strict=True)
        ]
        self.m = self.memory(model.facts) if self.settings.memory else None
        self.summary, first_inputs = [], [w.word_gates]
        if self.settings.mean_features:
            self.summary = [self.activate(fc(w.summary_projection, mean(self.refined, mask)))]
            first_inputs = [w.summary_gates, w.word_gates]
        if self.settings.photo_width:
            photo = self.activate(fc(w.photo_projection, r_o[:, 0], mean(r_o, mask)))
            self.summary, first_inputs = [photo, *self.summary], [w.photo_gates, *first_inputs]
        self.lstm1, self.lstm2 = LstmCell(w.lstm1, *first_inputs), LstmCell(w.lstm2)
        self.z = None
        if w.controller and self.settings.layout:
            self.z = w.controller.start_embedding.expand(len(r_o), 1, -1)
        if w.controller and self.settings.controller == "lstm":
            self.controller_lstm = LstmCell(w.controller.lstm)

    def activate(self, x: Tensor) -> Tensor:
        return self.drop(F.leaky_relu(x, 0.1))

    def module(self, name: str, r_o: Tensor, r_a: Tensor) -> Tensor:
        w = self.w.visual_modules[name]
        if name == "object":
            return fc(w.projection, r_o)
        if name == "attribute":
            return fc(w.projection, r_a if self.settings.attribute_features else r_o)
        if self.settings.relation == "attention":
            return mlp(w.mlp, MultiHeadAttention(w.attention, r_o, self.mask)(r_o))
        x = fc(w.projection, r_o)
        for layer in w.layers:
            n = layer_norm(layer.attention_norm, x)
            x = x + self.drop(MultiHeadAttention(layer.attention, n, self.mask)(n))
            x = x + self.drop(mlp(layer.mlp, layer_norm(layer.mlp_norm, x)))
        return layer_norm(w.norm, x)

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

    def __call__(self, words: Tensor) -> tuple[Tensor, Tensor | None]:
        w, module_logits = self.w, None
        h1 = self.lstm1(*self.summary, self.drop(F.embedding(words, w.embedding.weight)), self.h)
        outputs = [attention(h1) for attention in self.attentions]
        context = h1 if self.settings.context == "h1" else self.h
        if self.settings.modules == "all":
            outputs.append(self.activate(fc(w.function_module, context)))
        if w.controller:
            module_logits = self.control(context, *outputs)
            weights = self.weights(module_logits)
            outputs = [w_m * v_m for w_m, v_m in zip(weights.split(1, 1), outputs, strict=True)]
            if self.z is not None:
                z_t = weights @ w.controller.module_embeddings
                self.z = torch.cat([self.z, z_t[:, None]], 1)
            if self.settings.fusion == "scaled":
                outputs = [4 * v_m for v_m in outputs]
        parts = [torch.cat(outputs, 1)]
        if self.m is not None:
            scale = math.sqrt(self.m.shape[1]) if self.settings.scale_memory else 1
            parts.append((fc(w.reason.query, parts[0]) @ self.m.T / scale).softmax(1) @ self.m)
        self.h = self.lstm2(*parts, h1)
        hidden = self.h + h1 if self.settings.lstm_residual else self.h
        return self.predict(hidden), module_logits

    def control(
        self, context: Tensor, v_o: Tensor, v_a: Tensor, v_r: Tensor, v_f: Tensor
    ) -> Tensor:
        w, residual = self.w.controller, self.settings.controller == "residual"
        x = F.relu(fc(w.query, v_o, v_a, v_r, context))
        if self.settings.controller == "lstm":
            inputs = [x] if self.z is None else [x, self.z[:, -1]]
            return fc(w.output, self.controller_lstm(*inputs))
        if self.z is None:
            outputs = fc(w.projection, torch.stack([v_o, v_a, v_r, v_f], 1))
            return fc(w.output, MultiHeadAttention(w.attention, outputs)(x) + residual * x)
        z = with_positions(self.z)
        z_hat = MultiHeadAttention(w.layout_attention, z)(z) + residual * z
        return fc(w.output, MultiHeadAttention(w.query_attention, z_hat)(x) + residual * x)

    def weights(self, logits: Tensor) -> Tensor:
        if self.settings.fusion in ("soft", "scaled"):
            return logits.softmax(1)
        if self.training:
            return F.gumbel_softmax(logits, hard=True)
        return F.one_hot(logits.argmax(1), 4).to(logits)

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        if self.z is not None:
            self.z = self.z[parents]
