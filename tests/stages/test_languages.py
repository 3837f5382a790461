"""Other languages and subwords, from a caption file to a report. The jobs run in this process."""

import html
import json
import re
import string
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from cvlnm.data.text import split_words
from cvlnm.data.vocabulary import END, Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.language.modules import ALL_MODULES
from cvlnm.reporting.report import render_report
from tests.helpers.planning import request_for
from tests.helpers.published import cvlnm
from tests.helpers.toys import SIZES
from tests.helpers.workflow import check_stages, make

CHINESE = ("一只棕色的狗在草地上奔跑。", "一个男人在街上骑自行车。")
GERMAN = ("Ein Hund läuft über die Wiese.", "Eine Katze liegt auf dem Sofa.")
ENGLISH = {
    "A man's T-shirt is red.": "DT NN POS NN NN VBZ JJ",
    '"Two dogs run," he says!': "CD NNS VBP PRP VBZ",
}
REPORT = "results/cvlnm/report.html"
ZH = {"text": {"language": "zh"}}
PIECES = {"corpus": {"subwords": 270, "max_words": 24}, "tags": {"tagger": "conllu"}}


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("features").mkdir()
    for n in range(12):
        np.savez(f"features/{n}.npz", feat=np.eye(8, dtype=np.float32)[[n % 2, 7]])
    rows = (
        f"{n}\t{word}\t_\t_\t{tag}" + "\t_" * 5 + "\n"
        for text, tags in ENGLISH.items()
        for n, (word, tag) in enumerate(zip(re.findall(r"\w+", text), tags.split(), strict=True), 1)
    )
    Path("tags.conllu").write_text("".join(rows))
    Path("conceptnet.csv").write_text(
        '/a/x\t/r/IsA\t/c/en/t-shirt\t/c/en/garment\t{"weight": 1.0}\n'
    )
    data = {"captions": "captions.json", "features": "features"}
    preset = {
        "base": "own.yaml",
        "data": data | {"conllu": "tags.conllu", "conceptnet": "conceptnet.csv"},
        "runtime": {"precision": "fp32"},
        "features": {"shards": 1},
        "model": {
            "deliberate": False,
            "cvlnm": SIZES["cvlnm"] | {"hidden_width": 32, "dropout": 0, "memory": True},
        },
        "xe": {"epochs": 1, "batch_images": 2, "learning_rate": 0.04, "warm_up": 0},
        "scst": {"epochs": 0},
        "scoring": {"tokenizer": "simple", "meteor": False},
    }
    write_json(Path("mine.yaml"), preset)


def caption_with(texts):
    splits = ["train"] * 8 + ["val"] * 2 + ["test"] * 2
    images = [
        {"filename": f"{n}.jpg", "cocoid": n, "split": x, "sentences": [{"raw": [*texts][n % 2]}]}
        for n, x in enumerate(splits)
    ]
    write_json(Path("captions.json"), {"images": images})


def request(target="scores", **overrides):
    return request_for([Path("mine.yaml")], overrides, [target])


def shown(gallery):
    """The report's captions, as a browser has them."""
    labels = {"experiment": "cvlnm", "dataset": "custom", "synthetic": False}
    metrics = read_json(gallery.upstream["scores"].folder / "scores.json") | labels
    page = render_report(metrics, {}, read_json(gallery.folder / "gallery.json"))
    found = re.findall(r'<dd class="(?:draft|final)">(.*?)</dd>', page, re.DOTALL)
    return {html.unescape(re.sub("<[^>]*>", "", caption)) for caption in found}


def test_chinese_is_trained_written_and_scored_without_what_is_english_only():
    caption_with(CHINESE)
    (warning,) = check_stages(request(**ZH))
    assert "does without its memory of triplets and its tags and syntax loss" in warning
    gallery = make("gallery", REPORT, **ZH, xe={"epochs": 8, "decay": 1})
    assert not {"tags", "triplets"} & {step.name for step in gallery.ancestry}
    captions = [
        x["caption"] for x in read_json(gallery.upstream["captions"].folder / "captions.json")
    ]
    assert set(captions) == shown(gallery) == {text.removesuffix("。") for text in CHINESE}
    scores = read_json(gallery.upstream["scores"].folder / "scores.json")
    assert (scores["tokenizer"], scores["language"]) == ("unicode", "zh")
    assert scores["scores"]["CIDEr"] == pytest.approx(10)
    for name in ("METEOR", "SPICE", "CHAIRs", "noun_recall", "bad_endings"):
        assert "English only" in scores["skipped"][name]
    record = gallery.upstream["model"].folder.joinpath("training.json").read_text()
    assert not re.search("module_accuracy|syntax", record)


