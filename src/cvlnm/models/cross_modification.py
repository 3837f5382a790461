"""CMA-DM's cross modification attention, with the variants of its paper's Table II."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.layers import Attended, MultiHeadAttention
from cvlnm.models.products import Linear
from cvlnm.models.rows import Rows
from cvlnm.settings.model import DeliberatorSettings

SIDES = ("image", "draft")
# For each gate of a gating, which of h1, g_v and g_s it reads.
GATE_INPUTS: dict[str, list[tuple[int, ...]]] = {
    "cross": [(0, 2), (0, 1)],
    "cross-without-query": [(2,), (1,)],
    "joint": [(0, 1, 2), (0, 1, 2)],
    "complementary": [(0, 1, 2)],
}


class CrossModificationAttention(nn.Module):
    """Attends to the image and to the draft, and lets each result gate the other."""

    def __init__(self, settings: DeliberatorSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        sides = [side for side in SIDES if settings.attends in ("both", side)]
        self.attentions: Any = nn.ModuleDict(
            {side: MultiHeadAttention(width, settings.heads) for side in sides}
        )
        self.filters = nn.ModuleList(
            Linear(2 * width, 2 * width) for _ in sides if settings.gating != "plain"
        )
        self._gate_inputs = GATE_INPUTS.get(settings.gating, [])
        self.gates = nn.ModuleList(Linear(len(read) * width, width) for read in self._gate_inputs)

    def prepare(self, **sides: tuple[Tensor, Tensor]) -> dict[str, Attended]:
        """Project the image and the draft for attention. Each is given as its items and mask."""
        return {side: each.prepare(*sides[side]) for side, each in self.attentions.items()}

    def forward(self, h1: Tensor, sides: dict[str, Attended], rows: Rows) -> list[Tensor]:
        """Return o_v and o_s, the attended image and draft after they have gated each other."""
        c = [attention(h1, sides[side], rows) for side, attention in self.attentions.items()]
        if not self.filters:
            return c
        g = [F.glu(fc(torch.cat([h1, x], 1))) for fc, x in zip(self.filters, c, strict=True)]
        return [
            o + x if self.settings.residual in ("both", side) else o
            for side, o, x in zip(SIDES, self._modify(h1, *g), c, strict=True)
        ]

    def _modify(self, h1: Tensor, g_v: Tensor, g_s: Tensor) -> tuple[Tensor, Tensor]:
        clues = h1, g_v, g_s
        gates = [
            fc(torch.cat([clues[i] for i in read], 1)).sigmoid()
            for fc, read in zip(self.gates, self._gate_inputs, strict=True)
        ]
        if not gates:
            return g_v, g_s
        of_image, of_draft = gates if len(gates) == 2 else (gates[0], 1 - gates[0])
        return of_image * g_v, of_draft * g_s
