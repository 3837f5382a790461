"""`cvlnm runs`, on a store whose jobs are acted out."""

import json
from pathlib import Path

import pytest
from filelock import FileLock
from typer.testing import CliRunner

from cvlnm.cli import app
from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.store.inventory import inventory, prune, superseded
from cvlnm.store.provenance import provenance, software
from cvlnm.store.step import MADE_WITH, RUN_POINTER
from cvlnm.store.training import run_folder
from tests.helpers.planning import request_for

OLDER = {"code": {"commit": None, "source": "older"}, "versions": {}}
FASTER = {"xe": {"learning_rate": 0.5}}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(experiment="cvlnm", **overrides):
    request = request_for([], {"experiment": experiment, **overrides}, ["xe"])
    request.remember()
    xe = request.plans[experiment]["xe"]
    for step in set(xe.ancestry):
        write_json(step.folder / MADE_WITH, OLDER)
    folder = run_folder(xe, xe.lineage)
    write_json(xe.folder / RUN_POINTER, folder.name)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "checkpoint.pt").write_bytes(bytes(2500))
    return xe, f"checkpoints/{folder.name}"


def runs(*arguments, answer=None, fails=False):
    result = CliRunner().invoke(app, ["runs", *arguments], input=answer)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def listed():
    return {item["id"]: item for item in json.loads(runs("--json"))}


def test_the_list_gives_settings_state_size_and_users():
    (xe, checkpoints), (single, _) = train(**FASTER), train("cvlnm-single-pass")
    (single.folder / MADE_WITH).unlink()
    items = listed()
    assert items[xe.id]["settings"]["xe"]["learning_rate"] == 0.5
    states = [items[name]["state"] for name in (xe.id, single.id, checkpoints)]
    assert states == ["finished", "unfinished", "resumable"]
    assert (items[checkpoints]["bytes"], items[checkpoints]["used_by"]) == (2500, ["cvlnm"])
    assert items[xe.upstream["features"].id]["used_by"] == ["cvlnm", "cvlnm-single-pass"]
    assert all(text in runs(checkpoints) for text in ("2.50kB", "xe.learning_rate=0.5", "shapes"))


def test_pruning_shows_the_superseded_and_deletes_them_only_after_a_yes():
    old, checkpoints = train(**FASTER)
    new, _ = train()
    before = listed().keys()
    for answer in ("n\n", "\n", ""):
        shown = runs("--prune", answer=answer, fails=True)
        assert (old.id in shown, checkpoints in shown, new.id in shown) == (True, True, False)
        assert listed().keys() == before
    runs("--prune", answer="y\n")
    assert listed().keys() == before - {old.id, checkpoints}


def test_what_is_shared_published_running_unknown_or_of_another_data_set_is_kept():
    train(xe={"epochs": 1})
    published, _ = train(seed=1)
    metrics = {"format": 1, "experiment": "cvlnm", "provenance": provenance(published)}
    write_json(Path("results/cvlnm/val/metrics.json"), metrics)
    running, _ = train(features={"nms": 0.1})
    train(dataset="other")
    Path("results/store/download/0123").mkdir(parents=True)
    train()
    before = listed()
    with FileLock(running.folder / "log.lock"):
        assert listed()[running.id]["state"] == "running"
        runs("--prune", "--yes")
        assert "used by a running job" in runs("--prune", "--yes", running.id, fails=True)
    (pruned,) = before.keys() - listed().keys()
    assert before[pruned]["settings"]["length"] == 1, "its checkpoints serve the longer run"


def test_checkpoints_are_kept_for_a_longer_run_that_is_still_queued():
    short, checkpoints = train(xe={"epochs": 1})
    write_json(Path("results/notes/metrics.json"), {"mine": 1})
    request_for([], {"xe": {"epochs": 2}}, ["xe"]).remember()
    runs("--prune", "--yes")
    assert not short.folder.exists()
    runs("--prune", "--yes")
    assert checkpoints in listed()


def test_what_is_named_goes_though_it_is_used_and_a_links_target_stays(tmp_path):
    xe, _ = train()
    write_json(tmp_path / "mine/photo.json", 1)
    (xe.folder / "link").symlink_to(tmp_path / "mine")
    assert "used by: cvlnm" in runs("--prune", xe.id, answer="y\n")
    assert not xe.folder.exists()
    assert (tmp_path / "mine/photo.json").exists()
    assert "The store has no ../../mine" in runs("--prune", "--yes", "../../mine", fails=True)


def test_a_run_that_is_asked_for_while_the_user_decides_is_kept():
    old, _ = train(**FASTER)
    train()
    agreed = superseded(inventory(Path("results")))
    train(**FASTER)
    with pytest.raises(CvlnmError, match="now used by cvlnm"):
        prune(Path("results"), agreed)
    assert old.folder.exists()


def test_provenance_tells_which_cached_steps_other_code_made():
    xe, _ = train()
    write_json(xe.folder / MADE_WITH, software())
    others = provenance(xe)["made_with_other_software"]
    assert (others[xe.upstream["features"].id], xe.id in others) == (OLDER, False)


def test_a_folder_without_a_store_is_named():
    assert "elsewhere has no store" in runs("--results", "elsewhere", fails=True)
