"""`cvlnm score` takes what `cvlnm caption` writes, and the caption files that training takes."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cvlnm.cli import app
from cvlnm.evaluation.records import USUAL_COLUMNS
from cvlnm.evaluation.reference_files import ReferenceSet, read_training_captions
from tests.helpers.published import cvlnm

TEXTS = {"dog.jpg": "a dog runs", "in/cat.jpg": "two cats sleep"}
RECORDS = [{"image": file, "caption": text} for file, text in TEXTS.items()]
CAPTIONED = [{"image": f"/my/photos/{x}", "caption": y, "draft": y} for x, y in TEXTS.items()]
COCO = {
    "images": [{"id": n, "file_name": file} for n, file in enumerate(TEXTS)],
    "annotations": [{"image_id": n, "caption": text} for n, text in enumerate(TEXTS.values())],
}
KARPATHY = [
    {"filepath": "", "filename": file, "cocoid": n, "sentences": [{"raw": text}]}
    for n, (file, text) in enumerate(TEXTS.items())
]
FILES = {
    "r.csv": "image,caption\ndog.jpg,a dog runs\nin/cat.jpg,two cats sleep",
    "excel.csv": "\ufeffFile;Text\r\nDOG.JPG;a dog runs\r\nin\\cat.jpg;two cats sleep\r\n",
    "token.txt": "dog.jpg#0\ta dog runs\nin/cat.jpg#0\ttwo cats sleep",
    "r.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "list.jsonl": json.dumps(RECORDS, indent=1),
    "llava.json": json.dumps(
        [{"image": x, "conversations": [{"from": "gpt", "value": y}]} for x, y in TEXTS.items()]
    ),
    "records.json": json.dumps(RECORDS),
    "coco.json": json.dumps(COCO),
    "coco.txt": json.dumps(COCO),
    "karpathy.json": json.dumps({"images": KARPATHY}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_references_of_captioned_paths(run_score, name):
    Path(name).write_text(FILES[name])
    output = run_score(CAPTIONED, name)
    assert output["scores"]["ROUGE_L"] == 1
    assert "draft_scores" not in output, "a model of one pass has no drafts"


@pytest.mark.parametrize("name", FILES)
def test_score_and_compare_take_captions_in_every_format_of_references(run_score, name):
    Path(name).write_text(FILES[name])
    assert run_score(name, TEXTS)["scores"]["ROUGE_L"] == 1
    output = cvlnm("compare", name, name, "--references", name, "--tokenizer=simple", "--json")
    assert json.loads(output)["scores"]["ROUGE_L"]["a"] == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.csv", "image,caption\ndog.jpg,\nin/cat.jpg,two cats sleep"),
        ("x.tsv", "dog.jpg\t...\nin/cat.jpg\ttwo cats sleep"),
        ("x.json", json.dumps([RECORDS[0] | {"caption": ""}, RECORDS[1]])),
    ],
)
def test_a_caption_without_words_scores_zero_but_is_no_reference(run_score, name, text):
    Path(name).write_text(text)
    assert run_score(name, TEXTS)["scores"]["ROUGE_L"] == 0.5
    assert "dog.jpg is empty" in run_score(CAPTIONED, name, fails=True)


def test_one_line_is_json_lines_too(run_score):
    Path("one.json").write_text(json.dumps(RECORDS[0]))
    assert run_score("one.json", "one.json")["scores"]["ROUGE_L"] == 1


def test_cocos_results_may_have_any_further_keys(run_score):
    more = {"captions": ["no"], "image": "no.jpg", "split": "karpathy", "file_name": None}
    results = [more | x for x in COCO["annotations"]]
    Path("coco.json").write_text(FILES["coco.json"])
    assert run_score(results, "coco.json")["scores"]["ROUGE_L"] == 1


def test_a_files_name_decides_before_an_id(run_score):
    Path("coco.json").write_text(FILES["coco.json"])
    Path("x.csv").write_text("image_id,file,text\n1,dog.jpg,a dog runs\n0,cat.jpg,two cats sleep")
    assert run_score("x.csv", "coco.json")["scores"]["ROUGE_L"] == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [("1,a.jpg,x\n2,a.jpg,y", "the ids 1 and 2"), ("1,a.jpg,x\n1,b.jpg,y", "as a.jpg has")],
)
def test_references_give_each_photo_one_id(run_score, rows, message):
    Path("r.csv").write_text(f"image_id,file,caption\n{rows}")
    assert message in run_score(CAPTIONED, "r.csv", fails=True)


def test_an_id_in_one_row_holds_for_all_of_a_photos_rows(tmp_path):
    (file := tmp_path / "r.csv").write_text("image_id,file,caption\n1,a.jpg,x\n,a.jpg,y")
    assert ReferenceSet.read(file).texts == {"1": ["x", "y"]}


@pytest.mark.parametrize("command", [("score", "x.jsonl"), ("compare", "x.jsonl", "x.jsonl")])
def test_each_refusal_names_the_flag_that_mends_it(workspace, command):
    lines = (json.dumps({"image": x, "hyp": y, "refs": ["a b", y]}) for x, y in TEXTS.items())
    Path("x.jsonl").write_text("\n".join(lines))
    flags = ["--references=x.jsonl", "--tokenizer=simple", "--json"]
    needed = {"--captions-column": "hyp", "--column": "refs"}
    for _ in needed:
        message = CliRunner().invoke(app, [*command, *flags]).stderr
        [flag] = [x for x in needed if f" {x} caption=" in message]
        assert "columns." not in message
        flags += [flag, f"caption={needed[flag]}"]
    rouge = json.loads(cvlnm(*command, *flags))["scores"]["ROUGE_L"]
    assert (rouge["a"] if command[0] == "compare" else rouge) == 1


def test_references_beside_predictions_are_not_scored_as_the_captions(run_score):
    Path("x.csv").write_text("image,caption,prediction\ndog.jpg,a dog runs,one cow sits")
    assert "could each be the caption" in run_score("x.csv", TEXTS, fails=True)
    scores = run_score("x.csv", TEXTS, "--captions-column=caption=prediction")["scores"]
    assert scores["ROUGE_L"] == 0


def test_columns_may_be_named(run_score):
    Path("r.csv").write_text(FILES["r.csv"].replace("image,caption", "bild,satz"))
    output = run_score(CAPTIONED, "r.csv", "--column=image=bild", "--column=caption=satz")
    assert output["scores"]["ROUGE_L"] == 1
    assert "ROLE=NAME" in run_score(CAPTIONED, "r.csv", "--column=bild", fails=True)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("photos/cats/1.jpg", "cats/1.jpg"),
        ("photos\\dogs\\1.jpg", "dogs/1.jpg"),
        ("photos/birds/1.jpg", None),
        ("val2014/COCO_val2014_000000000042.jpg", "42"),
        ("7.jpg", "5"),
        ("7", None),
        ("8", "008.jpg"),
    ],
)
def test_a_name_finds_its_own_photo_only(name, image):
    files = {x: x for x in ("cats/1.jpg", "dogs/1.jpg", "008.jpg")} | {"5": "7.jpg"}
    assert ReferenceSet({x: ["a"] for x in [*files, "42"]}, files).find(name) == image


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (["1.jpg"], "could be cats/1.jpg or dogs/1.jpg"),
        (["a/cats/1.jpg", "b/cats/1.jpg"], "it is 'cats/1.jpg' of refs.json, as 'a/cats/1.jpg' is"),
    ],
)
def test_an_unclear_name_is_refused(run_score, images, message):
    captions = [{"image": image, "caption": "a"} for image in images]
    assert message in run_score(captions, {"cats/1.jpg": "a", "dogs/1.jpg": "b"}, fails=True)


@pytest.mark.parametrize("file", ["test.parquet/image-0/dog.jpg", "shard-0.tar/dog.jpg"])
def test_a_loose_photo_finds_its_references_in_a_container(file):
    assert ReferenceSet({"7": ["a"]}, {"7": file}).find("photos/dog.jpg") == "7"


def test_scored_photos_are_no_training_photos_under_any_of_their_names(tmp_path):
    (corpus := tmp_path / "all.csv").write_text(FILES["r.csv"])
    known = ReferenceSet({"0": ["a"]}, {"0": "dog.jpg"})
    captions = read_training_captions(corpus, USUAL_COLUMNS, known, ["0"])
    assert captions == [["two", "cats", "sleep"]]
