"""CLIPScore and BERTScore, on small random models."""

import shutil
from pathlib import Path

import bert_score
import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from cvlnm.evaluation import encoders as library
from cvlnm.evaluation.metrics.clip_score import from_cosines
from cvlnm.files.text import read_json, write_json
from cvlnm.reporting.columns import COLUMNS

CAPTIONS = {"red.png": "A red card.", "green.png": "a dog runs " * 9, "blue.png": "A red card."}
REFERENCES = {
    "red.png": ["a red card", "A dog."],
    "green.png": ["green"],
    "blue.png": ["a blue card", "a cat sleeps", "a red card"],
}
ENTRIES = [{"image_id": image, "caption": text} for image, text in CAPTIONS.items()]


@pytest.fixture
def score(run_score, encoders):
    shutil.copytree(encoders, ".", dirs_exist_ok=True)
    Path("photos").mkdir()
    for name in CAPTIONS:
        Image.new("RGB", (12, 9), Path(name).stem).save(f"photos/{name}")

    def run(metric, *options, entries=ENTRIES, **more):
        options = f"--metric={metric}", "--precision=fp32", *options
        return run_score(entries, REFERENCES, *options, **more)

    return run


def cosines(name, image):
    """By the model's own forward pass, for one photo."""
    texts = [f"A photo depicts {text}" for text in (CAPTIONS[image], *REFERENCES[image])]
    tokenize = AutoTokenizer.from_pretrained(name)
    words = tokenize(texts, padding="max_length", truncation=True, return_tensors="pt")
    prepare = AutoImageProcessor.from_pretrained(name)
    with torch.no_grad():
        pixels = prepare(Image.open(f"photos/{image}"), return_tensors="pt")
        out = AutoModel.from_pretrained(name)(**words, **pixels)
    caption, references = out.text_embeds[0], out.text_embeds[1:]
    return float(caption @ out.image_embeds[0]), float((references @ caption).max())


@pytest.mark.parametrize("name", ["clip", "siglip"])
def test_another_encoder_scores_under_its_own_name(score, name):
    scores = score(f"CLIPScore@{name}", "--images=photos")["scores"]
    of_photo, of_references = np.array([cosines(name, image) for image in CAPTIONS]).T
    alone, joint = from_cosines(of_photo, of_references, is_clip=name == "clip")
    assert joint.any() and "CLIPScore" not in scores
    assert scores[f"CLIPScore@{name}"] == pytest.approx(alone.mean(), abs=1e-5)
    assert scores[f"RefCLIPScore@{name}"] == pytest.approx(joint.mean(), abs=1e-5)
    assert COLUMNS[f"RefCLIPScore@{name}"] == f"RefCLIPScore ({name})"


def test_only_clips_cosines_are_cut_at_zero():
    cosines = np.array([0.3, -0.1, -0.2]), np.array([0.5, 0.5, -0.1])
    assert np.allclose(from_cosines(*cosines, is_clip=True), [[0.75, 0, 0], [0.6, 0, 0]])
    others = [[0.75, -0.25, -0.5], [0.625, 0.125, -0.3]]
    assert np.allclose(from_cosines(*cosines, is_clip=False), others)


def test_the_papers_model_keeps_the_plain_name(score):
    shutil.copytree("clip", "openai/clip-vit-base-patch32")
    assert {"CLIPScore", "RefCLIPScore"} < score("CLIPScore", "--images=photos")["scores"].keys()


def test_each_photo_and_text_is_embedded_once(score, monkeypatch):
    rows, run = [], library._run

    def counting(network, inputs, hardware):
        rows.append(len(next(iter(inputs.values()))))
        return run(network, inputs, hardware)

    monkeypatch.setattr(library, "_run", counting)
    entries = [x | {"image": f"photos/{x['image_id']}", "draft": "green"} for x in ENTRIES]
    entries = [{key: x[key] for key in ("image", "caption", "draft")} for x in entries]
    assert "CLIPScore@clip" in score("CLIPScore@clip", entries=entries)["draft_scores"]
    assert rows == [1, 3, 7]  # A trial as it loads, the photos, and the distinct texts.


def test_embeddings_forget_the_longest_unused(monkeypatch):
    monkeypatch.setattr(library, "KEPT_BYTES", 8)
    seen = []
    embed = library.Embeddings(lambda texts: [seen.append(x) or torch.ones(1) for x in texts])
    for texts in ("aab", "a", "c", "ab"):
        assert len(embed(texts)) == len(texts)
    assert seen == ["a", "b", "c", "b"]


def test_bert_score_equals_its_authors_package(score):
    texts = list(CAPTIONS.values()), list(REFERENCES.values())
    _, _, theirs = bert_score.score(*texts, model_type="bert", num_layers=2)
    ours = score("BERTScore@bert:2")["scores"]["BERTScore@bert:2"]
    assert ours == pytest.approx(float(theirs.mean()), abs=1e-6) and ours < 0.95
    empty = [ENTRIES[0] | {"caption": " "}]
    assert score("BERTScore@bert:2", entries=empty)["scores"]["BERTScore@bert:2"] == 0


@pytest.mark.parametrize(("metric", "spare"), [("CLIPScore@clip", 11), ("BERTScore@bert:2", 14)])
def test_texts_past_the_networks_limit_are_counted(score, run_score, caplog, metric, spare):
    def scored(words, reference="a card"):
        entries = [{"image_id": "red.png", "caption": "red " * words}]
        options = f"--metric={metric}", "--images=photos", "--precision=fp32"
        return run_score(entries, {"red.png": [reference]}, *options)

    fits, cut = scored(spare), scored(spare + 1)
    assert "truncated" not in fits
    assert cut["truncated"][metric] == {"limit": 16, "captions": 1, "references": 0}
    assert cut["scores"][metric] == fits["scores"][metric]
    assert "so it cut 1 captions and 0 references" in caplog.text
    [counts] = scored(1, "card " * 20)["truncated"].values()
    assert counts == {"limit": 16, "captions": 0, "references": 1}


def test_without_photos_it_says_which_flag_gives_them(score):
    assert "(--images)" in score("CLIPScore")["skipped"]["CLIPScore"]


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("CLIPScore@bert", "bert cannot be used: it is no dual encoder"),
        ("CLIPScore@./absent", "./absent cannot be used"),
        ("CLIPScore@clip", "red.png is damaged"),
        ("BERTScore@bert", "which layer of bert"),
        ("BERTScore@bert:4", "only 3 layers"),
        ("BERTScore@deeper:4", "lacks the weights"),
        ("CIDEr@clip", "only CLIPScore and BERTScore take a model"),
        ("clipscore", "Did you mean CLIPScore?"),
    ],
)
def test_a_metric_that_was_asked_for_fails_aloud(score, metric, message):
    Path("photos/red.png").write_bytes(b"cut")
    config = shutil.copytree("bert", Path("deeper")) / "config.json"
    write_json(config, read_json(config) | {"num_hidden_layers": 4})
    assert message in score(metric, "--images=photos", fails=True)
