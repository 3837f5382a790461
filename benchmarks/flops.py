"""Counts the arithmetic in a call's matrix products and convolutions."""

from collections.abc import Callable
from math import prod
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode


def count_gflop(call: Callable[[], Any]) -> float:
    onednn = torch.ops.mkldnn
    formulas = {onednn._linear_pointwise: _linear, onednn._convolution_pointwise: _convolution}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        call()
    return counter.get_total_flops() / 1e9


def _linear(x: torch.Size, *_: Any, out_shape: torch.Size, **__: Any) -> int:
    return 2 * prod(out_shape) * x[-1]


def _convolution(_: torch.Size, *arguments: Any, out_shape: torch.Size, **__: Any) -> int:
    weight = [shape for shape in arguments if isinstance(shape, torch.Size) and len(shape) == 4][-1]
    return 2 * prod(out_shape) * prod(weight[1:])
