"""A second pass that also reads which words people wrote of like training photos.

A draft tells the deliberator little that it has not learnt itself. The memory's estimate of each
word is news to it, and is as good in training as later, since a photo's own captions are left out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cvlnm.models import deliberator
from cvlnm.models.caption_memory import word_shares
from cvlnm.models.decoder import Trace, TwoLstmState
from cvlnm.models.deliberator import Deliberator
from cvlnm.models.products import Linear, at_least_fp32
from cvlnm.models.rows import Rows
from cvlnm.settings.model import DeliberatorSettings

SMOOTHING = 0.005
"""It is added to both shares of a word, since a few neighbours say little about a rare one."""
FIRST_GATE = 0.5


class Context(NamedTuple):
    own: deliberator.Context
    evidence: Tensor
    """The log of how much likelier each word is for this photo than for any: [images, words]."""


@dataclass
class RecallingState(TwoLstmState):
    evidence: Tensor
    """The evidence for the words that a caption does not have yet: [rows, words]."""


class RecallingDeliberator(Deliberator):
    """A gate adds the memory's evidence to the logits, which are also its hidden vector."""

    fusable = False
    usual_shares: Tensor
    """The share of all training captions that have each word."""

    def __init__(self, settings: DeliberatorSettings, words: int, refined_width: int) -> None:
        super().__init__(settings, words, refined_width)
        self.recalled_gates = Linear(settings.width, 4 * settings.width, bias=False)
        self.gate = Linear(settings.width, 1)
        nn.init.zeros_(self.gate.weight)
        nn.init.constant_(self.gate.bias, FIRST_GATE)
        self.register_buffer("usual_shares", torch.zeros(words))

    def measure(self, captions: Tensor) -> None:
        """Measure the words' usual shares, in the padded tokens of the training captions."""
        weights = torch.ones(len(captions)) / len(captions)
        self.usual_shares.copy_(word_shares(captions, weights, len(self.usual_shares)))

    def with_recalled(self, own: deliberator.Context, shares: Tensor) -> Context:
        """Add the share of each image's references that should have each word: [images, words]."""
        usual = self.usual_shares
        summary = self.dropout((shares.sqrt() - usual.sqrt()) @ self.draft_embedding.weight)
        own = own._replace(summary_gates=own.summary_gates + self.recalled_gates(summary))
        return Context(own, ((shares + SMOOTHING) / (usual + SMOOTHING)).log())

    def start(self, context: Context, rows: Rows) -> RecallingState:  # type: ignore[override]
        zeros = self.zeros(rows)
        return RecallingState(rows, zeros, zeros, zeros, zeros, rows.spread(context.evidence))

    def embed(self, words: Tensor) -> Tensor:
        return words[..., None]

    def step(  # type: ignore[override]
        self, context: Context, state: RecallingState, embedded: Tensor
    ) -> tuple[RecallingState, Tensor, Trace]:
        new, hidden, _ = super().step(context.own, state, super().embed(embedded[:, 0]))
        evidence = state.evidence.scatter(1, embedded, 0)
        logits = super().readout(hidden).addcmul(at_least_fp32(self.gate(hidden)), evidence)
        return RecallingState(new.rows, new.h1, new.c1, new.h2, new.c2, evidence), logits, {}

    def readout(self, hidden: Tensor) -> Tensor:
        return hidden
