"""The frame around a rule's script: its log, its lock, its GPUs, and checks of what it reads."""

import logging
import os
import pdb
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.files.locks import locked
from cvlnm.files.text import write_json
from cvlnm.runtime.gpus import own_gpus
from cvlnm.runtime.process import performing, processors
from cvlnm.runtime.usage import SUFFIX, record_job
from cvlnm.settings import Settings
from cvlnm.store import ledger, manifest
from cvlnm.store.code import edited_files
from cvlnm.store.provenance import software
from cvlnm.store.sources import unchanged
from cvlnm.store.step import MADE_WITH, Step
from cvlnm.store.step_files import read_step

DEBUG = "CVLNM_DEBUG"
"""If this variable names a rule, that rule's jobs stop in the debugger."""

logger = logging.getLogger("cvlnm")
"""What a script tells it goes to the job's log, and to the terminal."""


@dataclass(frozen=True)
class Job:
    """What a rule gives its script. Files are paths, and an input that is not needed is `[]`."""

    rule: str
    input: SimpleNamespace
    output: SimpleNamespace
    params: SimpleNamespace
    wildcards: SimpleNamespace
    log: Path
    threads: int

    @property
    def step(self) -> Step:
        return read_step(Path(self.params.step))

    @property
    def settings(self) -> Settings:
        return self.step.settings

    @property
    def sources(self) -> dict[str, Path]:
        """Return the user's files that the step reads. Their content is in its key."""
        return {name: source.path for name, source in self.step.sources.items()}

    def confirm_sources(self) -> None:
        """Raise if one of them has changed since the step was planned."""
        for source in self.step.sources.values():
            source.confirm()

    def unchanged_sources(self) -> AbstractContextManager:
        steps = self.step, *self.step.downloads
        return unchanged(source for step in steps for source in step.sources.values())


type Recipe = Callable[[Job], None]


def run_step(
    recipe: Recipe, snakemake: Any, verified: bool = True, watches_sources: bool = True
) -> None:
    """Make a step's outputs, and record their digests, unless `verified` is off, and the software.

    A recipe that calls `confirm_sources` once it has read them may turn `watches_sources` off.
    """
    with _running(snakemake) as job:
        folder, used = job.step.folder, software()
        (folder / MADE_WITH).unlink(missing_ok=True)
        with job.unchanged_sources() if watches_sources else nullcontext():
            _follow(recipe, job)
        manifest.record(folder, vars(job.output).values() if verified else ())
        write_json(folder / MADE_WITH, used)


def run_shard(recipe: Recipe, snakemake: Any, watches_sources: bool = True) -> None:
    """Do one share of a step's work, which the step's own job then joins with the others."""
    with _running(snakemake) as job, job.unchanged_sources() if watches_sources else nullcontext():
        _follow(recipe, job)


def run_publishing(recipe: Recipe, snakemake: Any) -> None:
    """Write files outside the store, and note which step they show."""
    with _running(snakemake) as job:
        _follow(recipe, job)
        if hasattr(job.params, "step"):
            ledger.note_published(job.step, vars(job.output).values())


@contextmanager
def _running(snakemake: Any) -> Iterator[Job]:
    job = Job(
        snakemake.rule,
        _as_paths(snakemake.input),
        _as_paths(snakemake.output),
        SimpleNamespace(**dict(snakemake.params.items())),
        SimpleNamespace(**dict(snakemake.wildcards.items())),
        Path(snakemake.log[0]),
        min(snakemake.threads, processors()),  # More threads would only collide.
    )
    refusal = f"The job of {job.log} is running already. Wait for it to end, or stop it."
    with (
        performing(job.log, job.threads),
        locked(job.log.with_suffix(".lock"), refusal),
        own_gpus(snakemake.resources.get("gpu", 0)),
    ):
        if is_step := hasattr(job.wildcards, "key"):
            _check_as_planned(job)
            job.log.with_suffix(SUFFIX).unlink(missing_ok=True)
        for given in vars(job.input).values():
            manifest.verify(given if isinstance(given, list) else [given])
        yield job
        if is_step:
            record_job(job.rule, snakemake.resources)


def _follow(recipe: Recipe, job: Job) -> None:
    if os.environ.get(DEBUG) == job.rule:
        pdb.runcall(recipe, job)
    else:
        recipe(job)


def _check_as_planned(job: Job) -> None:
    """Raise if the result would not be the one that its key stands for."""
    if job.log.parent != job.step.folder:
        raise CvlnmError("A module's prefix cannot move the store. Set results_dir instead.")
    if edited := edited_files(job.step.code):
        raise CvlnmError(
            f"{edited[0]} has changed since this command began. Run the command again."
        )


def _as_paths(files: Any) -> SimpleNamespace:
    return SimpleNamespace(
        **{
            name: Path(value) if isinstance(value, str) else [Path(file) for file in value]
            for name, value in files.items()
        }
    )