@pytest.mark.parametrize("texts", [CHINESE, GERMAN])
def test_captions_in_another_language_are_refused_until_it_is_given(texts):
    caption_with(texts)
    with pytest.raises(CvlnmError, match=r"does not look English.*text: \{language: de\}"):
        make("photos", "corpus")
    assert make("photos", "corpus", text={"language": "en"}).is_finished


def test_words_that_run_together_need_a_segmenter_unless_one_has_spaced_them_out():
    simple = {"language": "zh", "words": "simple"}
    caption_with(CHINESE)
    with pytest.raises(CvlnmError, match=r"no spaces.*text\.words"):
        make("photos", "corpus", text=simple)
    caption_with(["一只棕色的 狗 在 草地上", "一个 男人 骑车"])
    vocabulary = Vocabulary.load(make("corpus", text=simple).folder / "vocabulary.json")
    assert vocabulary.decode(vocabulary.encode(["草地上", "狗"])) == "草地上 狗"


def learnt(corpus):
    vocabulary = Vocabulary.load(corpus.folder / "vocabulary.json")
    rows = load_file(corpus.folder / "words.safetensors")["words"][:2]
    return [vocabulary.decode(row.tolist()) if END in row else "cut" for row in rows]


def test_own_captions_are_learnt_whole_and_as_written():
    long = " ".join(["a dog runs and"] * 10) + " stops"
    caption_with([long, "A man\u2019s T-shirt doesn't fit his 3-year-old's foot\u00adball."])
    assert learnt(make("corpus")) == [long, "a man's t-shirt doesn't fit his 3-year-old's football"]
    assert learnt(make("corpus", corpus={"max_words": 20}))[0] == "cut"
    single = {"model": {"drafter": "att2in"}, "text": {"language": "de"}}
    first = make("xe", **single).folder / "model"
    assert read_json(first / "model.json")["max_words"] == 41
    caption_with([f"{long} at last", "a cat"])
    tuned = make("xe", **single, start_from=str(first)).folder / "model"
    assert read_json(tuned / "model.json")["max_words"] == 43


def test_a_caption_beyond_the_limit_is_refused():
    caption_with(["a dog " * 300, "a cat"])
    with pytest.raises(CvlnmError, match=r"of \d\.jpg has 600 words.*corpus\.max_words"):
        make("corpus")


def test_a_tokenizer_that_cannot_spell_the_captions_is_refused():
    from transformers import BertTokenizer

    letters = string.ascii_lowercase
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    BertTokenizer(vocab={x: n for n, x in enumerate(pieces)}).save_pretrained("pieces")
    caption_with(["A dog", "a cat"])
    assert learnt(make("corpus", corpus={"subwords": "./pieces"})) == ["a dog", "a cat"]
    for text, back in {"2 cats": "cats", "a café": "a cafe", "a T-shirt": "a t shirt"}.items():
        caption_with(["A dog", text])
        with pytest.raises(CvlnmError, match=f"cannot spell a caption of 1.jpg.*as '{back}'"):
            make("corpus", corpus={"subwords": "./pieces"})


def test_english_has_the_same_keys_however_it_is_named():
    caption_with(ENGLISH)
    keys = {request(text=x).plans["cvlnm"]["scores"].key for x in ({}, {"language": "en-GB"})}
    assert len(keys) == 1


