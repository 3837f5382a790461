"""What every job has around its own work."""

import errno
import logging
import os
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from cvlnm.command.liveness import VARIABLE
from cvlnm.command.runner import finish_step, run
from cvlnm.stages.shared.stage import Stage
from filelock import FileLock

from cvlnm.files.text import read_json, write_json
from cvlnm.settings import Settings
from cvlnm.store.provenance import software
from cvlnm.store.sources import user_files
from cvlnm.store.step import Step
from cvlnm.vision.store import Regions, write_shard


@pytest.fixture
def snakemake(tmp_path, monkeypatch):
    for name in ("handlers", "level", "propagate"):  # So that they are restored.
        logger = logging.getLogger("cvlnm")
        monkeypatch.setattr(logger, name, getattr(logger, name))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, "0123")
    empty = {key: {} for key in ("params", "input", "output", "wildcards", "resources")}
    return SimpleNamespace(log=[tmp_path / "log.txt"], threads=1, **empty)


def failure_of(work, snakemake):
    with pytest.raises(SystemExit, match="1"):
        run(work, snakemake)
    return snakemake.log[0].read_text()


class Copying(Stage):
    name = "copying"
    outputs = {"copy": "copy/"}  # noqa: RUF012
    meanwhile = staticmethod(lambda: None)

    def run(self, job):
        self.meanwhile()
        write_json(job.step.file("copy") / "text.json", job.source("text").read_text())


@pytest.fixture
def step(snakemake):
    Path("text.txt").write_text("planned")
    sources = {"text": user_files(Path("text.txt"), ["."])}
    snakemake.params["step"] = step = Step(Copying(), Settings(), {}, sources=sources)
    step.folder.mkdir(parents=True)
    return step


def test_a_step_counts_as_finished_only_after_its_job_succeeded(snakemake, step):
    run(finish_step, snakemake)
    assert read_json(step.folder / "made_with.json") == software()
    step.stage.meanwhile = lambda: 1 / 0
    assert "ZeroDivisionError" in failure_of(finish_step, snakemake)
    assert not step.is_finished


@pytest.mark.parametrize("texts", [["edited"], ["edited, and then", "planned"]])
def test_a_file_that_is_edited_during_a_job_gives_no_result(snakemake, step, texts):
    step.stage.meanwhile = lambda: (time.sleep(0.02), *map(Path("text.txt").write_text, texts))
    assert "text.txt has changed since this command began" in failure_of(finish_step, snakemake)
    assert not step.is_finished


def test_before_its_job_a_file_may_be_saved_again_but_not_changed(snakemake, step):
    Path("text.txt").write_text("edited")
    assert "text.txt has changed" in failure_of(finish_step, snakemake)
    Path("text.txt").write_text("planned")
    run(finish_step, snakemake)
    assert step.is_finished


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text('"plunned"')])
def test_a_job_refuses_an_input_that_is_not_as_it_was_made(snakemake, step, damage):
    run(finish_step, snakemake)
    snakemake.input["copy"] = str(step.file("copy"))
    run(lambda _: None, snakemake)
    damage(step.file("copy") / "text.json")
    log = failure_of(lambda _: None, snakemake)
    assert f"text.json is missing or damaged. Delete {step.file('copy')} and" in log


@pytest.mark.parametrize(
    ("code", "message"), [(errno.ENOLCK, "without locks"), (errno.EROFS, "may not be read or")]
)
def test_what_a_file_system_refuses_gets_a_remedy(snakemake, monkeypatch, code, message):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(code, os.strerror(code))))
    log = failure_of(lambda _: None, snakemake)
    assert message in log
    assert "Traceback" not in log


def test_a_job_that_is_started_twice_runs_once(snakemake, tmp_path):
    with FileLock(tmp_path / "log.lock"):
        assert "running already" in failure_of(lambda _: (tmp_path / "ran").touch(), snakemake)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "write",
    [
        lambda path: write_json(path, "new"),
        lambda path: write_shard(path, [("a", Regions((1, 1), {"object": np.ones((99, 99))}))]),
        lambda path: path.with_suffix(".partial").write_text("not through a rename"),
    ],
)
def test_a_full_disk_is_named_and_the_old_file_stays(snakemake, tmp_path, write):
    (path := tmp_path / "result").write_text("old")
    path.with_suffix(".partial").symlink_to("/dev/full")
    log = failure_of(lambda _: write(path), snakemake)
    assert all(text in log for text in (str(tmp_path), "disk or your quota is full", "Free some"))
    assert "Traceback" not in log
    assert path.read_text() == "old"
