"""The simpler controllers that the CVLNM paper compares its own with (section 4.2.1)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cvlnm.models.controller import Controller, query_layer
from cvlnm.models.layers import Lstm, MultiHeadAttention
from cvlnm.models.products import Linear
from cvlnm.settings.model import CvlnmSettings


class OutputController(Controller):
    """The paper's MH-ATT, in which x attends to the modules' outputs for want of a layout."""

    def __init__(self, settings: CvlnmSettings) -> None:
        super().__init__()
        width = settings.controller_width
        self.residual = settings.controller == "residual"
        self.query = query_layer(settings)
        self.projection = Linear(settings.module_width, width, bias=False)
        self.attention = MultiHeadAttention(width, settings.controller_heads)
        self.output = Linear(width, settings.module_count)

    def start(self, rows: int) -> Tensor:
        return self.output.weight.new_zeros(rows, 0)

    def forward(
        self, outputs: Sequence[Tensor], so_far: Tensor, history: Tensor, _: None
    ) -> tuple[Tensor, Tensor]:
        x, attention = self.x(outputs, so_far), self.attention
        items = attention.keys_and_values(self.projection(torch.stack([*outputs], 1)))
        heads = F.scaled_dot_product_attention(attention.queries(x[:, None]), *items)
        x_hat = attention.join(heads)[:, 0]
        return self.output(x_hat + x if self.residual else x_hat), history


class LstmController(Controller):
    """The paper's LSTM and LSTM+Z. The history is [rows, (h, c, and with Z the last z), width]."""

    def __init__(self, settings: CvlnmSettings) -> None:
        super().__init__()
        width, self.layout = settings.controller_width, settings.layout
        if self.layout:
            self.start_embedding = nn.Parameter(torch.randn(width))
            self.module_embeddings = nn.Parameter(torch.randn(settings.module_count, width))
        self.query = query_layer(settings)
        self.lstm = Lstm((1 + self.layout) * width, width)
        self.output = Linear(width, settings.module_count)

    def start(self, rows: int) -> Tensor:
        zeros = self.output.weight.new_zeros(rows, 2, self.output.in_features)
        if not self.layout:
            return zeros
        return torch.cat([zeros, self.start_embedding.expand(rows, 1, -1)], 1)

    def forward(
        self, outputs: Sequence[Tensor], so_far: Tensor, history: Tensor, _: None
    ) -> tuple[Tensor, Tensor]:
        h, c, *z = history.unbind(1)
        h, c = self.lstm([self.x(outputs, so_far), *z], h, c)
        return self.output(h), torch.stack([h, c], 1)

    def extend(self, history: Tensor, weights: Tensor) -> Tensor:
        if not self.layout:
            return history
        return torch.cat([history, (weights @ self.module_embeddings.to(weights))[:, None]], 1)
