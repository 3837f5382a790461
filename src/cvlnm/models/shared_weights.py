"""Weights that are cheap to use at every step of a recurrence.

A matrix is cast to the working precision once a pass, and its gradient is one large product over
all steps in place of a thin one for each.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.runtime.kernels import Operand, summed_outer_products

type Notes = list[tuple[Tensor, Tensor]]
"""The notes hold the input and the output's gradient for each use of a weight."""


class SharedWeight:
    """Collects a weight's gradient over all its uses in a pass, until `weight` changes."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, gradient: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        """Take a function that gives the weight's gradient from all output gradients and inputs."""
        self._sources, self._gradient = (weight, bias), gradient
        self.notes: Notes = []

    @property
    def learns(self) -> bool:
        return torch.is_grad_enabled() and self._sources[0].requires_grad

    @cached_property
    def link(self) -> Tensor:
        """An empty input of every use, which makes autograd reach the weight after all of them."""
        return _WeightGradient.apply(*self._sources, self.notes, self._gradient)


class SharedTable(SharedWeight):
    """Looks up `weight[words]` many times, with one gradient for all the lookups."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__(weight, None, partial(_of_table, len(weight)))
        self._table = weight.detach()

    def __call__(self, words: Tensor) -> Tensor:
        if words.dim() != 1:
            return self(words.flatten()).view(*words.shape, -1)
        rows = F.embedding(words, self._table)
        return _Noted.apply(rows, self.link, self.notes, [words]) if self.learns else rows


class SharedMatrix(SharedWeight):
    """Computes `x @ weight.T + bias` for many `x`. Unless `narrow`, it keeps the dtype of `x`."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, precision: torch.dtype, narrow: bool = False
    ) -> None:
        super().__init__(weight, bias, summed_outer_products)
        self.precision, self.narrow = precision, narrow
        self._matrix = weight.detach().to(precision)
        self._bias = None if bias is None else bias.detach().to(precision)
        self.forward, self.backward = Operand(self._matrix, self._bias), Operand(self._matrix.T)
        self.taps: list[Tap] = []

    def __call__(self, x: Tensor) -> Tensor:
        if x.dim() > 2:
            return self(x.flatten(0, -2)).unflatten(0, x.shape[:-1])
        return self._times(x.to(self.precision)).to(self.precision if self.narrow else x.dtype)

    def _times(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            product = F.linear(x, self._matrix, self._bias)
            return self.taps.pop(0).attach(x, product) if self.learns else product
        if not torch.is_grad_enabled():
            return self.forward(x)
        product = _Product.apply(x, self.link, self)
        if self.learns and (uses := _watched.get()) is not None:
            uses.append(Use(self, product.shape))
        return product


class Use(NamedTuple):
    matrix: SharedMatrix
    shape: torch.Size
    """The shape of the product."""


class Tap:
    """Takes the notes of a product in compiled code, whose backward pass runs no Python.

    The product's gradient leaves that code as the gradient of a stand-in that takes no memory.
    """

    def __init__(self, use: Use) -> None:
        matrix = use.matrix
        blank = matrix.link.new_empty((), dtype=matrix.precision).expand(use.shape)
        self._input: list[Tensor] = []
        self._stand_in = _Noted.apply(blank, matrix.link, matrix.notes, self._input)

    def attach(self, x: Tensor, product: Tensor) -> Tensor:
        self._input.append(x.detach())
        return _Forked.apply(product, self._stand_in)


_watched: ContextVar[list[Use] | None] = ContextVar("watched", default=None)


@contextmanager
def watching() -> Iterator[list[Use]]:
    """Record the products that need a gradient, in their order."""
    uses: list[Use] = []
    token = _watched.set(uses)
    try:
        yield uses
    finally:
        _watched.reset(token)


@contextmanager
def tapping(uses: Sequence[Use]) -> Iterator[None]:
    """Collect the weights' gradients from compiled code that computes these products."""
    for use in uses:
        use.matrix.taps.append(Tap(use))
    yield
    assert not any(use.matrix.taps for use in uses), "every turn of a loop has the same products"


class _Product(torch.autograd.Function):
    """Passes the gradient to its input, and only notes what the weight's gradient needs."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, link: Tensor, matrix: SharedMatrix) -> Tensor:
        ctx.save_for_backward(x if link.requires_grad else None)  # A frozen weight needs no notes.
        ctx.transposed, ctx.notes = matrix.backward, matrix.notes
        return matrix.forward(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        if ctx.needs_input_grad[1]:
            # The input's own history leads back here, so a failed pass would never be freed.
            ctx.notes.append((ctx.saved_tensors[0].detach(), gradient))
        of_x = ctx.transposed(gradient) if ctx.needs_input_grad[0] else None
        del ctx.transposed  # Its last product frees it, before the weights' gradients are made.
        return of_x, None, None


class _Noted(torch.autograd.Function):
    """Notes the gradient of `output`, with the one input that `given` will hold by then."""

    @staticmethod
    def forward(ctx: Any, output: Tensor, link: Tensor, notes: Notes, given: list) -> Tensor:
        ctx.notes, ctx.given = notes, given
        return output.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, ...]:
        ctx.notes.append((ctx.given.pop(), gradient))
        return None, None, None, None


class _Forked(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, product: Tensor, stand_in: Tensor) -> Tensor:
        return product.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, gradient


class _WeightGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor | None, notes: Notes, gradient: Any) -> Any:
        ctx.notes, ctx.gradient, ctx.dtype = notes, gradient, weight.dtype
        ctx.set_materialize_grads(False)
        return weight.new_empty(0)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor | None, ...]:
        inputs, gradients = (
            torch.cat(parts) if len(parts) > 1 else parts[0]
            for parts in zip(*ctx.notes, strict=True)
        )
        ctx.notes.clear()
        of_bias = gradients.sum(0).to(ctx.dtype) if ctx.needs_input_grad[1] else None
        return ctx.gradient(gradients, inputs).to(ctx.dtype), of_bias, None, None


def _of_table(count: int, gradients: Tensor, words: Tensor) -> Tensor:
    return torch.ops.aten.embedding_dense_backward(gradients, words, count, -1, False)
