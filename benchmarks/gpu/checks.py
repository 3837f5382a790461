"""Parts that time nothing: the machine, the GPU tests and `cvlnm caption`."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import torch

from benchmarks.gpu.part import Findings
from benchmarks.gpu.runner import ROOT

CVLNM = [sys.executable, "-c", "from cvlnm.cli import app; app()"]
RELEASED_MODEL = ROOT / "tests/stored/format-1/timm"


def machine(_: Path, device: str) -> Findings:
    yield {"cores": len(os.sched_getaffinity(0)), "torch": torch.__version__}
    if device == "cuda":
        gpu = torch.cuda.get_device_properties(0)
        yield {"gpu": gpu.name, "gpu_gb": gpu.total_memory / 1e9, "cuda": torch.version.cuda}
    from cvlnm.store.provenance import software

    yield software()


class GpuTests:
    """A plugin of pytest's, which keeps a share of the GPU tests and notes how they end."""

    def __init__(self, own: slice) -> None:
        self._own = own
        self.outcomes: dict[str, str] = {}

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [
            item
            for item in items
            if any("no GPU" in mark.kwargs.get("reason", "") for mark in item.iter_markers())
        ][self._own]

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.outcome


def gpu_tests(folder: Path, device: str, file: str, share: int, shares: int) -> Findings:
    """Run one share of a file's GPU tests. On a CPU they are collected and skipped."""
    import pytest

    if device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    options = ["-o", "addopts=--import-mode=importlib", "-p", "no:cacheprovider", "--tb=short"]
    tests = GpuTests(slice(share, None, shares))
    code = pytest.main([file, *options, "--disable-warnings", f"--basetemp={folder}"], [tests])
    yield {**Counter(tests.outcomes.values()), "tests": tests.outcomes}
    sys.exit(code)


def caption(folder: Path, device: str) -> Findings:
    from benchmarks.photos import write_photos

    write_photos(folder, 12)
    yield caption_beside_the_cpu(RELEASED_MODEL, folder, device)


def caption_beside_the_cpu(model: Path, photos: Path, device: str) -> dict[str, int]:
    """Compare both devices' fp32 captions. A few may differ, as a weak model has near ties."""

    def captions(on: str) -> list[str]:
        options = ["--device", on, "--precision", "fp32", "--explain", "--json"]
        output = subprocess.check_output([*CVLNM, "caption", model, photos, *options])
        return [record["caption"] for record in json.loads(output)]

    written = {on: captions(on) for on in dict.fromkeys([device, "cpu"])}
    if device == "cpu":
        return {"captions": len(written[device])}
    same = sum(ours == theirs for ours, theirs in zip(*written.values(), strict=True))
    if 2 * same < len(written[device]):
        raise AssertionError(f"Most captions differ between the devices: {written}")
    return {"captions": len(written[device]), "same_as_on_the_cpu": same}
