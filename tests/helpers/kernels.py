"""Counts on a CPU the kernels that a step would launch on a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from warnings import catch_warnings

import torch
import torch._inductor.config
from torch.profiler import ProfilerActivity, profile, record_function

from benchmarks import captioner
from benchmarks.standard import Work
from cvlnm.runtime.hardware import Hardware

FUSED = "fused kernel"
WITHOUT_KERNEL = """
alias as_strided as_strided_ broadcast_tensors chunk contiguous detach detach_ empty empty_like
empty_strided expand expand_as flatten is_nonzero item lift_fresh mT narrow new_empty
new_empty_strided numpy_T permute reshape resize_ resolve_conj resolve_neg result_type select set_
slice split split_with_sizes squeeze squeeze_ t to transpose transpose_ unbind unflatten unfold
unsqueeze view view_as _local_scalar_dense _reshape_alias _to_copy _unsafe_view
"""
"""These operators only make a view or an allocation, or else call one that does the work."""
WRAPPERS = """
clone cross_entropy_loss einsum embedding embedding_backward layer_norm linear log_softmax matmul
pad repeat_interleave scaled_dot_product_attention select_backward slice_backward softmax where
index_put index_add index_copy constant_pad_nd block_diag stack _foreach_norm nll_loss nll_loss_nd
"""
"""These operators call several others, also on a GPU."""


def count_step(model: str, work: str, compiles: bool) -> int:
    """Count on the CPU the kernels that a GPU's step would launch. Toy widths give the same."""
    hardware = Hardware(torch.device("cpu"), torch.bfloat16, fixed_shapes=True, compiles=compiles)
    with as_on_a_gpu():
        step = getattr(captioner, work)(Work(model, None, hardware, toy=True))(0)
        step()
        with profile(activities=[ProfilerActivity.CPU], acc_events=True) as profiler:
            step()
    return sum(1 for event in profiler.events() if not event.cpu_parent for _ in _kernels(event))


@contextmanager
def as_on_a_gpu() -> Iterator[None]:
    """Make a CPU dispatch what a GPU would. Fused kernels are generated, but not built or run."""
    with (
        patch("cvlnm.models.products.narrows", return_value=True),
        patch("cvlnm.models.layers.Dropout.forward", torch.nn.Dropout.forward),
        patch("cvlnm.runtime.kernels._suits_onednn", return_value=False),
        patch("torch._inductor.async_compile.AsyncCompile.cpp_pybinding", _unbuilt),
        # For a CPU, inductor would join neighbouring kernels in one call.
        patch("torch._inductor.codegen.cpp.CppScheduling.MAX_FUSED_KERNEL_ARGS_NUM", 0),
        torch._inductor.config.patch({"force_disable_caches": True, "cpp.vec_isa_ok": False}),
        catch_warnings(action="ignore"),  # Of the caches that must not get these kernels.
    ):
        yield


def _unbuilt(_: Any, types: list[str], source: str) -> Callable[..., None]:
    def kernel(*arguments: Any) -> None:
        with record_function(FUSED):
            for declared, argument in zip(types, arguments, strict=True):
                if not declared.startswith("const"):
                    argument.zero_()  # Which is also a valid word.

    return kernel


def _kernels(event: Any) -> Iterator[str]:
    space, _, name = event.name.partition("::")
    inner = [kernel for child in event.cpu_children for kernel in _kernels(child)]
    if event.name == FUSED or event.name == "mkldnn::_linear_pointwise":
        yield event.name
    elif space != "aten" or name in WITHOUT_KERNEL.split() or (inner and name in WRAPPERS.split()):
        yield from inner
    else:
        yield event.name
