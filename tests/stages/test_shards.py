"""Several jobs write the very bytes that one would. They run in this process."""

import json
import os
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from cvlnm.evaluation.metrics.spice import CORENLP_JARS
from cvlnm.files.text import read_json, write_json
from cvlnm.language import tagging
from cvlnm.plan.stages import STAGES
from tests.helpers.planning import request_for
from tests.helpers.workflow import run_workflow

CAPTIONS = [
    "a cat",
    "a red dog sleeps",
    "a wet cat",
    "a dog",
    "a cat sleeps",
    "a red cat",
    "a wet dog",
]
# Answers in SPICE's format, with a score that depends on the caption and on its references.
JAVA = f"""#!{sys.executable} -S
import json, sys
asked = json.load(open(sys.argv[sys.argv.index("edu.anu.spice.SpiceScorer") + 1]))
f = lambda each: len(each["test"]) / (20 + len(each["refs"][0]))
answers = [dict(image_id=each["image_id"], scores=dict(All=dict(f=f(each)))) for each in asked]
json.dump(answers, open(sys.argv[sys.argv.index("-out") + 1], "w"))
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, stanza_model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(tagging, "STANZA_BATCH", 2)
    splits = ["train"] * 3 + ["val"] * 2 + ["test"] * 5
    rows = (f"{n}.jpg,{CAPTIONS[n % 7]},{split}\n" for n, split in enumerate(splits))
    Path("captions.csv").write_text("image,caption,split\n" + "".join(rows))
    system = [{"image_id": f"{n}.jpg", "caption": CAPTIONS[n - 5]} for n in range(5, 10)]
    write_json(Path("system.json"), system)
    Path("jars").mkdir()
    for name in CORENLP_JARS:
        ZipFile(f"jars/{name}", "w").close()
    Path("java").write_text(JAVA)
    Path("java").chmod(0o755)
    data = {"captions": "captions.csv", "corenlp": "jars"}
    settings = {"data_dir": ".", "data": data, "captions": "system.json"}
    settings |= {
        "tags": {"model": stanza_model},
        "scoring": {"tokenizer": "simple", "meteor": False},
    }
    write_json(Path("mine.yaml"), settings)


def command(shards, results):
    overrides = {"tags": {"shards": shards}, "scoring": {"spice_shards": shards}}
    return [Path("mine.yaml")], overrides | {"results_dir": results}, ["scores"]


def plan(shards, results):
    return request_for(*command(shards, results)).plans["cvlnm"]


def run(shards, results):
    done = run_workflow(*command(shards, results)).plans["cvlnm"]
    files = {"tags.json": "tags", "scores.json": "scores", "image_scores.json": "scores"}
    return {name: (done[stage].folder / name).read_bytes() for name, stage in files.items()}


def shards_of(plan):
    return [len(STAGES[name].shards(plan[name])) for name in ("tags", "scores")]


def test_shards_change_no_result_even_where_some_are_empty():
    whole = run(1, "whole")
    assert 0 < read_json(plan(1, "whole")["scores"].folder / "scores.json")["scores"]["SPICE"] < 1
    for shards in (3, 6):
        assert shards_of(plan(shards, f"in {shards}")) == [shards, shards]
        assert run(shards, f"in {shards}") == whole


def test_a_finished_step_keeps_its_shards_whatever_their_number_is_now():
    write_json(plan(3, "results")["tags"].folder / "shard-0-of-3.json", "of an earlier try")
    run(2, "results")
    run(1, "released")
    assert (shards_of(plan(4, "results")), shards_of(plan(4, "released"))) == ([2, 2], [0, 0])


def test_a_failure_in_one_shard_skips_spice_with_its_reason():
    Path("java").write_text(
        JAVA.replace("f = lambda", "assert len(asked) == 3, 'No memory'\nf = lambda")
    )
    scores = json.loads(run(2, "results")["scores.json"])
    assert "No memory" in scores["skipped"]["SPICE"] and "CIDEr" in scores["scores"]
