"""Matrix products through oneDNN, where it applies.

On AMD processors it has twice the fp32 rate of torch's default. It can also keep a matrix in its
own layout, which a product with few rows would otherwise spend half its time making.
"""

import os
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from cvlnm.runtime.hardware import is_intel_with_avx512

THIN = 128
"""The layout matters only for products with at most this many rows."""
SMALL = 512 * 512
"""Below this many weights, a kernel for each size of a shrinking batch is not worth compiling."""

# A shrinking batch needs a kernel for each matrix at each size. oneDNN keeps 1,024 by default,
# and a small model in bf16 would then spend a third of its time compiling them again.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")


def uses_onednn(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in _onednn_types()


def multiply(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `x @ matrix.T + bias`, without a gradient."""
    if _suits_onednn(matrix):
        return torch.ops.mkldnn._linear_pointwise(x, matrix, bias, "none", [], "")
    return F.linear(x, matrix, bias)


def summed_outer_products(a: Tensor, b: Tensor) -> Tensor:
    """Return `a.T @ b`. `multiply` copies `a.T`, which pays only where torch's operator is slow."""
    return a.T @ b if a.dtype == torch.bfloat16 or is_intel_with_avx512() else multiply(a.T, b.T)


class Operand:
    """A matrix that is put into oneDNN's layout once thin products with it prove to recur."""

    def __init__(self, matrix: Tensor, bias: Tensor | None = None) -> None:
        self._matrix, self._bias, self._thin_uses = matrix, bias, 0
        # Laying out a transposed matrix costs more than a caption's steps would save.
        self._packs = _suits_onednn(matrix) and matrix.is_contiguous()

    def __call__(self, x: Tensor) -> Tensor:
        self._thin_uses += len(x) <= THIN
        if self._packs and self._thin_uses == 2:
            self._matrix = torch.ops.mkldnn._reorder_linear_weight(self._matrix, THIN)
            self._packs = False
        return multiply(x, self._matrix, self._bias)


def _suits_onednn(matrix: Tensor) -> bool:
    """Tell if oneDNN pays here. In bf16 it does at any size, as torch compiles the same kernels."""
    return uses_onednn(matrix) and (matrix.dtype == torch.bfloat16 or matrix.numel() >= SMALL)


@cache
def _onednn_types() -> set[torch.dtype]:
    if not torch.backends.mkldnn.is_available():
        return set()
    return {torch.float32} | (
        {torch.bfloat16} if torch.ops.mkldnn._is_mkldnn_bf16_supported() else set()
    )
