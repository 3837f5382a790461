"""Records work on a GPU as a CUDA graph, whose replay launches all its kernels in one call."""

import gc
import logging
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from cvlnm.runtime.hardware import Hardware
from cvlnm.runtime.repeating import with_fallback

type Action = Callable[[], Any]

logger = logging.getLogger(__name__)
_recording: ContextVar["_Recording | None"] = ContextVar("recording", default=None)
_alive: WeakSet["_Replayed"] = WeakSet()


def replayed[R](function: Callable[..., R], hardware: Hardware, work: str) -> Callable[..., R]:
    """Wrap `function` in CUDA graphs. It may read no value back. Its Python runs twice a shape.

    Its arguments are tensors and constants, or tuples of them. Other tensors that it reads may
    change only in place, and after a `commit`, since a call that runs out of memory is repeated.
    """
    return _Replayed(function, work) if hardware.records_graphs else function


def is_recording() -> bool:
    return _recording.get() is not None


def between_graphs(action: Action) -> None:
    """Run, at each replay too, an action that no graph can hold. It must write in place."""
    if recording := _recording.get():
        recording.interrupt(action)
    else:
        action()


class _Replayed[R]:
    """Runs a function as usual for new shapes, records its second call, and then replays that."""

    def __init__(self, function: Callable[..., R], work: str) -> None:
        self._function, self._work, self._failed = function, work, False
        self._recordings: dict[Hashable, _Recording | None] = {}
        self._pool = new_pool()  # They can share their memory, since results are copied out.
        _alive.add(self)

    def __call__(self, *arguments: Any) -> R:
        shapes = tuple(tree_leaves(tree_map_only(Tensor, lambda x: str(x.shape), arguments)))
        with on_side_stream(self._work):
            if self._recordings.get(shapes, "unseen") is None and not self._failed:
                try:
                    self._recordings[shapes] = _Recording(self._function, arguments, self._pool)
                except Exception as error:  # Recording runs no kernel, so it has changed nothing.
                    self._give_up(error)
            if recording := self._recordings.setdefault(shapes, None):
                return recording.replay(arguments)
            return with_fallback(partial(self._function, *arguments), self._make_room)

    @staticmethod
    def _make_room(error: Exception) -> bool:
        """Free all graphs if memory has run out, since no other work can use what they hold."""
        if not isinstance(error, torch.OutOfMemoryError):
            return False
        holders = [each for each in _alive if any(each._recordings.values())]
        for each in holders:
            each._give_up(error)
        return bool(holders)

    def _give_up(self, error: Exception) -> None:
        self._failed = True
        self._recordings.clear()
        logger.warning(
            "Could not run %s as a CUDA graph, and going on more slowly without: %s",
            self._work,
            str(error),  # A handler that kept the error would keep its frames' tensors.
        )


class _Recording:
    """One graph, or several with the actions that lie between them."""

    def __init__(self, function: Callable[..., Any], arguments: tuple, pool: Any) -> None:
        self._arguments = tree_map_only(Tensor, torch.clone, arguments)
        self._pool, self._capturing = pool, ExitStack()
        self._parts: list[Action] = []
        with self._capturing:
            self._begin()
            token = _recording.set(self)
            try:
                self._result = function(*self._arguments)
            finally:
                _recording.reset(token)

    def interrupt(self, action: Action) -> None:
        self._capturing.close()
        self._parts.append(action)
        self._begin()

    def replay(self, arguments: tuple) -> Any:
        for own, given in zip(tree_leaves(self._arguments), tree_leaves(arguments), strict=True):
            if isinstance(own, Tensor):
                own.copy_(given)
        for part in self._parts:
            part()
        return tree_map_only(Tensor, torch.clone, self._result)

    def _begin(self) -> None:
        self._parts.append(self._capturing.enter_context(capture(self._pool)))


def new_pool() -> Any:
    return torch.cuda.graph_pool_handle()


@contextmanager
def capture(pool: Any) -> Iterator[Action]:
    """Record kernels in place of running them, and yield the call that replays them."""
    gc.collect()  # An older graph must not be freed while this one is recorded.
    graph = torch.cuda.CUDAGraph()
    # Only this thread is restricted, since NCCL has one of its own that polls the GPU.
    with torch.cuda.graph(graph, pool, torch.cuda.current_stream(), "thread_local"):
        # A wait that reached CUDA would spoil torch's generator and allocator for good.
        with warnings.catch_warnings(action="ignore"):  # torch calls this mode a prototype.
            torch.cuda.set_sync_debug_mode("error")
        try:
            yield graph.replay
        finally:
            torch.cuda.set_sync_debug_mode("default")


@contextmanager
def on_side_stream(work: str) -> Iterator[None]:
    """Run on the work's own stream: the default cannot be recorded, and autograd needs just one."""
    usual, side = torch.cuda.current_stream(), _side_stream(work)
    side.wait_stream(usual)
    with torch.cuda.stream(side):
        yield
    usual.wait_stream(side)


@cache
def _side_stream(work: str) -> torch.cuda.Stream:
    """Return the work's own stream. Newer torch frees a stream's cuBLAS memory with its graph."""
    return torch.cuda.Stream()
