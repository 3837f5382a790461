"""Experiments that score a file of captions or a trained model. The jobs run in this process."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from cvlnm import Captioner
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.plan.stages import STAGES
from tests.helpers.planning import request_for
from tests.helpers.published import cvlnm
from tests.helpers.workflow import check_stages, make, run_workflow

MODEL = Path(__file__).parents[1] / "stored/format-1/timm"
SPLITS = {f"{n}.png": ("train", "val", "test", "test")[n % 4] for n in range(12)}
TESTED = [name for name, split in SPLITS.items() if split == "test"]


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for n, name in enumerate(SPLITS):
        Image.radial_gradient("L").point(lambda x, n=n: x * n % 256).save(f"photos/{name}")
    rows = (f"{name},a red ball {n} runs,{SPLITS[name]}\n" for n, name in enumerate(SPLITS))
    Path("captions.csv").write_text("image,caption,split\n" + "".join(rows))
    Path("theirs.csv").write_text("".join(f"{x},A <b>ball</b> {x[:-4]}.\n" for x in TESTED))
    shutil.copytree(MODEL, "model")
    preset = {
        "base": "own.yaml",
        "data": {"captions": "captions.csv", "images": "photos"},
        "scoring": {"tokenizer": "simple", "meteor": False},
        "experiments": {
            "theirs": {"captions": "theirs.csv"},
            "ours": {"trained_model": "model", "compare_with": ["theirs", "ours"]},
        },
    }
    write_json(Path("mine.yaml"), preset)


def request(*targets, **overrides):
    return request_for([Path("mine.yaml")], overrides, [f"results/{x}" for x in targets])


def publish(*targets, **overrides):
    run_workflow([Path("mine.yaml")], overrides, [f"results/{x}" for x in targets])
    return [Path("results", x).read_text() for x in targets]


def captions_of(name, **overrides):
    entries = read_json(
        make("captions", "scores", experiment=name, **overrides).folder / "captions.json"
    )
    return {entry["image_id"]: entry["caption"] for entry in entries}


def test_a_model_and_a_file_share_a_table_a_report_and_a_comparison():
    rows = {"Ours": {"run": "ours", "against": "theirs"}, "Theirs": "theirs"}
    table = {"rows": rows, "columns": ["ROUGE_L", "CIDEr"], "intervals": True}
    targets = "tables/both.csv", "tables/both.md", "ours/report.html", "theirs/report.html"
    cells, markdown, page, their_page = publish(*targets, tables={"both": table})
    ours, theirs = csv.DictReader(cells.splitlines())
    assert (ours["images"], float(theirs["CIDEr"]) > 0) == (str(len(TESTED)), True)
    low, change, high = (float(ours[f"CIDEr_change{x}"]) for x in ("_low", "", "_high"))
    assert low - 1e-6 <= change <= high + 1e-6
    assert change == pytest.approx(float(ours["CIDEr"]) - float(theirs["CIDEr"]))
    assert "The captions of Theirs were read from theirs.csv" in markdown

    cider = json.loads(cvlnm("compare", "theirs.csv", "results/ours", "--json"))["scores"]["CIDEr"]
    assert [100 * end for end in cider["interval"]] == pytest.approx([low, high])

    escaped = "A &lt;b&gt;ball&lt;/b&gt; 2.</dd>"
    assert (escaped in page, page.count('class="other"')) == (True, len(TESTED))
    assert f"{change:+.1f} ({low:+.1f} to {high:+.1f})" in page
    assert (escaped in their_page, "data-attention='" in their_page) == (True, False)


def test_published_scores_name_no_private_folder(tmp_path):
    (metrics,) = publish("theirs/metrics.json", data={"corenlp": str(tmp_path / "my secret/nlp")})
    assert json.loads(metrics)["skipped"]["SPICE"].startswith("./stanford-corenlp")
    files = filter(Path.is_file, Path("results/theirs").rglob("*"))
    assert not any("secret" in file.read_text() for file in files)


def test_a_trained_model_gives_its_own_captions_and_trains_nothing():
    plan = request("ours/metrics.json", seeds=[1, 2]).plans["ours"]
    assert not any(STAGES[step.name].length for step in plan["scores"].ancestry)
    assert plan.settings.decoding.beam == read_json(MODEL / "decoding.json")["beam"]
    expected = Captioner.load(MODEL).caption([f"photos/{name}" for name in TESTED])
    assert captions_of("ours") == {x: own.caption for x, own in zip(TESTED, expected, strict=True)}


def test_the_code_in_a_model_folder_is_never_run():
    description = read_json(path := Path("model/model.json"))
    description["settings"]["drafter"] = "mine:Drafter"
    shutil.copytree("model", "model/member-0", ignore=shutil.ignore_patterns("extractor"))
    shutil.copytree("model/member-0", "model/member-1")
    write_json(Path("model/member-1/model.json"), description)
    write_json(path, description)
    with pytest.raises(CvlnmError, match=r"trained with model\.drafter: 'mine:Drafter'"):
        request("ours/metrics.json")
    write_json(Path("model/ensemble.json"), {"format": 1, "members": 2})
    with pytest.raises(CvlnmError, match="needs the class mine:Drafter"):
        captions_of("ours")


def test_an_ensemble_is_scored_as_it_is():
    alone = captions_of("ours")
    for member in ("model/member-0", "model/member-1"):
        shutil.copytree(MODEL, member, ignore=shutil.ignore_patterns("extractor"))
    Path("model/model.json").unlink()
    write_json(Path("model/ensemble.json"), {"format": 1, "members": 2})
    assert captions_of("ours") == alone


def test_a_file_needs_no_features_and_counts_by_its_content():
    def scores(**overrides):
        return request("theirs/metrics.json", **overrides).plans["theirs"]["scores"]

    before = scores()
    assert {step.name for step in before.ancestry} == {"photos", "tags", "captions", "scores"}
    assert scores(decoding={"beam": 9}, seeds=[1, 2]).key == before.key
    Path("theirs.csv").write_text("2.png,another\n")
    assert scores().key != before.key
    with pytest.raises(CvlnmError, match=r"5 of the 6 photos of the test split: 10\.png, 11\.png"):
        captions_of("theirs")


def test_a_file_skips_the_photos_that_a_model_skips():
    Path("photos/2.png").write_text("damaged")
    ours, theirs = (captions_of(x, features={"skip_damaged": True}) for x in ("ours", "theirs"))
    assert list(ours) == list(theirs) == TESTED[1:]


def test_the_last_named_source_of_captions_holds():
    experiments = {"other": {"base": "ours", "captions": "theirs.csv"}}
    settings = request("other/metrics.json", experiments=experiments).plans["other"].settings
    assert (settings.captions, settings.trained_model) == (Path("theirs.csv"), None)


@pytest.mark.parametrize(
    ("target", "switches", "message"),
    [
        ("metrics.json", {"captions": "absent.csv"}, "captions: there is no file absent.csv"),
        ("metrics.json", {"trained_model": "photos"}, "trained_model: photos has no model.json"),
        ("metrics.json", {"captions": "a", "trained_model": "model"}, "not both"),
        ("metrics.json", {"base": "theirs", "decoding": {"beam": 2}}, "beam changes nothing"),
        ("metrics.json", {"base": "ours", "xe": {"epochs": 2}}, "epochs changes nothing"),
        ("metrics.json", {"base": "ours", "model": {"deliberate": False}}, "was trained with"),
        ("metrics.json", {"members": ["theirs", "cvlnm"]}, "models that are trained here"),
        ("model", {"base": "theirs"}, "trains nothing, so there is no x/model"),
        ("xe/metrics.json", {"base": "ours"}, "trains nothing"),
        ("module_entropy.png", {"base": "theirs"}, "no controller"),
        ("report.html", {"compare_with": ["their"]}, "compare_with: .*Did you mean theirs"),
        ("report.html", {"base": "ours", "dataset": "other"}, "x is on the data set 'other'"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_any_job(target, switches, message):
    with pytest.raises(CvlnmError, match=message):
        request(f"x/{target}", experiments={"x": switches})


def test_a_trained_model_gives_the_n_best_of_the_captioner():
    settings = {"samples": {"method": "beam", "count": 3}, "decoding": {"prefix": "red"}}
    entries = json.loads(*publish("ours/samples.json", runtime={"precision": "fp32"}, **settings))
    assert [entry["image_id"] for entry in entries] == [name for name in TESTED for _ in range(3)]
    best = Captioner.load("model").samples(
        f"photos/{TESTED[0]}", **settings["samples"], prefix="red"
    )
    for entry, own in zip(entries, best, strict=False):
        assert (entry["caption"], entry["draft"]) == (own.caption, own.draft)
        assert entry["log_probability"] == pytest.approx(own.log_probability, abs=0.01)
    with pytest.raises(CvlnmError, match=r"decoding\.prefix: .* lacks zebra"):
        check_stages(request("ours/metrics.json", decoding={"prefix": "a zebra"}))
    with pytest.raises(CvlnmError, match="trains nothing"):
        request("theirs/samples.json")
