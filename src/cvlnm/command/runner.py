"""Runs one rule's function, with its lock, its GPUs, and checks of what it reads."""

from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cvlnm.command.gpus import own_gpus
from cvlnm.command.liveness import own_files
from cvlnm.files.locks import locked
from cvlnm.files.text import write_json
from cvlnm.runtime.process import performing, processors
from cvlnm.store import manifest
from cvlnm.store.job import Job
from cvlnm.store.provenance import code_digests, software
from cvlnm.store.step import MADE_WITH


def run(work: Callable[[Job], None], snakemake: Any, uses_torch: bool = False) -> None:
    job = Job(
        SimpleNamespace(**dict(snakemake.params.items())),
        _as_paths(snakemake.input),
        _as_paths(snakemake.output),
        SimpleNamespace(**dict(snakemake.wildcards.items())),
        Path(snakemake.log[0]),
        min(snakemake.threads, processors()),  # More threads would only collide.
        own_files(),
    )
    refusal = f"The job of {job.log} is running already. Wait for it to end, or stop it."
    with (
        performing(job.log, job.threads * uses_torch),
        locked(job.log.with_suffix(".lock"), refusal),
        own_gpus(snakemake.resources.get("gpu", 0)),
    ):
        for given in vars(job.input).values():
            manifest.verify(given if isinstance(given, list) else [given])
        work(job)


def run_stage(snakemake: Any) -> None:
    run(finish_step, snakemake, snakemake.params.stage.on_device)


def finish_step(job: Job) -> None:
    """Does a step's job, and records what made it."""
    step, marker = job.step, job.step.folder / MADE_WITH
    used, _ = software(), code_digests(step.stage)  # Now, before the user can edit the source.
    marker.unlink(missing_ok=True)
    with step.stage.reading_sources(step):
        step.stage.run(job)
    manifest.record(step)
    write_json(marker, used)


def _as_paths(files: Any) -> SimpleNamespace:
    return SimpleNamespace(
        **{
            name: Path(value) if isinstance(value, str) else [Path(file) for file in value]
            for name, value in files.items()
        }
    )
