"""A plain file of captions: its formats, its photos, and its place in a comparison or a study."""

import json
import logging
from pathlib import Path

import pytest
from PIL import Image

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.other_systems import captions_by_id, select
from cvlnm.files.text import read_json, write_json
from tests.helpers.published import cvlnm, publish, refusal

PHOTOS = {"7": "val/a.jpg", "8": "val/b.jpg"}
REFERENCES = {f"{n}.jpg": [f"pet{n} sits on mat{n} in room{n}"] for n in range(12)}
OURS = {image: f"pet{n} sits on a" for n, image in enumerate(REFERENCES)}
THEIRS = {image: f"{texts[0].capitalize()}." for image, texts in REFERENCES.items()}


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")  # Without Java, METEOR is skipped.
    publish("ours", OURS, REFERENCES)
    annotations = [{"image_id": x, "caption": texts[0]} for x, texts in REFERENCES.items()]
    write_json(Path("ours/references.json"), {"annotations": annotations})
    records("theirs.json", {f"/their/disk/{x}": text for x, text in THEIRS.items()})


def records(file, captions, key="image"):
    write_json(Path(file), [{key: name, "caption": text} for name, text in captions.items()])
    return Path(file)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (
            "x.json",
            '[{"image_id": 8, "caption": "A cat."}, {"image_id": "7", "caption": "A dog."}]',
        ),
        (
            "x.json",
            '[{"image_id": 8, "file_name": "a.jpg", "caption": "A dog."},'
            ' {"image_id": 7, "file_name": "b.jpg", "caption": "A cat."}]',
        ),
        (
            "x.json",
            '[{"image": "/photos/val/a.jpg", "caption": "A dog.", "draft": "a"},'
            ' {"image": "C:\\\\copies\\\\B.png", "caption": "A cat.", "draft": "a"}]',
        ),
        ("x.jsonl", '{"file": "a", "text": "A dog."}\n{"file": "b", "text": "A cat."}\n'),
        ("x.csv", "\ufeffimage_id;caption\r\n7;A dog.\r\n8;A cat.\r\n"),
        ("x.tsv", "a.jpg\tA dog.\nb.jpg\tA cat.\n"),
    ],
)
def test_every_format_gives_the_same_captions(file, text):
    Path(file).write_text(text, encoding="utf-8")
    assert captions_by_id(Path(file), PHOTOS) == {"7": "A dog.", "8": "A cat."}


def test_the_closest_name_counts_and_the_rest_are_reported(caplog):
    file = records("x.json", {"x/train/a.jpg": "wrong", "x/val/a.jpg": "right", "z.jpg": "other"})
    with caplog.at_level(logging.WARNING):
        assert captions_by_id(file, PHOTOS) == {"7": "right"}
    assert "left out 2 of its 3 captions" in caplog.text


def test_a_folder_tells_apart_photos_of_one_name_in_an_archive():
    file = records("x.json", {"photos/dogs/1.jpg": "a dog"})
    assert captions_by_id(file, {"1": "a.tar/cats/1.jpg", "2": "a.tar/dogs/1.jpg"}) == {
        "2": "a dog"
    }


def test_a_number_is_an_id_and_only_otherwise_a_files_name():
    file = records("x.json", {1: "", 2: "two"}, "image_id")
    assert captions_by_id(file, {"1": "2.jpg", "5": "1.jpg"}) == {"1": ""}
    assert captions_by_id(file, {"2.jpg": "2.jpg"}) == {"2.jpg": "two"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c.jpg,one\n", "c.jpg: it could be x/c.jpg or y/c.jpg"),
        ("a.jpg,one\na.jpg,two\n", "row 2: a second caption of a.jpg"),
        ("p/a.jpg,one\nq/a.jpg,two\n", "q/a.jpg: it is val/a.jpg, and so is p/a.jpg"),
        ("a.jpg,one\n", "no caption for 1 of the 2 photos of the split: val/b.jpg. Add"),
    ],
)
def test_what_cannot_be_matched_is_named(text, message):
    (file := Path("x.csv")).write_text(text)
    photos = PHOTOS | {"1": "x/c.jpg", "2": "y/c.jpg"}
    with pytest.raises(CvlnmError, match=message):
        select(captions_by_id(file, photos), file, PHOTOS, "the split")


def test_without_flags_a_refusal_names_no_setting():
    (file := Path("x.csv")).write_text("what,which\n1,a dog")
    with pytest.raises(CvlnmError, match=r"Call them image and caption\.$"):
        captions_by_id(file, PHOTOS)


def compare(*arguments):
    return json.loads(cvlnm("compare", *arguments, "--json"))["scores"]


def test_a_file_compares_as_the_experiment_that_holds_it():
    publish("held", THEIRS, REFERENCES)
    expected = compare("ours", "held")
    assert expected["CIDEr"]["interval"][0] > 0
    assert compare("ours", "theirs.json") == expected
    assert compare("theirs.json", "ours") == compare("held", "ours")
    options = "--references", "ours/references.json", "--tokenizer", "simple"
    assert compare("ours/captions.json", "theirs.json", *options) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ours", "few.json"], "11 of the 12 photos of ours: 1.jpg, 10.jpg, 11.jpg, 2.jpg"),
        (["few.json", "theirs.json", "--references", "ours/references.json"], "11 of the 12"),
        (["few.json", "theirs.json"], "Give their --references"),
        (["ours", "theirs.json", "--tokenizer", "ptb"], "only with two files"),
        (["ours", "absent.csv"], "absent.csv does not exist. Check the path."),
        (["old", "theirs.json"], "old/references.json does not exist"),
    ],
)
def test_a_comparison_that_cannot_be_made(arguments, message):
    records("few.json", {"0.jpg": "a pet"})
    publish("old", OURS, REFERENCES)
    assert message in refusal("compare", *arguments)


@pytest.mark.parametrize(
    "systems", [("ours", "theirs.json"), ("theirs.json", "ours/captions.json"), ("ours", "held")]
)
def test_a_file_is_an_arm_of_a_study_and_its_style_does_not_give_it_away(systems):
    publish("held", THEIRS, REFERENCES, captions_file="theirs.json")
    Path("photos").mkdir()
    for name in REFERENCES:
        Image.new("RGB", (8, 8)).save(f"photos/{name}")
    cvlnm("study", "page", *systems, "--images", "photos", "--out", "study.html")
    pairs = read_json(Path("study.key.json"))["pairs"]
    assert {pair["image"] for pair in pairs} == REFERENCES.keys()
    for pair in pairs:
        for system, caption in zip(pair["systems"], pair["captions"], strict=True):
            image = pair["image"]
            assert caption == (OURS[image] if "ours" in system else REFERENCES[image][0])


@pytest.mark.parametrize(("folder", "warned"), [("val", True), ("elsewhere/test", False)])
def test_a_name_that_leads_through_another_folder_gets_a_warning(tmp_path, caplog, folder, warned):
    (file := tmp_path / "theirs.csv").write_text(f"image,caption\n{folder}/1.jpg,a dog")
    assert captions_by_id(file, {"1": "test/1.jpg"}) == {"1": "a dog"}
    assert ("their folders differ" in caplog.text) == warned
