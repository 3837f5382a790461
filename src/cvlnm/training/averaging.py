"""An exponential moving average of a model's weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


class Average:
    def __init__(
        self, model: nn.Module, steps: float, share: float, saved: list[Tensor] | None
    ) -> None:
        """It spans `steps` steps, but at most `share` of those taken so far."""
        self._share = share
        self._current, self._steps = [weight.data for weight in model.parameters()], steps
        pairs = zip(saved or self._current, self._current, strict=True)
        self.weights = [start.to(weight.device, copy=True) for start, weight in pairs]

    def pull(self, step: int) -> float:
        """The share of the way to the model's weights that it goes after this step."""
        return 1 / max(1, min(self._steps, self._share * step))

    def update(self, pull: Tensor) -> None:
        for mean, weight in zip(self.weights, self._current, strict=True):
            mean.lerp_(weight, pull)

    def put_in_model(self) -> None:
        """Copies in place, since a CUDA graph reads the memory that it was recorded with."""
        torch._foreach_copy_(self._current, self.weights)

    @contextmanager
    def in_model(self) -> Iterator[None]:
        trained = [weight.clone() for weight in self._current]
        self.put_in_model()
        try:
            yield
        finally:
            torch._foreach_copy_(self._current, trained)
