"""`python -m benchmarks.gpu` in its CPU form. No test looks at a time."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.gpu.part import Part
from benchmarks.gpu.runner import ROOT, run_parts
from cvlnm.files.text import read_json

TOY_PARTS = """
import os, subprocess, time

def note(diary, event):
    with open(diary, "a") as file:
        print(event, file=file)

def timed(folder, diary, pause):
    time.sleep(pause)
    note(diary, "ready")
    yield None
    note(diary, "begins")
    time.sleep(0.1)
    note(diary, "ends")
    yield {"answer": 42}

def fails(folder):
    yield {"first": 1}
    raise ValueError("no luck")

def crashes(folder):
    yield None
    os.kill(os.getpid(), 9)

def hangs(folder):
    yield {"child": subprocess.Popen(["sleep", "999"]).pid}
    yield None
    time.sleep(999)
"""


def test_parts_are_timed_alone_and_none_stops_the_others(tmp_path, monkeypatch):
    (tmp_path / "toy_parts.py").write_text(TOY_PARTS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("benchmarks.gpu.runner.FOR_A_TURN", 0.01)
    diary = tmp_path / "diary.txt"
    parts = [
        Part("quick", "toy_parts:timed", {"diary": str(diary), "pause": 0}),
        Part("missing", "no_such_module:part", {}),
        *(Part(name, f"toy_parts:{name}", {}) for name in ("fails", "crashes", "hangs")),
        Part("slow", "toy_parts:timed", {"diary": str(diary), "pause": 0.5}),
    ]
    outcomes = dict(run_parts(parts, at_once=6, seconds=400))
    assert diary.read_text().split() == ["ready", "ready", *["begins", "ends"] * 2]
    assert {name: outcome["status"] for name, outcome in outcomes.items()} == {
        **dict.fromkeys(["quick", "slow"], "passed"),
        **dict.fromkeys(["missing", "fails", "crashes"], "failed"),
        "hangs": "out of time",
    }
    assert outcomes["slow"]["results"] == {"answer": 42}
    assert outcomes["fails"]["results"] == {"first": 1}
    assert outcomes["fails"]["log"][-1] == "ValueError: no luck"
    assert "No module named" in outcomes["missing"]["log"][-1]
    assert any("in hangs" in line for line in outcomes["hangs"]["log"])
    with suppress(FileNotFoundError):  # A process that has ended has no command, or is gone.
        assert not Path(f"/proc/{outcomes['hangs']['results']['child']}/cmdline").read_text()


def results_of(folder, *options):
    command = [sys.executable, "-m", "benchmarks.gpu", "--device", "cpu", *options]
    done = subprocess.run([*command, "--output", folder / "gpu.json"], cwd=ROOT)
    parts = read_json(folder / "gpu.json")["parts"]
    assert {name: part for name, part in parts.items() if part["status"] != "passed"} == {}
    assert done.returncode == 0
    return {name: part["results"] for name, part in parts.items()}


def test_a_chosen_part_has_its_time_and_its_kernels(tmp_path):
    ((name, step),) = results_of(tmp_path, "--part", "xe-att2in-*").items()
    assert name == "xe-att2in-10"
    assert all(step[x] > 0 for x in ("ms", "kernels", "fixed_shapes_ms", "fixed_shapes_kernels"))


@pytest.mark.slow
def test_all_parts_pass(tmp_path):
    results = results_of(tmp_path, "--minutes", "30")
    assert sum("kernels" in own for own in results.values()) == 16
    assert sum(own.get("skipped", 0) for own in results.values()) >= 12
    assert results["workflow"]["same_bytes_as_unkilled"]
    assert results["caption"]["captions"] == 12
    assert results["extraction"]["regions_a_photo"] > 0
