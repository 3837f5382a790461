"""`cvlnm export`, and the documented example. An export takes seconds, so each covers much."""

import json
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import ExifTags, Image

from cvlnm.data.vocabulary import END, Vocabulary
from cvlnm.files.text import write_json
from cvlnm.language.ngrams import NgramIdf
from tests.helpers.grid_models import STORED, save_grid_model, save_photos
from tests.helpers.published import cvlnm, refusal
from tests.helpers.toys import toy_model

EXAMPLE = Path(__file__).parents[1] / "docs/examples/caption_with_onnx.py"


def compare(model, file, photos, monkeypatch):
    """The command's captions, which must be the example's."""
    expected = json.loads(cvlnm("caption", model, *photos, "--json"))
    monkeypatch.setattr(sys, "argv", ["example", str(file)])
    caption = runpy.run_path(EXAMPLE)["caption"]
    assert list(map(caption, photos)) == [entry["caption"] for entry in expected]
    return expected


def test_two_passes_of_beam_search_give_the_commands_captions(tmp_path, monkeypatch, capfd):
    decoding = {"beam": 3, "length_penalty": 0.7, "without_module": "attribute"}
    toy = toy_model(seed=3, sharpen=3, feature_deviation=1.5)
    toy.standardiser.mean[:, 1], toy.standardiser.deviation[1] = 0.2, 0.8
    model = save_grid_model(tmp_path / "model", [toy], **decoding)
    photos = save_photos(tmp_path / "photos", 40)
    turned, clear = Image.open(photos[0]).copy(), Image.open(photos[1]).convert("RGBA")
    (tags := Image.Exif())[ExifTags.Base.Orientation] = 6
    turned.save(photos[0], "JPEG", exif=tags)
    clear.putalpha(60)
    clear.save(photos[1])
    cvlnm("export", model, file := tmp_path / "new folder/model.onnx")

    expected = compare(model, file, photos, monkeypatch)
    assert len({entry["caption"] for entry in expected}) > 3
    assert len({len(entry["caption"].split()) for entry in expected}) > 1
    onnx.checker.check_model(file, full_check=True)
    assert str(EXAMPLE.parents[2]).encode() not in file.read_bytes()

    session = onnxruntime.InferenceSession(file)
    assert "onnxruntime" not in capfd.readouterr().err, "it loads without a warning"
    about = json.loads(session.get_modelmeta().custom_metadata_map["cvlnm"])
    resampling = Image.Resampling[about["resampling"].upper()]
    for photo, entry in zip(photos[2:], expected[2:], strict=True):
        pixels = np.asarray(Image.open(photo).resize([about["size"]] * 2, resampling))
        draft, features = session.run(["draft", "features"], {"pixels": pixels})
        assert " ".join(about["vocabulary"][x] for x in draft if x > END) == entry["draft"]
        assert (features == features.astype(np.float16)).all()


def test_an_ensemble_of_the_other_drafters_can_leave_consensus_for_greedy(tmp_path, monkeypatch):
    members = [toy_model(False, name, sharpen=3) for name in ("att2in", "updown", "aoanet")]
    for member in members:
        member.vocabulary = Vocabulary(["a", "狗", "runs", "红色", "ball", "在"], "unicode")
        member.xe_model = toy_model(False, member.settings.drafter, seed=1)
        member.idf = NgramIdf.among(torch.tensor([[4, 5], [4, 6]]), [1, 1])
    model = save_grid_model(tmp_path / "model", members, "format-1/timm", consensus=8)
    file = tmp_path / "model.onnx"
    assert "by consensus, which cannot be exported. Add --beam 5" in refusal("export", model, file)
    onnx.save(onnx.ModelProto(producer_name="cvlnm"), file)  # An earlier export is replaced.
    cvlnm("export", model, file, "--beam", 1)
    write_json(model / "decoding.json", {"beam": 1})
    expected = compare(model, file, save_photos(tmp_path / "photos", 40), monkeypatch)
    assert len({entry["caption"] for entry in expected}) > 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", b"mine"),
        ("notes.onnx", b"mine"),
        ("other.onnx", onnx.ModelProto(producer_name="other").SerializeToString()),
    ],
)
def test_a_file_of_another_kind_is_kept(tmp_path, name, content):
    (file := tmp_path / name).write_bytes(content)
    assert name in refusal("export", STORED / "format-1/timm", file)
    assert file.read_bytes() == content


def test_a_detectors_model_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("cvlnm.opening._extractor_of", lambda *_: object())
    assert "grid.backbone" in refusal("export", STORED / "format-1/timm", tmp_path / "model.onnx")


def test_a_model_of_subwords_is_refused(tmp_path):
    vocabulary = Vocabulary.load(STORED / "format-2/subwords.json")
    (model := toy_model(words=vocabulary.words)).vocabulary = vocabulary
    folder = save_grid_model(tmp_path / "model", [model])
    assert "writes subwords" in refusal("export", folder, tmp_path / "model.onnx")


def test_a_deliberator_that_recalls_is_refused(tmp_path):
    folder = save_grid_model(tmp_path / "model", [toy_model(deliberator={"recalls": True})])
    assert "reads a memory of captions" in refusal("export", folder, tmp_path / "model.onnx")


def test_a_transformer_is_refused_also_in_an_ensemble(tmp_path):
    members = [toy_model(False, name) for name in ("att2in", "transformer")]
    model = save_grid_model(tmp_path / "model", members, "format-1/timm")
    assert "cache cannot be exported" in refusal("export", model, tmp_path / "model.onnx")


def test_what_cannot_be_traced_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    model = shutil.copytree(STORED / "format-1/timm", tmp_path / "model")
    monkeypatch.setattr(
        "cvlnm.vision.grid.as_regions", lambda x, _: x[:, 1:] * float(x.numpy().any())
    )
    assert "cannot be exported (" in refusal("export", model, tmp_path / "model.onnx")
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize(("command", "more"), [("export", ["model.onnx"]), ("serve", [])])
def test_without_its_libraries_a_command_says_how_to_get_them(monkeypatch, command, more):
    monkeypatch.setattr("cvlnm.runtime.requirements.find_spec", lambda _: None)
    assert f"pip install '.[{command}]'` in your checkout" in refusal(command, "model", *more)
