"""`cvlnm caption` and `Captioner`, with the detector's model of the first run."""

import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

from cvlnm import Captioner, CvlnmError
from cvlnm.cli import app
from cvlnm.files.text import read_json, write_json
from cvlnm.vision.store import FeatureStore
from tests.helpers.published import cvlnm, refusal


@pytest.fixture
def model(first_run, tmp_path):
    return shutil.copytree(first_run.folder / "results/cvlnm/model", tmp_path / "moved model")


@pytest.fixture
def photos(first_run):
    return sorted(first_run.folder.glob("my data/images/test_*"))


def test_a_moved_model_gives_the_captions_of_evaluation(first_run, model, photos):
    expected = [
        {"image": str(photo), "caption": entry["caption"], "draft": entry["draft"]}
        for photo, entry in zip(photos, first_run.read("results/cvlnm/captions.json"), strict=True)
    ]
    assert json.loads(cvlnm("caption", model, *photos, "--json")) == expected
    assert read_json(model / "decoding.json")["beam"] == 3


def test_paths_and_images_give_the_same_words_with_stored_regions(first_run, model, photos):
    captioner = Captioner.load(str(model))
    (listed,) = captioner.caption([Image.open(photos[0]).convert("RGBA")], explain=True)
    assert captioner.caption(str(photos[0]), explain=True) == listed
    assert captioner.caption(photos[0]).words is None
    assert captioner.caption([]) == []
    assert " ".join(word.text for word in listed.words) == listed.caption
    assert " ".join(word.text for word in listed.draft_words) == listed.draft
    assert all(word.module and word.triplet for word in listed.draft_words)
    (index,) = first_run.folder.glob("results/store/features/*/features.json")
    boxes = FeatureStore(index).read(photos[0].name, "boxes")
    for word in listed.words + listed.draft_words:
        assert abs(boxes - word.region).max(1).min() < 0.1
    assert listed.draft_words[0].module in cvlnm("caption", model, photos[0], "--explain")


def test_a_damaged_photo_is_named_and_the_rest_are_captioned(model, photos, tmp_path):
    (folder := tmp_path / "holiday/day 1").mkdir(parents=True)
    for name in ("b.PNG", "no suffix", "../z.jpg", "._b.jpg"):
        shutil.copy(photos[0], folder / name)
    (folder / "a.jpg").write_bytes(photos[0].read_bytes()[:700])
    (folder / "gone.jpg").symlink_to("absent")
    (folder / "up").symlink_to("..")
    (folder / "notes.txt").write_text("sunny")
    arguments = ["caption", model, folder.parent, tmp_path / "absent.jpg", "--json"]
    result = CliRunner().invoke(app, list(map(str, arguments)))
    names = [entry["image"].rpartition("/")[2] for entry in json.loads(result.stdout)]
    assert (result.exit_code, names) == (1, ["b.PNG", "no suffix", "z.jpg"])
    errors = [line for line in result.stderr.splitlines() if "Error:" in line]
    assert len(errors) == 3
    assert "a.jpg is missing or damaged" in errors[0]
    with pytest.raises(CvlnmError, match=r"a\.jpg is missing or damaged"):
        Captioner.load(model).caption(folder / "a.jpg")


def test_wrong_arguments_say_what_is_wanted(model, photos):
    with pytest.raises(CvlnmError, match="cpu or cuda"):
        Captioner.load(model, device="cuda:0")
    captioner = Captioner.load(model)
    with pytest.raises(CvlnmError, match="paths or Pillow images"):
        captioner.caption(photos[0].read_bytes())
    with Image.open(photos[0]) as closed:
        pass
    with pytest.raises(CvlnmError, match="damaged or closed"):
        captioner.caption(closed)
    write_json(model / "decoding.json", {"baem": 3})
    assert "decoding.json, baem" in refusal("caption", model, photos[0])
    write_json(model / "decoding.json", {"beam": 3})
    write_json(model / "vocabulary.json", ["one"])
    assert "does not fit" in refusal("caption", model, photos[0])


def test_another_extractor_of_the_same_width_is_refused(first_run, model, photos):
    (earlier,) = first_run.folder.glob("results/store/object_branch/*/detector/weights.safetensors")
    shutil.copy(earlier, model / "extractor")
    assert "another extractor" in refusal("caption", model, photos[0])


def test_what_cannot_caption_says_why(first_run, model, photos):
    assert "results/cvlnm/model" in refusal("caption", first_run.folder / "results/cvlnm", *photos)
    imported = {"extractor": {"kind": "imported"}}
    write_json(model / "model.json", read_json(model / "model.json") | imported)
    assert "imported features" in refusal("caption", model, *photos)


def test_help_imports_no_heavy_library():
    code = "import sys, cvlnm.cli; print(*{'numpy', 'pydantic', 'PIL', 'torch'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
