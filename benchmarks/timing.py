"""Times the sides of a comparison in turns, each in a process of its own.

So neither gains from the other's allocator or caches, and each has its own peak of memory.
"""

import resource
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from statistics import mean, median
from typing import Any, NamedTuple

import torch

from benchmarks.flops import count_gflop
from cvlnm.runtime.allocator import keep_freed_memory

type Rounds = Callable[[int], Callable[[], Any]]
"""This prepares the inputs of a numbered round, and returns the call that is timed."""
type Side = Callable[[], Rounds]

WARM_UP_ROUNDS = 2
PAUSE_SECONDS = 0.3
"""Each turn waits this long, since OpenMP's threads spin for 0.2 s after their last work."""


class Part(NamedTuple):
    """What a call returns if only a part of its time is to be reported."""

    seconds: float


class Timing(NamedTuple):
    seconds: float
    whole_seconds: float
    """The time of the whole call, of which `seconds` may be only a `Part`."""
    peak_mb: float


_rounds: Rounds


def compare(sides: Sequence[Side], rounds: int) -> tuple[list[Timing], float]:
    """Return each side's medians, and the mean GFLOP of the first side's products in a round."""
    numbers = range(WARM_UP_ROUNDS + rounds)
    with ExitStack() as stack:
        workers = [stack.enter_context(ProcessPoolExecutor(1, get_context("spawn"))) for _ in sides]
        workers[0].submit(keep_freed_memory).result()
        for started in [w.submit(_start, side) for w, side in zip(workers, sides, strict=True)]:
            started.result()
        turns = [[w.submit(_time, number).result() for w in workers] for number in numbers]
        gflop = mean(workers[0].map(_count, numbers[WARM_UP_ROUNDS:]))
    timings = []
    for of_side in zip(*turns[WARM_UP_ROUNDS:], strict=True):
        seconds, whole_seconds, peaks = zip(*of_side, strict=True)
        timings.append(Timing(median(seconds), median(whole_seconds), max(peaks)))
    return timings, gflop


def seconds_of(call: Callable[[], Any]) -> tuple[float, Any]:
    _wait_for_gpu()
    start = time.perf_counter()
    result = call()
    _wait_for_gpu()
    return time.perf_counter() - start, result


def _start(side: Side) -> None:
    global _rounds
    _rounds = side()


def _time(number: int) -> Timing:
    time.sleep(PAUSE_SECONDS)
    seconds, result = seconds_of(_rounds(number))
    return Timing(result.seconds if isinstance(result, Part) else seconds, seconds, _peak_mb())


def _count(number: int) -> float:
    return count_gflop(_rounds(number))


def _peak_mb() -> float:
    if torch.cuda.is_initialized():
        return torch.cuda.max_memory_allocated() / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
