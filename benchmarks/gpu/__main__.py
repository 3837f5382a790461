"""The command line: `python -m benchmarks.gpu`."""

import argparse
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from benchmarks.gpu.part import Part
from benchmarks.gpu.runner import ROOT, run_parts

MODELS = ("cvlnm", "updown", "att2in", "aoanet")
TIMINGS = [
    *((work, model, 10) for work in ("xe", "scst") for model in MODELS),
    *((work, model, 50) for work in ("xe", "scst") for model in MODELS[:2]),
    *(("beam", model, 50) for model in MODELS),
]
GPU_BYTES_A_PART = 2.5e9
SECONDS_TO_START_AND_END = 15
SHARES_OF_TESTS = {"test_hardware": 4}
"""These tests compile each drafter, so they are split among several processes to end in time."""


def parts_on(device: str) -> list[Part]:
    """List all parts. Those that need much memory come last, when the others have ended."""

    def part(name: str, function: str, **arguments: Any) -> Part:
        return Part(name, f"benchmarks.gpu.{function}", {"device": device, **arguments})

    def tests(file: Path) -> Iterator[Part]:
        for share in range(shares := SHARES_OF_TESTS.get(file.stem, 1)):
            name = f"tests-{file.stem.removeprefix('test_')}-{share + 1}"
            yield part(name, "checks:gpu_tests", file=str(file), share=share, shares=shares)

    files = [x for x in sorted(ROOT.glob("tests/**/test_*.py")) if "@needs_gpu" in x.read_text()]
    return [
        part("machine", "checks:machine"),
        *chain.from_iterable(map(tests, files)),
        part("workflow", "workflow:killed_and_resumed"),
        part("caption", "checks:caption"),
        *(
            part(f"{work}-{model}-{photos}", "timings:step", work=work, model=model, photos=photos)
            for work, model, photos in TIMINGS
        ),
        part("detector", "detector:training"),
        part("extraction", "detector:extraction"),
        part("grid", "timings:grid"),
        part("reading", "timings:reading"),
    ]


def main() -> None:
    options, parts = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the parts end too.
    report: dict[str, Any] = {
        "device": options.device,
        "parts": {part.name: {"status": "not run"} for part in parts},
    }
    start, seconds = time.monotonic(), 60 * options.minutes - SECONDS_TO_START_AND_END
    write(options.output, report)
    for name, outcome in run_parts(parts, room_on(options.device), seconds):
        report["parts"][name], report["seconds"] = outcome, round(time.monotonic() - start)
        write(options.output, report)
        print(f"{report['seconds']:4} s  {name:20} {summary(outcome)}", flush=True)
    failed = [name for name, outcome in report["parts"].items() if outcome["status"] != "passed"]
    print(f"{len(parts) - len(failed)} of {len(parts)} parts passed. See {options.output}.")
    sys.exit(bool(failed))


def parse() -> tuple[argparse.Namespace, list[Part]]:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description="See docs/speed.md.")
    add, found = parser.add_argument, "cuda" if torch.cuda.is_available() else "cpu"
    add("--output", type=Path, default=Path("gpu.json"), help="the report; gpu.json by default")
    add("--device", choices=("cpu", "cuda"), default=found, help="a CPU gets toy sizes")
    add("--part", action="append", help="a name, or a pattern such as 'xe-*'; all by default")
    add("--minutes", type=float, default=8, help="the limit for all parts together")
    options = parser.parse_args()
    if options.device == "cuda" != found:
        parser.error("torch finds no GPU. Use the cuda environment, or --device cpu.")
    if options.minutes < 1:
        parser.error("--minutes must be 1 or more.")
    parts, patterns = parts_on(options.device), options.part or ["*"]
    names = [part.name for part in parts]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"There is no part {pattern}. Choose from {', '.join(names)}.")
    return options, [part for part in parts if any(fnmatch(part.name, x) for x in patterns)]


def room_on(device: str) -> int:
    """Return how many parts may run at once. Most of them wait for a compiler or their turn."""
    cores = len(os.sched_getaffinity(0))
    if device == "cpu":
        return cores
    memory = torch.cuda.get_device_properties(0).total_memory
    return max(1, min(2 * cores, int(memory / GPU_BYTES_A_PART)))


def write(path: Path, report: dict[str, Any]) -> None:
    """Write the report without importing cvlnm, whose failure is for the parts to report."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(report, indent=2) + "\n")


def summary(outcome: dict[str, Any]) -> str:
    if outcome["status"] != "passed":
        return f"{outcome['status']}: {''.join(outcome.get('log', [])[-1:])}"
    figures = (
        f"{name} {round(value, 1) if isinstance(value, float) else value}"
        for name, value in outcome["results"].items()
        if not isinstance(value, dict | list)
    )
    return ", ".join(figures) or "passed"


if __name__ == "__main__":
    main()
