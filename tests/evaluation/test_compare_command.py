import json
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.comparison import check_same_references
from cvlnm.evaluation.experiments import Experiment
from cvlnm.evaluation.seeds import over_seeds
from cvlnm.files.text import read_json, write_json
from tests.helpers.published import cvlnm, publish, refusal

REFERENCES = {n: [f"pet{n} sits on mat{n} in room{n}"] for n in range(20)}
RIGHT = {image: texts[0] for image, texts in REFERENCES.items()}
WORSE = {n: text if n % 2 else f"pet{n} sits on a" for n, text in RIGHT.items()}


@pytest.fixture(autouse=True)
def _first_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    publish("a", WORSE, REFERENCES)


def compare(a="a", b="b"):
    return json.loads(cvlnm("compare", a, b, "--json"))


def edit(path, change):
    content = read_json(Path(path))
    change(content)
    write_json(Path(path), content)


def test_a_better_run_is_better_on_every_score():
    publish("b", RIGHT, REFERENCES)
    scores = compare()["scores"]
    for side in "ab":
        published = read_json(Path(side, "metrics.json"))["scores"]
        assert {metric: score[side] for metric, score in scores.items()} == published
    endings = scores.pop("bad_endings")
    # The 2.5% and 97.5% points of 20 fair coins are 6 and 14.
    assert (endings["difference"], endings["interval"]) == (-0.5, [-14 / 20, -6 / 20])
    for score in scores.values():
        assert 0 < score["interval"][0] < score["difference"] < score["interval"][1]


def test_swapping_the_runs_mirrors_the_interval():
    publish("b", RIGHT, REFERENCES)
    low, high = compare()["scores"]["Bleu_4"]["interval"]
    assert compare("b", "a")["scores"]["Bleu_4"]["interval"] == pytest.approx([-high, -low])


def test_images_are_paired_by_id_whatever_their_order():
    publish("b", dict(reversed(WORSE.items())), REFERENCES)
    assert {tuple(score["interval"]) for score in compare()["scores"].values()} == {(0, 0)}


@pytest.mark.parametrize(("captions", "stars"), [(RIGHT, 7), (WORSE | {0: RIGHT[0]}, 0)])
def test_the_table_marks_the_intervals_that_exclude_zero(captions, stars):
    publish("b", captions, REFERENCES)
    lines = cvlnm("compare", "a", "b").splitlines()
    assert lines[:3] == ["A: a", "B: b", "pets, test, 20 images"]
    assert sum(line.endswith("*") for line in lines) == stars


def test_a_score_that_cannot_be_matched_is_skipped():
    publish("b", RIGHT, REFERENCES)
    edit("a/metrics.json", lambda content: content["scores"].pop("CIDEr"))
    edit("a/image_scores.json", lambda content: content["metrics"].pop("CIDEr"))
    for run, source in (("a", "one.bin"), ("b", "two.bin")):
        edit(
            f"{run}/image_scores.json", lambda c, s=source: c["metrics"]["Bleu_1"].update(source=s)
        )
    result = compare()
    assert "a has no such score" in result["skipped"]["CIDEr"]
    assert "a used one.bin, and b two.bin" in result["skipped"]["Bleu_1"]
    assert list(result["scores"]) == ["Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "bad_endings"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dataset": "coco"}, "a is on the data set 'pets', and b on 'coco'"),
        ({"split": "val"}, "a is on the split 'test', and b on 'val'"),
        ({"tokenizer": "ptb"}, "the tokenizer 'simple', and b with 'ptb'"),
        ({"format": 2}, "b/metrics.json has format 2"),
        ({"scores": None}, "b/metrics.json, scores:"),
        ({"scores": {"CIDEr": 1}}, "b/image_scores.json has the scores of another run"),
        ({"captions": {0: "x", 1: "y"}}, "only a has 18 of its 20, the first being '10'"),
        (
            {"captions": RIGHT | {"new": "x"}, "references": REFERENCES | {"new": ["x"]}},
            "only b has 1 of its 21, the first being 'new'",
        ),
        ({"references": REFERENCES | {7: ["other"]}}, "different references for image '7'"),
    ],
)
def test_a_mismatch_is_named(changes, message):
    publish("b", **{"captions": RIGHT, "references": REFERENCES} | changes)
    assert message in refusal("compare", "a", "b")


def test_a_wrong_path_is_named():
    assert "b/metrics.json does not exist" in refusal("compare", "a", "b")
    assert "Give its folder, a." in refusal("compare", "a/metrics.json", "a")


def test_damaged_or_absent_counts_are_named():
    edit("a/image_scores.json", lambda content: content["metrics"]["CIDEr"]["counts"].pop())
    assert "a/image_scores.json: CIDEr lacks a whole row" in refusal("compare", "a", "a")
    Path("a/image_scores.json").unlink()
    assert "a/image_scores.json does not exist" in refusal("compare", "a", "a")


def test_one_image_is_too_few():
    publish("b", {0: "x"}, REFERENCES)
    assert "too few to resample" in refusal("compare", "b", "b")


def test_the_compared_seed_is_named():
    publish("b", {"1": "a dog", "2": "a cat"})
    publish("c", {"1": "a dog", "2": "a cat"}, over_seeds=over_seeds([3, 4], [{"scores": {}}] * 2))
    assert "c has several seeds. This is seed 3;" in cvlnm("compare", "b", "c")


def test_a_tables_runs_must_share_their_references():
    captions = {"1": "a dog", "2": "a cat"}
    for folder, second in (("b", "a cat"), ("c", "a cat"), ("d", "a cow")):
        publish(folder, captions, {"1": ["a dog"], "2": [second]})
    with pytest.raises(CvlnmError, match="b and d have different references for image '2'"):
        check_same_references([Experiment.read(Path(folder)) for folder in "bcd"])
