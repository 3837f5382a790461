"""CVLNM's module controller (section 3.2.2), which decides how much each module says."""

import torch
from torch import Tensor, nn

from cvlnm.models.layers import MultiHeadAttention, positional_encoding
from cvlnm.models.products import Linear
from cvlnm.settings.model import CvlnmSettings

MODULE_COUNT = 4


class Controller(nn.Module):
    """The layout, the paper's Z, is [rows, steps so far + 1, width]."""

    def __init__(self, settings: CvlnmSettings) -> None:
        super().__init__()
        width, heads = settings.controller_width, settings.controller_heads
        self.residual = settings.controller == "residual"
        self.start_embedding = nn.Parameter(torch.randn(width))
        self.module_embeddings = nn.Parameter(torch.randn(MODULE_COUNT, width))
        self.query = Linear(3 * settings.module_width + settings.hidden_width, width)
        self.layout_attention = MultiHeadAttention(width, heads)
        self.query_attention = MultiHeadAttention(width, heads)
        self.output = Linear(width, MODULE_COUNT)

    def start(self, rows: int) -> Tensor:
        z = self.start_embedding + positional_encoding(0, self.start_embedding)
        return z.expand(rows, 1, -1)

    def forward(self, clues: Tensor, layout: Tensor) -> Tensor:
        """The modules' logits, from `clues`, which is [v_O; v_A; v_R; h2]."""
        z_hat = self.layout_attention.among(layout)  # Equation 11
        if self.residual:
            z_hat = z_hat + layout
        x = self.query(clues).relu()  # Equation 12
        x_hat = self.query_attention(x[:, None], self.query_attention.prepare(z_hat))[:, 0]
        return self.output(x_hat + x if self.residual else x_hat)  # Equation 13

    def extend(self, layout: Tensor, weights: Tensor) -> Tensor:
        """Equation 14."""
        z = weights @ self.module_embeddings + positional_encoding(layout.shape[1], layout)
        return torch.cat([layout, z[:, None]], 1)
