"""The processes that train one model together."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn.parallel import DistributedDataParallel

from cvlnm.runtime.graphs import between_graphs
from cvlnm.runtime.repeating import commit


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def is_main() -> bool:
    """Tell if this is the main process, which alone validates, shows progress and writes files."""
    return rank() == 0


def gathered[T](value: T) -> list[T]:
    """Return every process's value, with the main process's first."""
    values = [value] * world_size()
    if world_size() > 1:
        dist.all_gather_object(values, value)
    return values


def on_main[T](work: Callable[[], T]) -> T:
    """Do `work` in the main process while the others wait, and return its result in all."""
    return gathered(work() if is_main() else None)[0]  # type: ignore[return-value]


def is_filler(batch_size: int) -> bool:
    """Tell if the batch is too small to have an item for this process."""
    return rank() >= batch_size


def local_slice(batch_size: int) -> slice:
    """Return this process's part of a batch. A filler takes item 0, as all must give gradients."""
    return slice(1) if is_filler(batch_size) else slice(rank(), None, world_size())


def loss_scale(count: Tensor | int, filler: bool) -> Tensor | float:
    """Return the factor for this process's mean loss over `count` items, such as tokens.

    A plain average would give the items of a process that has fewer too much weight.
    """
    if world_size() == 1:
        return 1.0
    own = torch.as_tensor(count).double() * (not filler)
    _sum_over_processes(total := own.clone())
    return world_size() * own / total


def take_from_main(tensors: Sequence[Tensor]) -> None:
    if world_size() > 1:
        for tensor in tensors:
            dist.broadcast(tensor, 0)


def average_gradients(weights: Sequence[Tensor]) -> None:
    """Average gradients over the processes, outside any graph, so that each records on its own."""
    if world_size() == 1:
        return
    parts = [torch.zeros_like(x) if x.grad is None else x.grad for x in weights]
    flat = torch.cat([part.flatten() for part in parts])
    _sum_over_processes(flat)
    means = flat.div_(world_size()).split([weight.numel() for weight in weights])
    for weight, mean in zip(weights, means, strict=True):
        weight.grad = mean.view_as(weight)


def _sum_over_processes(tensor: Tensor) -> None:
    commit()
    between_graphs(partial(dist.all_reduce, tensor))


def synchronised[**P, R](model: nn.Module, forward: Callable[P, R]) -> Callable[P, R]:
    """Wrap `forward` so that its backward pass leaves the processes' mean gradient in `model`."""
    if world_size() == 1:
        return forward
    # Looking for unused parameters also fixes the order of the sums, which exact resuming needs.
    return DistributedDataParallel(
        _AsModule(model, forward), broadcast_buffers=False, find_unused_parameters=True
    )


class _AsModule(nn.Module):
    def __init__(self, model: nn.Module, forward: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self._forward = model, forward

    def forward(self, *arguments: Any) -> Any:
        return self._forward(*arguments)
