"""The command line: `python -m benchmarks.scale FOLDER`."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.scale.inputs import FILES, write_inputs
from cvlnm.files.text import write_json

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
STAGES = ("corpus", "visual_genome", "detector", "features", "tags", "triplets")
# The captioner has the papers' widths. The detector is thin and takes one step of each training.
PRESET = {
    "dataset": "generated",
    "data": FILES,
    "runtime": {"checkpoint_minutes": 0},
    "visual_genome": {"held_out_limit": 50},
    "detector": {
        "depth": 10,
        "width": 8,
        "weights": "random",
        "frozen_stages": 0,
        "short_side": 48,
        "long_side": 64,
        "anchors": [12, 24],
        "pooling": 2,
        "rois": 8,
        "proposals": 10,
    },
    "object_branch": {"iterations": 1},
    "attribute_branch": {"iterations": 1},
    "features": {"shards": 2},  # Or else the jobs' imports would hide how the work grows.
    "tags": {"tagger": "spacy"},
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description="See docs/coco.md.")
    parser.add_argument("folder", type=Path, help="a new folder, with room for 5 GB")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1, 1], help="of COCO's size")
    parser.add_argument("--json", action="store_true", help="print the results as JSON")
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists, and cached results would be timed. Give another.")
    report = {
        f"{share:g}": measure(options.folder / f"{share:g}", share) for share in options.shares
    }
    table = pd.concat({share: pd.DataFrame(rows).T for share, rows in report.items()}, axis=1)
    print(json.dumps(report, indent=2) if options.json else table.round(1).to_string(na_rep=""))


def measure(folder: Path, share: float) -> dict[str, dict[str, float]]:
    print(f"Measuring {share:g} of COCO's size in {folder}", file=sys.stderr)
    write_inputs(folder / "data", share)
    write_json(folder / "preset.yaml", PRESET)
    rows = {name: cost_of(folder, "--dry-run") for name in ("first planning", "planning")}
    timed: set[Path] = set()
    for stage in STAGES:  # One at a time, so that no job is timed beside another.
        cost = cost_of(folder, stage)
        jobs = set(folder.glob("results/store/*/*/*benchmark.tsv")) - timed
        rows[stage] = cost | {"seconds": sum(pd.read_table(job).s.sum() for job in jobs)}
        timed |= jobs
    begins, ends = seconds_to_the_first_step(folder)
    return rows | {"first XE step begins": {"seconds": begins}, "and ends": {"seconds": ends}}


def snakemake(folder: Path, argument: str, **options: Any) -> subprocess.Popen:
    command = [
        "snakemake",
        argument,
        "-s",
        SNAKEFILE,
        "--cores",
        "8",
        "--configfile",
        "preset.yaml",
    ]
    with (folder / "output.txt").open("a") as output:
        return subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, **options)


def cost_of(folder: Path, argument: str) -> dict[str, float]:
    """Run Snakemake, and return its time and the kernel's peak memory, which samples can miss."""
    start, process = time.monotonic(), snakemake(folder, argument)
    _, failed, usage = os.wait4(process.pid, 0)
    if failed:
        sys.exit(f"Snakemake failed. See {folder}/output.txt.")
    return {"seconds": time.monotonic() - start, "peak_mb": usage.ru_maxrss / 1024}


def seconds_to_the_first_step(folder: Path) -> tuple[float, float]:
    """Return the seconds from the XE job's start until its loop opens, and until it first saves."""
    store, process = folder / "results/store", snakemake(folder, "xe", start_new_session=True)

    def time_of(pattern: str) -> float:
        while not any(store.glob(pattern)):
            if process.poll() is not None:
                sys.exit(f"Snakemake failed. See {folder}/output.txt.")
            time.sleep(0.1)
        return time.monotonic()

    try:
        start = time_of("xe/*")
        begins = time_of("checkpoints/xe-*/tensorboard")
        return begins - start, time_of("checkpoints/xe-*/checkpoint.pt*") - start
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


main()
