"""The further metrics in the workflow. Its jobs run in this process."""

import json
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from cvlnm.cli import app
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.image_scores import read_image_scores
from cvlnm.files.text import read_json, write_json
from tests.helpers.planning import request_for
from tests.helpers.workflow import make, run_workflow

SETTINGS = {
    "base": "own.yaml",
    "data": {"captions": "captions.csv", "images": "photos"},
    "grid": {"backbone": "test_resnet", "pretrained": False, "image_size": 64},
    "smoke_test": True,
    "features": {"shards": 1},
    "model": {
        "drafter": "updown",
        "updown": {"width": 8, "region_width": 8, "attention_width": 8},
        "deliberator": {"width": 8},
    },
    "corpus": {"max_words": 5},
    "splits": {"test": 0.3},
    "xe": {"epochs": 1},
    "scst": {"epochs": 1},
    "scoring": {"tokenizer": "simple", "meteor": False},
}


@pytest.fixture(autouse=True)
def photos(workspace):
    Path("photos").mkdir()
    colours = ["red", "green", "blue"] * 4
    for number, colour in enumerate(colours):
        Image.new("RGB", (9 + number, 9), colour).save(f"photos/{number}.png")
    rows = (f"{number}.png,a {colour} card\n" for number, colour in enumerate(colours))
    Path("captions.csv").write_text("image,caption\n" + "".join(rows))
    Path("mine.py").write_text("def seven(caption, references): return 7\n")
    write_json(Path("mine.yaml"), SETTINGS)


def plan(target="scores", **overrides):
    return request_for([Path("mine.yaml")], overrides, [target]).plans["cvlnm"][target]


def test_from_a_mixed_reward_to_scores_that_the_commands_repeat(encoders, run_score):
    shutil.copytree(encoders / "siglip", "siglip")
    metrics = ["CLIPScore@siglip", "diversity", "mine:seven"]
    reward = {"mine:seven": 10, "CLIPScore@siglip": 0.1, "noun_recall": 0.1}
    runtime, scoring = {"precision": "fp32"}, {"metrics": metrics, "samples": 3}
    step = make("scores", runtime=runtime, scoring=scoring, scst={"reward": reward})
    earlier = {each.name: each for each in step.ancestry}
    [epoch] = read_json(earlier["scst"].folder / "training.json")["training"]
    assert 0 < abs(epoch["draft_reward"] - 70) < 0.35
    scores = read_json(step.folder / "scores.json")["scores"]
    assert scores["mine:seven"] == 7 and 0 < scores["Self_CIDEr"] <= 1
    assert read_image_scores(step.folder / "image_scores.json").metrics.keys() == scores.keys()
    tested = read_json(step.folder / "scores.json")["images"]
    assert len(read_json(earlier["samples"].folder / "samples.json")) == 3 * tested

    options = "--images=photos", "--precision=fp32", *(f"--metric={name}" for name in metrics)
    again = run_score(str(earlier["captions"].folder / "captions.json"), "captions.csv", *options)[
        "scores"
    ]
    assert "RefCLIPScore@siglip" in again and again == {name: scores[name] for name in again}
    drawn = run_score(str(earlier["samples"].folder / "samples.json"), "captions.csv")["scores"]
    assert drawn["mBLEU"] == scores["mBLEU"]

    printed = CliRunner().invoke(app, ["caption", "results/cvlnm/model", "photos", "--json"]).stdout
    output = run_score(json.loads(printed), "captions.csv", "--metric=CLIPScore@siglip")
    assert {"CIDEr", "CLIPScore@siglip"} < output["scores"].keys()


def test_agreement_needs_no_model():
    Path("ratings.csv").write_text("0.png,red card,4\n0.png,a dog,1\n1.png,green card,3\n")
    step = make("agreement", scoring={"ratings": "ratings.csv"})
    assert [each.name for each in step.ancestry] == ["photos", "agreement"]
    assert read_json(step.folder / "agreement.json")["agreement"]["ROUGE_L"]["tau_c"] > 0.8


def scores_of_file(caption):
    rows = "".join(f"{number}.png,{caption}\n" for number in range(12))
    Path("system.csv").write_text(f"image,caption\n{rows}")
    return read_json(make("scores", captions="system.csv").folder / "scores.json")


def test_a_files_marker_tokens_are_not_scored():
    assert scores_of_file("<s>a red card</s>")["scores"] == scores_of_file("a red card")["scores"]


def test_a_file_in_another_language_gets_no_english_scores():
    output = scores_of_file("Eine Karte liegt auf dem Tisch mit einem")
    assert "English only" in output["skipped"]["bad_endings"]
    assert not [name for name in output["scores"] if name.endswith("_recall")]


def test_only_what_shapes_a_result_is_in_its_key():
    usual = plan()
    assert plan(scoring={"ratings": "x.txt", "samples": 9}).key == usual.key
    assert plan(scst={"reward": {"CIDEr": 1, "Bleu_4": 0}}).key == usual.key
    asked = plan(scoring={"metrics": "mine:seven"})
    assert (
        asked.key != usual.key and asked.upstream["captions"].key == usual.upstream["captions"].key
    )
    rewarded = plan("scst", scst={"reward": "mine:seven"}).key
    Path("mine.py").write_text("def seven(caption, references): return 3 + 4.0\n")
    assert plan(scoring={"metrics": "mine:seven"}).key != asked.key
    assert plan("scst", scst={"reward": "mine:seven"}).key != rewarded


@pytest.mark.parametrize(("metrics", "gpus", "threads"), [([], 0, 1), (["BERTScore"], 1, 8)])
def test_only_a_network_makes_scoring_ask_for_a_gpu(metrics, gpus, threads, capfd):
    settings = {"runtime": {"device": "cuda"}, "scoring": {"metrics": metrics}}
    run_workflow([Path("mine.yaml")], settings, ["scores"], ["--dry-run", "--cores", "8"])
    printed = "".join(capfd.readouterr())
    job = re.search(r"(?s)rule score_captions:.*?resources:[^\n]*", printed)[0]
    assert (f"gpu={gpus}" in job, "threads: 8" in job) == (True, threads == 8)


@pytest.mark.parametrize(
    ("target", "overrides", "message"),
    [
        ("scores", {"scoring": {"metrics": ["BertScore"]}}, "scoring.metrics: .*mean BERTScore"),
        ("scores", {"scoring": {"metrics": ["CLIPScore@./clip"]}}, "there is no folder clip"),
        ("scores", {"scoring": {"metrics": ["absent:f"]}}, "There is no absent.py"),
        ("scst", {"scst": {"reward": "mBLEU"}}, "scst.reward: mBLEU is a score of many"),
        ("scst", {"scst": {"reward": "WMD"}}, "data.word_vectors is not set"),
        ("scst", {"scst": {"reward": {"CIDEr": 0}}}, "weight is not 0"),
        ("agreement", {}, "scoring.ratings is not set"),
    ],
)
def test_faults_show_before_any_job(target, overrides, message):
    with pytest.raises(CvlnmError, match=message):
        plan(target, **overrides)
