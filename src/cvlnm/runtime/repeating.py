"""Repeats work with the same random numbers, such as a step that has failed on the fast path."""

import gc
from collections.abc import Callable, Mapping
from contextvars import ContextVar

import torch

_commits = ContextVar("commits", default=0)


def with_fallback[R](work: Callable[[], R], fall_back: Callable[[Exception], bool]) -> R:
    """Do `work`, and once more if it fails before any `commit` and `fall_back` has a remedy."""
    state, commits = random_state(), _commits.get()
    try:
        return work()
    except Exception as error:
        if _commits.get() != commits or not fall_back(error):
            raise
    gc.collect()  # Only here has the error let go of the failed work's tensors.
    set_random_state(state)
    return work()


def commit() -> None:
    """Announce what must not happen twice, such as an update or an exchange between processes."""
    _commits.set(_commits.get() + 1)


def random_state() -> dict[str, torch.Tensor]:
    """Return the states of torch's generators. Batches draw from seeds of their own."""
    on_gpu = {"cuda": torch.cuda.get_rng_state()} if torch.cuda.is_initialized() else {}
    return {"cpu": torch.get_rng_state(), **on_gpu}


def set_random_state(state: Mapping[str, torch.Tensor]) -> None:
    torch.set_rng_state(state["cpu"])
    if "cuda" in state and torch.cuda.is_initialized():
        torch.cuda.set_rng_state(state["cuda"])
