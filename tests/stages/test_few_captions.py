"""A pretrained captioner in the workflow, and docs/few-captions.md with a toy in its place."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import torch

from cvlnm import Captioner, CvlnmError
from cvlnm.data import xmp
from cvlnm.files.text import read_json, write_json
from cvlnm.files.weights import load_tensors
from tests.helpers.captioners import save_captioner
from tests.helpers.grid_models import save_photos
from tests.helpers.planning import request_for
from tests.helpers.published import cvlnm
from tests.helpers.workflow import run_workflow

PAGE = (Path(__file__).parents[2] / "docs/few-captions.md").read_text()
NAME = "HuggingFaceTB/SmolVLM-256M-Instruct"
TOY = {"model": {"language_model": {"name": "./toy"}}, "features": {"shards": 1}}
TOY["runtime"] = {"precision": "fp32", "device": "cpu"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])


def follow(command):
    words = shlex.split(command.replace(NAME, "toy").replace(" --revision main", ""))
    if words[0] == "cvlnm":
        return cvlnm(*words[1:])
    own = {"xe": {"learning_rate": 0.01, "min_epoch_photos": 400}}  # Random weights need more.
    return run_workflow([words[-1]], TOY | own, [x for x in words if x.startswith("results")])


def correct(captions):
    table = pd.read_csv("captions.csv", sep=None, engine="python", encoding="utf-8-sig")
    table["caption"] = table["image"].map(lambda name: captions.get(int(Path(name).stem)))
    table.to_csv("captions.csv", index=False, sep=";")


def test_the_tutorial_leads_from_a_folder_through_corrections_to_alt_text():
    draft, init, train, write = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)).splitlines()
    save_captioner(Path("toy"))
    photos, result = save_photos(Path("photos"), 6), Path("results/smolvlm/all_captions.csv")
    follow(draft)
    correct(captions := {0: "A red ball.", 1: "Two dogs, asleep!"})
    follow(init)
    follow(train)
    table = pd.read_csv(result)
    assert table["confidence"][:4].is_monotonic_increasing and len(table) == 6
    assert table["caption"][4:].tolist() == list(captions.values())

    result.write_text(result.read_text() + "A correction in the wrong place")
    with pytest.raises(CvlnmError, match=r"You have changed .*all_captions\.csv"):
        follow(train)
    result.unlink()
    shards = {file.stat().st_ino for file in Path().rglob("*.h5")}
    correct(captions := captions | {2: "A cat on Mars."})
    follow(train)
    assert {file.stat().st_ino for file in Path().rglob("*.h5")} == shards, "none is extracted"
    again = Captioner.load("results/smolvlm/model").caption(photos[:3])
    assert [each.caption for each in again] == list(captions.values())

    follow(write)
    written = {
        x.name: xmp.text_in(x.with_suffix(".xmp").read_bytes(), xmp.ALT_TEXT) for x in photos
    }
    assert written == dict(pd.read_csv(result)[["image", "caption"]].to_numpy())


def test_it_is_scored_untuned_and_goes_through_both_passes_scst_and_the_report():
    save_captioner(Path("toy"), "llava")
    photos = save_photos(Path("photos"), 8)
    rows = [{"image": x.name, "caption": f"A card, number {n}."} for n, x in enumerate(photos)]
    write_json(Path("captions.json"), rows)
    both = {"base": "smolvlm", "model": {"deliberate": True, "deliberator": {"width": 8}}}
    both |= {"xe": {"min_epoch_photos": 1}, "scst": {"epochs": 1, "captions_per_image": 2}}
    config = {"base": "own.yaml", "data": {"captions": "captions.json", "images": "photos"}}
    config |= {"smoke_test": True, "scoring": {"tokenizer": "simple", "meteor": False}}
    config |= {"text": {"language": "de"}, "corpus": {"max_words": 24}}  # It needs no tagger.
    write_json(
        Path("mine.yaml"), config | {"experiments": {"both": both | {"decoding": {"consensus": 2}}}}
    )
    reports = [f"results/{name}/report.html" for name in ("smolvlm-untuned", "both")]
    run_workflow(["mine.yaml"], TOY, reports)

    scored = read_json(Path("results/smolvlm-untuned/captions.json"))[0]
    published = Captioner.load("results/smolvlm-untuned/model")
    assert published.caption(f"photos/{scored['image_id']}").caption == scored["caption"]
    assert "may have seen any public test set" in Path("results/both/model/README.md").read_text()
    assert "draft_scores" in read_json(Path("results/both/metrics.json"))
    assert len(Captioner.load("results/both/model").samples(photos[0], count=2, explain=True)) == 2

    (checkpoint,) = Path("results/store/checkpoints").glob("xe-*/checkpoint.pt")
    saved, whole = (
        torch.load(checkpoint)["model"],
        load_tensors(Path("results/both/model/weights.safetensors")),
    )
    assert "drafter.output.weight" in whole.keys() - saved.keys()
    weights = next(
        x
        for x in Path("results/store/xe").glob("*/model/weights.safetensors")
        if load_tensors(x).keys() == whole.keys()
    )
    before = weights.read_bytes()
    weights.parent.rename("lost")
    run_workflow(["mine.yaml"], TOY | {"experiment": "both"}, ["xe"])
    assert weights.read_bytes() == before, "the checkpoint and the pretrained weights restore it"


@pytest.mark.parametrize(
    ("target", "overrides", "message"),
    [
        ("smolvlm/metrics.json", {}, "splits.test is 0, so there are no photos to score"),
        ("smolvlm/all_captions.csv", {}, "leaves no caption blank"),
        ("cvlnm/model", {"xe": {"epochs": 0}}, "only a pretrained captioner does without XE"),
        ("smolvlm-untuned/model", {"model": {"deliberate": True}}, "Give xe.deliberator_epochs"),
        ("smolvlm/model", {"model": {"feature_deviation": 1}}, "reads its own tower's vectors"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(target, overrides, message):
    save_photos(Path("photos"), 2)
    Path("captions.csv").write_text("image,caption\n00.png,A ball.\n01.png,A dog.\n01.png,\n")
    with pytest.raises(CvlnmError, match=message):
        request_for([Path("mine.yaml")], overrides, [f"results/{target}"])
