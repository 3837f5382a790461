"""CVLNM's module controller (section 3.2.2), which decides how much each module says.

Every row of the paper's Z mixes the same few vectors: four module embeddings and the positions.
So Z is kept as the coefficients of that basis, and only the basis is ever projected.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cvlnm.language.modules import FUNCTION
from cvlnm.models.layers import MultiHeadAttention, positional_encoding
from cvlnm.models.products import Linear
from cvlnm.settings.model import CvlnmSettings


class Basis(NamedTuple):
    affinity: Tensor
    """The scores of equation 11: [heads, Z's basis, Z's basis]."""
    keys: Tensor
    """The keys of equation 13: [heads, Z-hat's basis, head width]."""
    values: Tensor


class Controller(nn.Module, ABC):
    """Weighs the modules for each word. It keeps a history of earlier steps, one row a caption."""

    query: nn.Linear

    def prepare(self) -> Any:
        """Compute what all steps of a pass share. `forward` gets it as `prepared`."""

    @abstractmethod
    def start(self, rows: int) -> Tensor:
        """Return the history before the first word."""

    @abstractmethod
    def forward(
        self, outputs: Sequence[Tensor], so_far: Tensor, history: Tensor, prepared: Any
    ) -> tuple[Tensor, Tensor]:
        """Return the modules' logits and the history to extend. `outputs` is v_O, v_A, v_R, v_F."""

    def extend(self, history: Tensor, weights: Tensor) -> Tensor:
        """Return the next step's history, given the weights that the modules got."""
        return history

    def x(self, outputs: Sequence[Tensor], so_far: Tensor) -> Tensor:
        """Return the query x of equation 12."""
        return self.query(torch.cat([*without_function(outputs), so_far], 1)).relu()


def without_function[T](of_modules: Sequence[T]) -> list[T]:
    return [*of_modules[:FUNCTION], *of_modules[FUNCTION + 1 :]]


def query_layer(settings: CvlnmSettings) -> Linear:
    visual_width = (settings.module_count - 1) * settings.module_width
    return Linear(visual_width + settings.hidden_width, settings.controller_width)


class LayoutController(Controller):
    """The paper's MH-ATT+Z. Its history is the layout Z: [rows, steps + 1, modules + positions]."""

    def __init__(self, settings: CvlnmSettings, max_words: int) -> None:
        super().__init__()
        width, heads = settings.controller_width, settings.controller_heads
        self.residual = settings.controller == "residual"
        self.positions, self.scale = max_words + 1, (width // heads) ** -0.5
        self.start_embedding = nn.Parameter(torch.randn(width))
        self.module_embeddings = nn.Parameter(torch.randn(settings.module_count, width))
        self.query = query_layer(settings)
        self.layout_attention = MultiHeadAttention(width, heads)
        self.query_attention = MultiHeadAttention(width, heads)
        self.output = Linear(width, settings.module_count)

    def prepare(self) -> Basis:
        positions = positional_encoding(self.positions, self.start_embedding)
        z = torch.cat([self.module_embeddings, positions[:1] + self.start_embedding, positions[1:]])
        queries = self.layout_attention.queries(z)
        keys, values = self.layout_attention.keys_and_values(z)
        z_hat = self.layout_attention.output(torch.block_diag(*values))
        if self.residual:
            z_hat = torch.cat([z_hat, z])
        return Basis(queries @ keys.mT * self.scale, *self.query_attention.keys_and_values(z_hat))

    def start(self, rows: int) -> Tensor:
        return self._coefficients(self.start_embedding.new_zeros(rows, self.output.out_features), 0)

    def forward(
        self, outputs: Sequence[Tensor], so_far: Tensor, layout: Tensor, basis: Basis
    ) -> tuple[Tensor, Tensor]:
        scores = torch.einsum("rta,hab,rsb->rths", layout, basis.affinity, layout)
        z_hat = torch.einsum("rths,rsb->rthb", scores.softmax(3), layout).flatten(2)  # Equation 11
        if self.residual:
            z_hat = torch.cat([z_hat, layout], 2)

        x = self.x(outputs, so_far)
        matches = self.query_attention.queries(x) @ basis.keys.mT * self.scale
        mixed = (matches.transpose(0, 1) @ z_hat.mT).softmax(2) @ z_hat
        x_hat = self.query_attention.join(mixed.transpose(0, 1) @ basis.values)
        return self.output(x_hat + x if self.residual else x_hat), layout  # Equation 13

    def extend(self, layout: Tensor, weights: Tensor) -> Tensor:
        """Append this step's module weights to the layout (equation 14)."""
        return torch.cat([layout, self._coefficients(weights, layout.shape[1])], 1)

    def _coefficients(self, weights: Tensor, position: int) -> Tensor:
        at_position = torch.arange(self.positions, device=weights.device) == position
        return torch.cat([weights, at_position.expand(len(weights), -1).to(weights)], 1)[:, None]
