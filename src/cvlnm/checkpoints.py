"""The folder in which a training run keeps its checkpoint and its TensorBoard log."""

import logging
import math
import os
import pickle
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from cvlnm.errors import CvlnmError
from cvlnm.files import check_format, replacing

FORMAT = 1

logger = logging.getLogger(__name__)


class Run:
    """Saves and restores a model, its optimiser, the random state and a loop's own progress."""

    def __init__(
        self, folder: Path, model: nn.Module, optimiser: torch.optim.Optimizer, minutes: float
    ) -> None:
        self.folder = folder
        self._checkpoint = folder / "checkpoint.pt"
        self._model = model
        self._optimiser = optimiser
        self._interval = 60 * minutes
        self._saved_at = time.monotonic()
        self.step, self.progress = self._restore() if self._checkpoint.exists() else (0, {})
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=self.step + 1)

    def check_finite(self, loss: torch.Tensor, gradient_norm: torch.Tensor) -> None:
        """Call before the optimiser's step, so that no checkpoint holds spoilt weights."""
        if not math.isfinite(loss.item() + gradient_norm.item()):
            kept = f"The last good checkpoint is {self._checkpoint}. " * self._checkpoint.exists()
            raise CvlnmError(
                f"Training stopped at step {self.step + 1}: the loss ({loss.item():g}) or its "
                f"gradient is not finite. {kept}Lower the learning rate."
            )

    def advance(self, scalars: Mapping[str, float]) -> None:
        self.step += 1
        self.log(scalars)
        if time.monotonic() - self._saved_at >= self._interval:
            self.save()

    def log(self, scalars: Mapping[str, float]) -> None:
        for name, value in scalars.items():
            self._board.add_scalar(name, value, self.step)

    def save(self) -> None:
        # A huge step can spoil the weights while its own loss is still finite.
        if not all(weight.isfinite().all() for weight in self._model.parameters()):
            self.check_finite(torch.tensor(math.nan), torch.tensor(math.nan))
        state = {
            "format": FORMAT,
            "step": self.step,
            "progress": self.progress,
            "model": self._model.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
        }
        with replacing(self._checkpoint) as partial, partial.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())
        self._board.flush()
        self._saved_at = time.monotonic()

    def close(self) -> None:
        self._board.close()

    def _restore(self) -> tuple[int, dict[str, Any]]:
        state = read_checkpoint(self._checkpoint)
        self._model.load_state_dict(state["model"])
        self._optimiser.load_state_dict(state["optimiser"])
        torch.set_rng_state(state["random"])
        if torch.cuda.is_initialized():
            torch.cuda.set_rng_state_all(state["cuda_random"])
        logger.info("Going on from step %d of %s", state["step"], self._checkpoint)
        return state["step"], state["progress"]


def read_checkpoint(path: Path) -> dict[str, Any]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise CvlnmError(f"{path} is damaged. Move it away to train from the start.") from error
    check_format(path, state["format"], FORMAT)
    return state


@contextmanager
def open_run(
    folder: Path, model: nn.Module, optimiser: torch.optim.Optimizer, steps: int, minutes: float
) -> Iterator[Run]:
    """Locks and opens a run of `steps` steps, and saves it once they are taken."""
    with ExitStack() as held:
        held.enter_context(_lock(folder))
        checkpoint = folder / "checkpoint.pt"
        if checkpoint.exists() and read_checkpoint(checkpoint)["step"] > steps:
            # A longer run cannot be wound back, so the shorter one gets its own folder.
            held.close()
            folder = folder.with_name(f"{folder.name}-{steps}-steps")
            held.enter_context(_lock(folder))
        run = Run(folder, model, optimiser, minutes)
        try:
            yield run
            run.save()
        finally:
            run.close()


def _lock(folder: Path) -> AbstractContextManager:
    """Runs that differ only in their length share a folder, and take turns."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "lock")
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        logger.warning("Another process trains in %s. Waiting for it to end.", folder)
        return lock.acquire()
