"""Runs one rule's function, with its log, its threads and its errors."""

import logging
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cvlnm.allocator import keep_freed_memory
from cvlnm.errors import CvlnmError
from cvlnm.pipeline.step import Step
from cvlnm.settings import Settings


@dataclass(frozen=True)
class Job:
    params: SimpleNamespace
    input: SimpleNamespace
    output: SimpleNamespace
    wildcards: SimpleNamespace

    @property
    def step(self) -> Step:
        return self.params.step

    @property
    def settings(self) -> Settings:
        return self.step.settings

    def source(self, name: str) -> Path:
        return self.step.sources[name].path

    def optional_source(self, name: str) -> Path | None:
        return self.source(name) if name in self.step.sources else None


def run(work: Callable[[Job], None], snakemake: Any) -> None:
    logger = start_log(Path(snakemake.log[0]))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(usable_threads(snakemake.threads))
        keep_freed_memory()
    job = Job(
        SimpleNamespace(**dict(snakemake.params.items())),
        as_paths(snakemake.input),
        as_paths(snakemake.output),
        SimpleNamespace(**dict(snakemake.wildcards.items())),
    )
    try:
        work(job)
    except CvlnmError as error:
        logger.error("Error: %s", error)
        sys.exit(1)
    except Exception:
        logger.exception("%s failed", snakemake.rule)
        sys.exit(1)


def start_log(path: Path) -> logging.Logger:
    file = logging.FileHandler(path, encoding="utf-8")
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logger = logging.getLogger("cvlnm")
    logger.handlers = [file, logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    return logger


def usable_threads(granted: int) -> int:
    """`--cores 8` grants eight threads even on two processors, where they would only collide."""
    available = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(granted, available or 1)


def as_paths(files: Any) -> SimpleNamespace:
    return SimpleNamespace(
        **{
            name: Path(value) if isinstance(value, str) else [Path(file) for file in value]
            for name, value in files.items()
        }
    )
