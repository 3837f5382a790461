"""That the benchmarks run, and count what they should. No test looks at a time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks.flops import count_gflop
from cvlnm.files import write_json
from cvlnm.models.products import Linear, one_pass


def test_the_report_has_its_promised_shape(tmp_path):
    captions = [{"image_id": i // 5, "caption": f"a dog number {i % 7} runs"} for i in range(300)]
    write_json(tmp_path / "captions.json", {"annotations": captions})
    options = ["--model", "att2in", "--work", "scst", "--rounds", "1", "--json"]
    command = [
        sys.executable,
        "-m",
        "benchmarks",
        *options,
        "--captions",
        tmp_path / "captions.json",
    ]
    report = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
    assert report.keys() == {"ceiling_gflops", "precision", "cases"}
    (case,) = report["cases"]
    assert (case["model"], case["work"]) == ("att2in", "scst")
    assert all(case[key] > 0 for key in ("seconds", "baseline_seconds", "gflop", "peak_mb"))


def test_products_are_counted_whichever_kernel_takes_them():
    layer, x = Linear(300, 200), torch.randn(50, 300, requires_grad=True)

    def step():
        with one_pass(layer, torch.float32):
            y = layer(x)
        y.sum().backward()

    assert count_gflop(step) == pytest.approx(3 * 2 * 50 * 300 * 200 / 1e9)
