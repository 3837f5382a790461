"""A training run that can be killed at any moment, and its TensorBoard log."""

import logging
import math
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from cvlnm.errors import CvlnmError
from cvlnm.files.progress import progress
from cvlnm.runtime import distributed
from cvlnm.runtime.checkpoints import LATEST, find_checkpoint, read_checkpoint, write_checkpoint
from cvlnm.runtime.repeating import random_state, set_random_state

logger = logging.getLogger(__name__)


class TrainingRun:
    """Saves and restores a model, its optimiser, the random states and a loop's own progress.

    All processes must make the same calls.
    """

    def __init__(
        self,
        folder: Path,
        model: nn.Module,
        optimiser: torch.optim.Optimizer,
        minutes: float,
        saved: dict[str, Any] | None,
        stored: Collection[str] = (),
    ) -> None:
        """`stored` names the weights that an input brings and that never change."""
        self._stored = stored
        self._folder, self._model, self._optimiser = folder, model, optimiser
        self.step: int = saved["step"] if saved else 0
        self.progress: dict[str, Any] = saved["progress"] if saved else {}
        if saved:
            self.load_weights(saved["model"])
            optimiser.load_state_dict(saved["optimiser"])
            logger.info("Going on from step %d of %s", self.step, folder)
        restore_random_state(saved["random"] if saved else [], self.step)
        self.saved_step = self.step
        self._interval, self._saved_at = 60 * minutes, time.monotonic()
        board = str(folder / "tensorboard")
        self._board = (
            SummaryWriter(board, purge_step=self.step + 1) if distributed.is_main() else None
        )

    def weights(self) -> dict[str, torch.Tensor]:
        return {name: x for name, x in self._model.state_dict().items() if name not in self._stored}

    def load_weights(self, weights: dict[str, torch.Tensor]) -> None:
        own = self._model.state_dict()
        self._model.load_state_dict({name: own[name] for name in self._stored} | weights)

    def check_finite(self, loss: float, gradient_norm: float, ahead: int = 0) -> None:
        """Raise if the loss or the gradient norm is not finite.

        Call this before `advance`, so that no bad checkpoint is saved. `ahead` is the number of
        earlier steps that `advance` has not counted yet.
        """
        if not math.isfinite(loss + gradient_norm):
            checkpoint = self._folder / LATEST
            kept = f"The last good checkpoint is {checkpoint}. " * checkpoint.exists()
            raise CvlnmError(
                f"Training stopped at step {self.step + ahead + 1}: the loss ({loss:g}) or its "
                f"gradient is not finite. {kept}Lower the learning rate."
            )

    def advance(self, *steps: Mapping[str, float]) -> None:
        """Count the steps taken since the last call, log their scalars, and save if it is due."""
        is_due = time.monotonic() - self._saved_at >= self._interval
        of_processes, due = zip(*distributed.gathered((steps, is_due)), strict=True)
        for scalars in zip(*of_processes, strict=True):
            self.step += 1
            self.log({name: fmean(own[name] for own in scalars) for name in scalars[0]})
        if any(due):
            self.save()

    def log(self, scalars: Mapping[str, float]) -> None:
        if self._board:
            for name, value in scalars.items():
                self._board.add_scalar(name, value, self.step)

    def save(self) -> None:
        # A huge step can spoil the weights while its own loss is still finite.
        if not all(weight.isfinite().all() for weight in self._model.parameters()):
            self.check_finite(math.nan, math.nan)
        state = {
            "step": self.step,
            "progress": self.progress,
            "model": self.weights(),
            "optimiser": self._optimiser.state_dict(),
            "random": distributed.gathered(random_state()),
        }
        if distributed.is_main():
            write_checkpoint(self._folder, state)
        if self._board:
            self._board.flush()
        self.saved_step, self._saved_at = self.step, time.monotonic()

    def close(self) -> None:
        if self._board:
            self._board.close()


def restore_random_state(of_processes: list[dict[str, torch.Tensor]], step: int) -> None:
    rank = distributed.rank()
    if rank < len(of_processes):
        set_random_state(of_processes[rank])
    elif rank:  # A new process must not repeat the main process's dropout and samples.
        torch.manual_seed(np.random.default_rng([torch.initial_seed(), rank, step]).integers(2**32))


@contextmanager
def open_run(
    folder: Path,
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    steps: int,
    minutes: float,
    stored: Collection[str] = (),
) -> Iterator[TrainingRun]:
    """Open or resume a run of `steps` steps, and save it once they are taken."""
    saved = read_latest_checkpoint(folder)
    if saved and saved["step"] > steps:
        # A longer run cannot be wound back, so the shorter one gets its own folder.
        folder = folder / f"{steps}-steps"
        saved = read_latest_checkpoint(folder)
    with closing(TrainingRun(folder, model, optimiser, minutes, saved, stored)) as run:
        del saved  # As large as the model.
        yield run
        if run.step > run.saved_step:
            run.save()


def progress_bar(title: str, run: TrainingRun, steps: int) -> tqdm:
    return progress(
        None,
        title,
        steps,
        initial=run.step,
        unit="step",
        smoothing=0.02,
        disable=not distributed.is_main(),
    )


def read_latest_checkpoint(folder: Path) -> dict[str, Any] | None:
    path = distributed.on_main(lambda: find_checkpoint(folder))
    return read_checkpoint(path) if path else None
