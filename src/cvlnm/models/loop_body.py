"""Compiles the body of a loop over words, which fuses the element-wise work between products.

A whole training step would take many times as long to compile, and would fuse little more.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from cvlnm.models.decoder import Decoder, State
from cvlnm.models.parallel import ParallelDrafter
from cvlnm.models.shared_weights import Use, tapping, watching

VARIANTS = 64
"""A body may be compiled this often: by pass, bucket and batch size, with and without gradient."""

_compiling = ContextVar("compiling", default=False)


@contextmanager
def compiling(enabled: bool) -> Iterator[None]:
    token = _compiling.set(enabled)
    try:
        yield
    finally:
        _compiling.reset(token)


def loop_body[R](body: Callable[..., R], decoder: Decoder, context: Any) -> Callable[..., R]:
    """Bind `body(decoder, context, state, ...)` for one loop. It must return a state first."""
    # A key-value cache changes in place, which compiled code cannot follow.
    if _compiling.get() and decoder.fusable and not isinstance(decoder, ParallelDrafter):
        return _Compiled(body, decoder, context)
    return partial(body, decoder, context)


class _Compiled:
    """Compiles a loop's body, but not its first turn, which differs and shows what others need."""

    def __init__(self, body: Callable[..., Any], decoder: Decoder, context: Any) -> None:
        self._body, self._given = body, (decoder, context)
        self._uses: list[Use] | None = None
        self._growing: list[tuple[str, int]] = []

    def __call__(self, state: State, *arguments: Any) -> Any:
        if self._uses is None:
            with watching() as self._uses:
                result = self._body(*self._given, state, *arguments)
            self._growing = list(_changed_axes(state, result[0]))
            return result
        for name, axis in self._growing:
            torch._dynamo.maybe_mark_dynamic(getattr(state, name), axis)
        with (
            tapping(self._uses),
            torch._dynamo.config.patch(recompile_limit=VARIANTS),
            # So any failure comes before several processes have exchanged anything.
            torch._functorch.config.patch(force_non_lazy_backward_lowering=True),
        ):
            return compiled(self._body)(*self._given, state, *arguments)


@cache
def compiled(body: Callable[..., Any]) -> Callable[..., Any]:
    # Kernels that were chosen by timing could round differently when a run is resumed.
    return torch.compile(body, fullgraph=True, dynamic=False, options={"deterministic": True})


def _changed_axes(before: State, after: State) -> Iterator[tuple[str, int]]:
    """Yield the fields and axes of the state that change size in a step, as CVLNM's layout does."""
    for field in fields(before):
        old, new = getattr(before, field.name), getattr(after, field.name)
        if isinstance(old, Tensor):
            yield from ((field.name, i) for i in range(old.dim()) if old.shape[i] != new.shape[i])
