"""What commands in one folder leave for each other. The workflow's tests kill real ones."""

import os
import time
from pathlib import Path

import pytest
from filelock import FileLock

from cvlnm.errors import CvlnmError
from cvlnm.plan.command import LONGEST_QUEUE_SECONDS, SubmittedCommand
from tests.helpers.planning import CONFIG, begin, finish, living_command

SINGLE_PASS = "results/cvlnm-single-pass/metrics.json"


def test_a_claim_lasts_exactly_as_long_as_its_command_lives():
    with living_command("corpus"):
        for results in ("results", str(Path("results").absolute())):
            with pytest.raises(CvlnmError, match=r"running already for \S*results/store/demo/"):
                begin("tags", results_dir=results)
        begin("tags", results_dir="other")
    assert "tags" in finish(begin("tags"))


def test_two_commands_may_share_finished_steps():
    finish(begin("results/cvlnm/metrics.json"))
    with living_command("xe", seed=1):
        assert "xe" in finish(begin(SINGLE_PASS))
        with pytest.raises(CvlnmError, match="running already for results/store/xe/"):
            begin("scst", seed=1)


def test_two_commands_do_not_fetch_one_file():
    coco = {"preset": CONFIG / "coco.yaml"}
    with living_command("corpus", **coco), pytest.raises(CvlnmError, match="store/download/"):
        begin("corpus", dataset="other", **coco)


def test_a_dry_run_claims_nothing_writes_no_result_and_is_never_refused():
    with living_command("corpus", is_dry=True):
        assert not Path("results").exists()
        with living_command("corpus"):
            begin("corpus", is_dry=True)


def test_a_job_that_outlives_its_command_keeps_its_step():
    corpus = begin("corpus").plans["cvlnm"]["corpus"]
    with FileLock(corpus.folder / "log.lock"), pytest.raises(CvlnmError, match=corpus.id):
        begin("xe")
    assert "corpus" in finish(begin("xe"))


def test_snakemakes_own_locks_are_left_alone():
    (lock := Path(".snakemake/locks/0.output.lock")).parent.mkdir(parents=True)
    lock.touch()
    begin("corpus")
    assert lock.exists()


def test_a_job_finds_its_step_from_the_key_alone():
    with living_command("results/refiner-3/metrics.json", seeds=[1, 2]) as command:
        key = command.request.plans["refiner-3/seed-2"]["xe"].key
        assert SubmittedCommand().step(key).settings.seed == 2
        assert command.experiments(key) == ["refiner-3/seed-2"]


def test_its_files_outlast_a_command_by_the_longest_queue():
    def aged(command, age):
        os.utime(command.folder, (0, time.time() - age * LONGEST_QUEUE_SECONDS))
        return command.folder

    with living_command("corpus", is_dry=True) as alive:
        folders = [aged(alive, 1.1)]
        for age in (0.9, 1.1):
            with living_command("corpus", is_dry=True) as command:
                folders.append(aged(command, age))
        begin("corpus", is_dry=True)
    assert [folder.exists() for folder in folders] == [True, True, False]
