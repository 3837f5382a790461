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
from filelock import FileLock

from cvlnm.files.text import read_json, write_json
from cvlnm.settings import Settings
from cvlnm.store.code import code_digests
from cvlnm.store.job import run_publishing, run_shard, run_step
from cvlnm.store.provenance import software
from cvlnm.store.sources import user_files
from cvlnm.store.step import Step
from cvlnm.store.step_files import write_step
from cvlnm.vision.store import Regions, write_shard


@pytest.fixture
def snakemake(tmp_path, monkeypatch):
    for name in ("handlers", "level", "propagate"):  # So that they are restored.
        logger = logging.getLogger("cvlnm")
        monkeypatch.setattr(logger, name, getattr(logger, name))
    monkeypatch.chdir(tmp_path)
    empty = {key: {} for key in ("params", "input", "output", "wildcards", "resources")}
    return SimpleNamespace(rule="copy", log=[tmp_path / "log.txt"], threads=1, **empty)


def failure_of(work, snakemake, run=run_step):
    with pytest.raises(SystemExit, match="1"):
        run(work, snakemake)
    return snakemake.log[0].read_text()


def copy(job):
    write_json(job.output.copy / "text.json", job.sources["text"].read_text())


def plan(snakemake, **fields):
    """Give the job a step that copies a user's file."""
    Path("text.txt").write_text("planned")
    sources = {"text": user_files(Path("text.txt"), ["."])}
    step = Step("copying", Settings(), {}, sources=sources, **fields)
    write_step(Path.cwd(), step)
    step.folder.mkdir(parents=True)
    snakemake.params["step"] = str(Path.cwd() / f"{step.key}.json")
    snakemake.wildcards["key"], snakemake.log = step.key, [step.folder / "log.txt"]
    snakemake.output["copy"] = str(step.folder / "copy")
    return step


@pytest.fixture
def step(snakemake):
    return plan(snakemake)


def test_a_step_counts_as_finished_only_after_its_job_succeeded(snakemake, step):
    run_step(copy, snakemake)
    assert read_json(step.folder / "made_with.json") == software()
    assert "ZeroDivisionError" in failure_of(lambda _: 1 / 0, snakemake)
    assert not step.is_finished


@pytest.mark.parametrize("texts", [["edited"], ["edited, and then", "planned"]])
def test_a_file_that_is_edited_during_a_job_gives_no_result(snakemake, step, texts):
    def work(job):
        time.sleep(0.02)
        for text in texts:
            Path("text.txt").write_text(text)
        copy(job)

    assert "text.txt has changed since this command began" in failure_of(work, snakemake)
    assert not step.is_finished


def test_before_its_job_a_file_may_be_saved_again_but_not_changed(snakemake, step):
    Path("text.txt").write_text("edited")
    assert "text.txt has changed" in failure_of(copy, snakemake)
    Path("text.txt").write_text("planned")
    run_step(copy, snakemake)
    assert step.is_finished


def test_source_code_that_is_edited_before_its_job_gives_no_result(snakemake):
    step = plan(snakemake, code=code_digests("encode_corpus") | {"data/corpus.py": "as planned"})
    assert "data/corpus.py has changed since this command began" in failure_of(copy, snakemake)
    assert not step.is_finished


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text('"plunned"')])
def test_a_job_refuses_an_input_that_is_not_as_it_was_made(snakemake, step, damage):
    run_step(copy, snakemake)
    snakemake.input["copy"] = snakemake.output.pop("copy")
    run_shard(lambda _: None, snakemake)
    damage(step.folder / "copy/text.json")
    log = failure_of(lambda _: None, snakemake, run_shard)
    assert f"text.json is missing or damaged. Delete {step.folder / 'copy'} and" in log


@pytest.mark.parametrize(
    ("code", "message"), [(errno.ENOLCK, "without locks"), (errno.EROFS, "may not be read or")]
)
def test_what_a_file_system_refuses_gets_a_remedy(snakemake, monkeypatch, code, message):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(code, os.strerror(code))))
    log = failure_of(lambda _: None, snakemake, run_publishing)
    assert message in log
    assert "Traceback" not in log


def test_a_job_that_is_started_twice_runs_once(snakemake, tmp_path):
    with FileLock(tmp_path / "log.lock"):
        assert "running already" in failure_of(
            lambda _: (tmp_path / "ran").touch(), snakemake, run_publishing
        )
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
    log = failure_of(lambda _: write(path), snakemake, run_publishing)
    assert all(text in log for text in (str(tmp_path), "disk or your quota is full", "Free some"))
    assert "Traceback" not in log
    assert path.read_text() == "old"
