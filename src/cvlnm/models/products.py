"""Layers whose weights all steps of a pass share, and the pass that makes them do so."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from cvlnm.models.shared_weights import SharedMatrix, SharedTable


class Linear(nn.Linear):
    """`nn.Linear`, in the run's precision and with one product for the gradient of all steps.

    It takes the same arguments. Its weights start so that it keeps its input's variance.
    """

    shared: SharedMatrix | None = None  # Inside `one_pass`.

    def reset_parameters(self) -> None:
        # torch's default thirds the variance, which fades the image's signal.
        nn.init.kaiming_uniform_(self.weight, nonlinearity="linear")
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.shared(x) if self.shared else super().forward(x)

    def alike(self, weight: Tensor) -> SharedMatrix:
        """Wrap a computed matrix, so that it multiplies in this layer's present precision."""
        if self.shared:
            return SharedMatrix(weight, None, self.shared.precision, self.shared.narrow)
        return SharedMatrix(weight, None, weight.dtype)


class Embedding(nn.Embedding):
    """`nn.Embedding`, whose gradient is one table for all steps, and not one for each."""

    shared: SharedTable | None = None  # Inside `one_pass`.

    @property
    def is_plain(self) -> bool:
        return self.padding_idx is None and not (self.max_norm or self.scale_grad_by_freq)

    def forward(self, words: Tensor) -> Tensor:
        return self.shared(words) if self.shared else super().forward(words)


def activation_type(layer: nn.Linear) -> torch.dtype:
    """Return the dtype of the activations in the decoder that has this layer."""
    shared = layer.shared if isinstance(layer, Linear) else None
    return shared.precision if shared and shared.narrow else layer.weight.dtype


def at_least_fp32(x: Tensor) -> Tensor:
    """Cast to at least fp32, since probabilities and long sums need more digits than bf16 has."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def narrows(weight: Tensor) -> bool:
    """Tell if activations stay in the products' precision, which saves two casts a product."""
    return not weight.is_cpu


@contextmanager
def one_pass(model: nn.Module, precision: torch.dtype) -> Iterator[None]:
    """Share the model's cast weights during one training step's forward pass, or any decoding."""
    fusable = {
        x for part in model.modules() if getattr(part, "fusable", False) for x in part.modules()
    }
    layers = [layer for layer in model.modules() if isinstance(layer, Linear | Embedding)]
    for layer in layers:
        if isinstance(layer, Linear):
            narrow = layer in fusable and narrows(layer.weight)
            layer.shared = SharedMatrix(layer.weight, layer.bias, precision, narrow)
        elif layer.is_plain:
            layer.shared = SharedTable(layer.weight)
    try:
        yield
    finally:
        for layer in layers:
            layer.shared = None
