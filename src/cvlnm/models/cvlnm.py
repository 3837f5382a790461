"""CVLNM: Yang, Zhang, Gao and Cai, "Learning to Collocate Visual-Linguistic Neural Modules"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.language.modules import FUNCTION
from cvlnm.models.controller import Controller, LayoutController
from cvlnm.models.decoder import Drafter, Images, Trace, TwoLstmState
from cvlnm.models.layers import (
    AdditiveAttention,
    AdditiveAttentions,
    AttendedSets,
    Dropout,
    Lstm,
    masked_mean,
)
from cvlnm.models.memory import Fact, Memory, Reason
from cvlnm.models.modules import visual_modules
from cvlnm.models.products import Embedding, Linear
from cvlnm.models.rival_controllers import LstmController, OutputController
from cvlnm.models.rows import Rows
from cvlnm.settings.model import CvlnmSettings

LEAKY_SLOPE = 0.1


class Context(NamedTuple):
    visual: AttendedSets
    """The visual modules' outputs V_O, V_A and V_R."""
    controller: Any
    memory: Memory | None
    summary_gates: Tensor | None
    """The share of the photo as a whole in the first LSTM's gates."""


@dataclass
class CvlnmState(TwoLstmState):
    history: Tensor
    """What the controller keeps of the earlier steps."""


class Cvlnm(Drafter):
    cut_off: int | None = None
    """The index of a module whose part of v is set to zero, as in the paper's Table 4."""

    def __init__(
        self,
        settings: CvlnmSettings,
        words: int,
        feature_width: int,
        max_words: int,
        facts: Sequence[Fact],
        extra_module: nn.Module | None = None,
    ) -> None:
        super().__init__()
        d_v, d_h = settings.module_width, settings.hidden_width
        self.settings, self.fusable = settings, not extra_module
        self.dropout = Dropout(settings.dropout)

        self.visual_modules = visual_modules(settings, feature_width)
        if extra_module:
            self.visual_modules["extra"] = extra_module
        self.refined_width = len(self.visual_modules) * d_v
        self.function_module = Linear(d_h, d_v) if settings.modules == "all" else None
        self.attentions = AdditiveAttentions(
            AdditiveAttention(d_v, d_h, settings.attention_width) for _ in self.visual_modules
        )
        self.controller = build_controller(settings, max_words)
        self.reason = Reason(settings, facts) if settings.memory else None

        self.embedding = Embedding(words, settings.embedding_width)
        self.word_gates = Linear(settings.embedding_width, 4 * d_h, bias=False)
        if settings.mean_features:
            self.summary_projection = Linear(self.refined_width, d_v)
            self.summary_gates = Linear(d_v, 4 * d_h, bias=False)
        if settings.photo_width:
            self.photo_projection = Linear(2 * feature_width, settings.photo_width)
            self.photo_gates = Linear(settings.photo_width, 4 * d_h, bias=False)
        v_width = self.refined_width + (d_v if self.function_module else 0)
        self.lstm1 = Lstm(d_h, d_h)
        self.lstm2 = Lstm(v_width + (settings.memory_width if self.reason else 0) + d_h, d_h)
        self.output = Linear(d_h, words)

    def prepare(self, images: Images) -> Context:
        sets = [self._activate(module(images)) for module in self.visual_modules.values()]
        summary_gates = self._summary_gates(images, sets)
        return Context(
            self.attentions.prepare(sets, images.mask),
            self.controller.prepare() if self.controller else None,
            self.reason.prepare() if self.reason else None,
            summary_gates,
        )

    def _summary_gates(self, images: Images, sets: list[Tensor]) -> Tensor | None:
        gates = None
        if self.settings.mean_features:
            summary = self.summary_projection(masked_mean(torch.cat(sets, 2), images.mask))
            gates = self.summary_gates(self._activate(summary))
        if self.settings.photo_width:
            # The first region is the whole photo, or its class token, where the features have one.
            photo = torch.cat([images.objects[:, 0], masked_mean(images.objects, images.mask)], 1)
            direct = self.photo_gates(self._activate(self.photo_projection(photo)))
            gates = direct if gates is None else gates + direct
        return gates

    def refined(self, context: Context) -> Tensor:
        return context.visual.values.transpose(1, 2).flatten(2)

    def start(self, context: Context, rows: Rows) -> CvlnmState:
        zeros = self.zeros(rows)
        history = self.controller.start(len(rows)).to(zeros) if self.controller else zeros[:, :0]
        return CvlnmState(rows, zeros, zeros, zeros, zeros, history)

    def embed(self, words: Tensor) -> Tensor:
        return self.word_gates(self.dropout(self.embedding(words)))

    def step(
        self, context: Context, state: CvlnmState, embedded: Tensor
    ) -> tuple[CvlnmState, Tensor, Trace]:
        """Run both LSTMs, the modules and the memory for one word (equation 18)."""
        if context.summary_gates is not None:
            embedded = embedded + state.rows.spread(context.summary_gates)
        h1, c1 = self.lstm1([state.h2], state.h1, state.c1, known=embedded)
        outputs = list(self.attentions(h1, context.visual, state.rows).unbind(1))  # Equation 9
        # The paper's h2 of this step does not exist yet, and only h1 has seen the last word.
        so_far = h1 if self.settings.context == "h1" else state.h2
        if self.function_module:
            outputs.insert(FUNCTION, self._activate(self.function_module(so_far)))  # Equation 8

        v, history, trace = self._collocate(outputs, so_far, context, state)
        inputs = [v, h1]
        if self.reason:
            recalled, trace["memory"] = self.reason(v, context.memory)
            inputs = [v, recalled, h1]

        h2, c2 = self.lstm2(inputs, state.h2, state.c2)
        hidden = h2 + h1 if self.settings.lstm_residual else h2
        return CvlnmState(state.rows, h1, c1, h2, c2, history), hidden, trace

    def _collocate(
        self, outputs: list[Tensor], so_far: Tensor, context: Context, state: CvlnmState
    ) -> tuple[Tensor, Tensor, Trace]:
        """Return equation 13's v, the controller's next history, and its logits as a trace."""
        parts, history, trace = torch.stack(outputs, 1), state.history, {}
        if self.controller:
            trace["modules"], history = self.controller(
                outputs, so_far, history, context.controller
            )
            weights = self._weights(trace["modules"])
            history = self.controller.extend(history, weights)
            if self.settings.fusion == "scaled":
                weights = weights * len(outputs)
            parts = weights[..., None] * parts
        if self.cut_off is not None:
            parts[:, self.cut_off] = 0
        return parts.flatten(1), history, trace

    def _weights(self, logits: Tensor) -> Tensor:
        if self.settings.fusion != "hard":
            return logits.softmax(1)
        if self.training:
            return F.gumbel_softmax(logits, hard=True)
        return torch.zeros_like(logits).scatter_(1, logits.argmax(1, keepdim=True), 1)

    def _activate(self, module_output: Tensor) -> Tensor:
        return self.dropout(F.leaky_relu(module_output, LEAKY_SLOPE))


def build_controller(settings: CvlnmSettings, max_words: int) -> Controller | None:
    if not settings.has_controller:
        return None
    if settings.controller == "lstm":
        return LstmController(settings)
    return LayoutController(settings, max_words) if settings.layout else OutputController(settings)