def test_each_piece_has_its_words_module_and_triplets_go_by_words():
    caption_with(ENGLISH)
    modules = make("modules", "tags", **PIECES)
    corpus = modules.upstream["corpus"]
    vocabulary = Vocabulary.load(corpus.folder / "vocabulary.json")
    ids, labels = (
        load_file(corpus.folder / "words.safetensors")["words"][0],
        load_file(modules.folder / "modules.safetensors"),
    )
    spelt = {
        ALL_MODULES[module]: vocabulary.decode(ids[labels["modules"][0] == module].tolist())
        for module in range(3)
    }
    assert spelt == {"object": "man'sT-shirt", "attribute": "red", "relation": "is"}
    assert "t-shirt" not in vocabulary.words
    (triplet,) = read_json(make("triplets", **PIECES).folder / "triplets.json")
    assert triplet[:3] == ["t-shirt", "is a", "garment"]


@pytest.mark.slow
def test_subwords_keep_case_and_punctuation_through_both_passes_scst_and_fine_tuning():
    caption_with(ENGLISH)
    recipe = PIECES | {
        "model": {
            "deliberate": True,
            "cvlnm": {"embedding_width": 32, "module_width": 32},
            "deliberator": {"width": 32, "heads": 2, "dropout": 0},
        },
        "xe": {"epochs": 25, "decay": 1, "learning_rate": 0.015, "trade_off": 1},
        "scst": {"epochs": 1, "reward": {"CIDEr": 1, "ROUGE_L": 1}},
    }
    greedy, _ = read_json(
        make("captions", "scores", **recipe, decoding={"beam": 1}).folder / "captions.json"
    )
    assert greedy["caption"].startswith("A man's T-shirt is red")

    gallery = make("gallery", REPORT, **recipe, decoding={"consensus": 4})
    entries = read_json(gallery.upstream["captions"].folder / "captions.json")
    assert shown(gallery) == {entry[key] for entry in entries for key in ("draft", "caption")}
    layout, _ = read_json(gallery.upstream["captions"].folder / "layouts.json")
    assert layout["words"] == split_words(entries[0]["draft"], "unicode")
    assert len(layout["weights"]) == len(layout["words"]) < len(layout["ids"][0])
    model = gallery.upstream["model"]
    assert read_json(model.folder / "training.json")["validation"][0]["CIDEr"] == pytest.approx(10)

    caption_with(CHINESE)
    tuned = make("xe", **ZH, start_from=str(model.folder / "model"))
    old, new = (Vocabulary.load(x.folder / "model" / "vocabulary.json") for x in (model, tuned))
    assert new.words == old.words
    with pytest.raises(CvlnmError, match=r"trained with corpus\.subwords: 270"):
        request(**ZH, start_from=str(model.folder / "model"), corpus={"subwords": None})


@pytest.mark.parametrize(
    ("target", "overrides", "message"),
    [
        ("tags", ZH, "taggers are for English only"),
        ("triplets", ZH, "Triplets are for English only"),
        ("scst", ZH | {"scst": {"epochs": 1, "reward": "METEOR"}}, "METEOR cannot be used"),
        ("scst", ZH | {"scst": {"epochs": 1, "reward": "BERTScore"}}, "as in BERTScore@MODEL"),
        ("xe", ZH | {"experiments": {"cvlnm": {"xe": {"syntax_weight": 2}}}}, "changes nothing"),
        ("xe", {"text": {"language": "Chinese"}}, "no language's code"),
        ("xe", {"corpus": {"subwords": True}}, "more than 256 pieces"),
        ("xe", {"corpus": {"subwords": "./absent"}}, "corpus.subwords: there is no folder"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(target, overrides, message):
    caption_with(CHINESE)
    with pytest.raises(CvlnmError, match=message):
        request(target, **overrides)


@pytest.mark.parametrize(
    ("options", "precision"),
    [((), 14 / 15), (("--tokenizer=simple",), 14 / 15), (("--tokenizer=characters",), 22 / 23)],
)
def test_the_command_segments_chinese_by_itself(options, precision):
    captions = "一只棕色的猫在草地上奔跑", CHINESE[1]
    write_json(Path("ours.json"), [{"image_id": n, "caption": x} for n, x in enumerate(captions)])
    references = [{"image_id": n, "caption": x} for n, x in enumerate(CHINESE)]
    write_json(Path("references.json"), {"annotations": references})
    output = cvlnm("score", "ours.json", "--references", "references.json", "--json", *options)
    result = json.loads(output)
    assert result["scores"]["Bleu_1"] == pytest.approx(precision)
    assert "English only" in result["skipped"]["METEOR"]
