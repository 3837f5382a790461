"""The tiny preset, from generated photos to a model, with a SIGKILL in the middle of XE."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.gpu.checks import caption_beside_the_cpu
from benchmarks.gpu.part import Findings
from benchmarks.gpu.runner import ROOT
from benchmarks.photos import write_photos

MODEL = "results/cvlnm/model"
CHECKPOINTS, XE = "results/store/checkpoints/xe-*", "results/store/xe/*"


def killed_and_resumed(folder: Path, device: str) -> Findings:
    """Kill the workflow during XE and check that it resumes. Scoring is left out: it needs Java."""
    config = {
        "base": "tiny.yaml",
        "runtime": {"device": device, "checkpoint_minutes": 0},
        "features": {"shards": 1},
        "xe": {"epochs": 4},
    }
    (folder / "config.yaml").write_text(json.dumps(config))

    with snakemake(folder, "xe") as process:
        while not any(folder.glob(f"{CHECKPOINTS}/checkpoint.pt")):
            if process.poll() is not None:
                raise AssertionError("The workflow ended before XE saved a checkpoint.")
            time.sleep(0.01)
    run(folder, MODEL)
    if not (resumed := re.search(r"Going on from step (\d+)", of_xe(folder, "log.txt").decode())):
        raise AssertionError("XE did not go on from its checkpoint.")
    yield {"resumed_at_step": int(resumed[1])}

    (photos := folder / "photos").mkdir()
    write_photos(photos, 12)
    yield caption_beside_the_cpu(folder / MODEL, photos, device)

    weights = of_xe(folder, "model/weights.safetensors")
    for result in (*folder.glob(CHECKPOINTS), *folder.glob(XE)):
        shutil.rmtree(result)
    run(folder, "xe")
    # Only a CPU promises it: some of a GPU's kernels add in an order that varies.
    yield {
        "same_bytes_as_unkilled": (same := weights == of_xe(folder, "model/weights.safetensors"))
    }
    if device == "cpu" and not same:
        raise AssertionError("The kill changed the weights.")


def of_xe(folder: Path, name: str) -> bytes:
    (file,) = folder.glob(f"{XE}/{name}")
    return file.read_bytes()


def run(folder: Path, target: str) -> None:
    with snakemake(folder, target) as process:
        if process.wait():
            raise AssertionError(f"The workflow failed to make {target}.")


@contextmanager
def snakemake(folder: Path, target: str) -> Iterator[subprocess.Popen]:
    """Start Snakemake, and kill it and its jobs on leaving, as a scheduler would."""
    command = [sys.executable, "-m", "snakemake", target, "--snakefile", ROOT / "Snakefile"]
    options = ["--cores", "4", "--scheduler", "greedy", "--configfile", "config.yaml"]
    process = subprocess.Popen([*command, *options], cwd=folder, process_group=0)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
