"""Keeps a device supplied: threads read ahead of it, and copies to it do not wait."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch import Tensor

QUEUED_BATCHES = 2
"""The device may lag by this many batches, each of which holds pinned memory until it is sent."""


def read_ahead[T, R](
    read: Callable[[T], R], items: Iterable[T], workers: int
) -> Generator[R, None, None]:
    """Map `read` over the items, with threads that work ahead while a result is in use.

    The caller's thread draws the items. `read` must call neither CUDA, where a new thread starts
    on GPU 0, nor torch on a large tensor, which would start a pool for each thread.
    """
    reads: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            reads.append(pool.submit(read, item))
            if len(reads) > workers:
                yield reads.popleft().result()
        while reads:
            yield reads.popleft().result()


def paced[T](batches: Iterable[T], device: torch.device) -> Iterator[T]:
    """Yield batches, and wait for a device that has fallen too far behind in its work on them."""
    queued: deque[torch.Event] = deque()
    for batch in batches:
        yield batch
        queued.append(torch.get_device_module(device).Event())
        queued[-1].record()
        if len(queued) > QUEUED_BATCHES:
            queued.popleft().synchronize()


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device through pinned memory, so as not to wait for the GPU's queued work."""
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
