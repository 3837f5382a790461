"""CVLNM: Yang, Zhang, Gao and Cai, "Learning to Collocate Visual-Linguistic Neural Modules"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.controller import Basis, Controller
from cvlnm.models.decoder import Drafter, Images, Trace, TwoLstmState
from cvlnm.models.layers import AdditiveAttention, Attended, Dropout, Lstm, MultiHeadAttention
from cvlnm.models.memory import Fact, Memory, Reason
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.model import CvlnmSettings

LEAKY_SLOPE = 0.1


class Context(NamedTuple):
    visual: list[Attended]
    """V_O, V_A and V_R."""
    basis: Basis
    memory: Memory | None


@dataclass
class CvlnmState(TwoLstmState):
    layout: Tensor


class Cvlnm(Drafter):
    def __init__(
        self,
        settings: CvlnmSettings,
        words: int,
        feature_width: int,
        max_words: int,
        facts: Sequence[Fact],
    ) -> None:
        super().__init__()
        d_r, d_v, d_h = feature_width, settings.module_width, settings.hidden_width
        self.refined_width = 3 * d_v
        self.dropout = Dropout(settings.dropout)

        self.object_module = Linear(d_r, d_v)
        self.attribute_module = Linear(d_r, d_v)
        self.relation_attention = MultiHeadAttention(d_r, settings.relation_heads)
        self.relation_module = nn.Sequential(Linear(d_r, d_r), nn.ReLU(), Linear(d_r, d_v))
        self.function_module = Linear(d_h, d_v)
        self.attentions = nn.ModuleList(
            AdditiveAttention(d_v, d_h, settings.attention_width) for _ in range(3)
        )
        self.controller = Controller(settings, max_words)
        self.reason = Reason(settings, facts) if settings.memory else None

        self.embedding = Embedding(words, settings.embedding_width)
        self.word_gates = Linear(settings.embedding_width, 4 * d_h, bias=False)
        self.lstm1 = Lstm(d_h, d_h)
        self.lstm2 = Lstm(4 * d_v + (settings.memory_width if self.reason else 0) + d_h, d_h)
        self.output = Linear(d_h, words)

    def prepare(self, images: Images) -> Context:
        related = self.relation_attention.among(images.objects, images.mask)
        modules = (
            self.object_module(images.objects),  # Equation 2
            self.attribute_module(images.attributes),  # Equation 4
            self.relation_module(related),  # Equation 5
        )
        visual = [
            attention.prepare(self._activate(module), images.mask)  # type: ignore[operator]
            for attention, module in zip(self.attentions, modules, strict=True)
        ]
        memory = self.reason.prepare() if self.reason else None
        return Context(visual, self.controller.prepare(), memory)

    def refined(self, context: Context) -> Tensor:
        return torch.cat([module.values for module in context.visual], 2)

    def start(self, context: Context, rows: Rows) -> CvlnmState:
        zeros = self.zeros(rows)
        return CvlnmState(rows, zeros, zeros, zeros, zeros, self.controller.start(len(rows)))

    def embed(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.embedding(words)))

    def step(
        self, context: Context, state: CvlnmState, embedded: Tensor
    ) -> tuple[CvlnmState, Tensor, Trace]:
        """Equation 18. Equations 8 and 12 take the h2 of the step before."""
        h1, c1 = self.lstm1([state.h2], state.h1, state.c1, known=embedded)
        visual = [
            attention(h1, module, state.rows)  # Equation 9
            for attention, module in zip(self.attentions, context.visual, strict=True)
        ]
        function = self._activate(self.function_module(state.h2))  # Equation 8

        clues = torch.cat([*visual, state.h2], 1)
        trace = {"modules": self.controller(clues, state.layout, context.basis)}
        weights = trace["modules"].softmax(1)
        v = (weights[..., None] * torch.stack([*visual, function], 1)).flatten(1)  # Equation 13
        inputs = [v, h1]
        if self.reason:
            recalled, trace["memory"] = self.reason(v, context.memory)
            inputs = [v, recalled, h1]

        h2, c2 = self.lstm2(inputs, state.h2, state.c2)
        layout = self.controller.extend(state.layout, weights)
        return CvlnmState(state.rows, h1, c1, h2, c2, layout), h2, trace

    def _activate(self, module_output: Tensor) -> Tensor:
        return self.dropout(F.leaky_relu(module_output, LEAKY_SLOPE))
