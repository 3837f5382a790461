"""Starts a training job's processes in its run folder, which one job at a time may use."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cvlnm import team
from cvlnm.files import write_json
from cvlnm.locks import locked
from cvlnm.pipeline.command import turn_at
from cvlnm.pipeline.job import Job, performing
from cvlnm.pipeline.step import RUN_POINTER

type Training = Callable[[Job, Path], None]

logger = logging.getLogger(__name__)


def start_training(work: Training, job: Job, *inputs: Path | str) -> None:
    """`inputs` name the run folder, which `work` is given."""
    folder, runtime = job.step.run_folder(*inputs), job.settings.runtime
    logger.info("Checkpoints and TensorBoard logs are in %s", folder)
    refusal = f"Another process trains in {folder}. Wait for it to end, or stop it."
    # One command may ask for several lengths of a run. Those take turns.
    with turn_at(folder.name), locked(folder / "run.lock", refusal):
        write_json(job.step.folder / RUN_POINTER, folder.name)
        if runtime.processes == 1:
            work(job, folder)
        else:
            from cvlnm.launcher import launch  # Slow to import.

            member = partial(_as_member, work, job, folder)
            launch(member, runtime.processes, on_gpus=runtime.device == "cuda")


def _as_member(work: Training, job: Job, folder: Path) -> None:
    with performing(job.log, max(1, job.threads // team.size()), quiet=not team.leads()):
        work(job, folder)
