"""What the user's captions, code and model to fine-tune do to a plan, before any job starts."""

import shutil
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.settings.vision import FeatureSettings
from tests.helpers.planning import request_for
from tests.helpers.toys import toy_model
from tests.helpers.workflow import check_stages

ROWS = "image,caption\n" + "".join(f"{name}.jpg,a dog\n" for name in "abcd")
TUNED = "results/tuned/metrics.json"


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "abcd":
        write_json(Path(f"photos/{name}.jpg"), name)
    Path("captions.csv").write_text(ROWS)
    data = {"captions": "captions.csv", "images": "photos"}
    write_json(Path("mine.yaml"), {"base": "own.yaml", "data": data})


@pytest.fixture
def trained():
    model, folder = toy_model(), Path("results/cvlnm/model")
    model.extractor = {"kind": "detector", "regions": FeatureSettings(max_regions=12).regions}
    model.save(folder)
    write_json(folder / "extractor/detector.json", {})
    return model


def request(*targets, **overrides):
    return request_for([Path("mine.yaml")], overrides, targets)


def keys(**overrides):
    return {x.name: x.key for x in request(**overrides).plans["cvlnm"]["scores"].ancestry}


def tuning(folder="results/cvlnm/model", target=TUNED, **switches):
    return request(target, experiments={"tuned": {"start_from": folder, **switches}})


def test_grid_features_need_no_boxes_and_ignore_the_detectors_settings():
    assert {"extractor", "features"} < keys().keys()
    assert keys(features={"nms": 0.9}, detector={"depth": 50}) == keys()
    assert keys(grid={"side": 3})["features"] != keys()["features"]
    with pytest.raises(CvlnmError, match=r"a detector needs boxes.*grid\.backbone"):
        request(grid={"backbone": ""})
    with pytest.raises(CvlnmError, match=r"grid\.backbone: there is no folder nowhere"):
        request(grid={"backbone": "./nowhere"})


def test_missing_photos_are_reported_with_their_rows():
    Path("captions.csv").write_text(f"{ROWS}\nx.jpg,a cat\ny.jpg,a cat\n")
    with pytest.raises(
        CvlnmError, match=r"(?s)row 7: there is no photos/x\.jpg.*row 8.*2 of the 6"
    ):
        request()


def test_a_bad_caption_stops_even_the_first_stage():
    Path("captions.csv").write_text(f"{ROWS}a.jpg,?\n")
    with pytest.raises(CvlnmError, match=r"captions\.csv: row 6.*empty"):
        request("corpus")


def test_a_renamed_photo_is_found_and_read_anew():
    before = keys()
    Path("photos/a.jpg").rename("photos/A.JPG")
    assert keys()["photos"] != before["photos"]


def test_editing_ones_own_drafter_trains_again():
    model = {"drafter": "ideas:Mine"}
    with pytest.raises(CvlnmError, match=r"there is no ideas\.py"):
        request(model=model)
    Path("ideas.py").write_text("raise SystemExit('planning must not run this')")
    before = keys(model=model)
    Path("ideas.py").write_text("")
    changed = {name for name, key in keys(model=model).items() if key != before[name]}
    assert changed == {"xe", "scst", "captions", "scores"}
    Path("ideas.py").write_text("import layers")
    Path("layers.py").write_text("")
    before = keys(model=model)
    Path("layers.py").write_text("WIDTH = 2")
    assert {name for name, key in keys(model=model).items() if key != before[name]} == changed
    assert keys(model=model | {"options": {"width": 1}})["xe"] != keys(model=model)["xe"]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model": {"drafter": "ideas.py:Mine"}}, "such as ideas:MyClass"),
        ({"model": {"cvlnm": {"extra_module": "a:B"}}}, r"never to use.*modules\.extra"),
        ({"modules": {"extra": ["CD"]}}, "needs model.cvlnm.extra_module"),
        ({"data": {"val_list": "a.txt"}}, "both val_list and test_list"),
    ],
)
def test_settings_that_cannot_work_are_refused(overrides, message):
    with pytest.raises(CvlnmError, match=message):
        request(**overrides)


def test_a_language_model_is_fetched_once_for_all_its_tunings_and_a_folder_counts_by_content():
    def steps(**given):
        return keys(model={"drafter": "language-model", "language_model": given})

    assert "language_model" not in keys()
    lora, whole, other = steps(), steps(tuning="whole"), steps(name="distilbert/distilgpt2")
    assert {x for x in lora if lora[x] != whole[x]} == {"xe", "scst", "captions", "scores"}
    assert {"language_model", "corpus"} < {x for x in lora if lora[x] != other[x]}
    with pytest.raises(CvlnmError, match="there is no folder"):
        steps(name="./mine")
    fetched = []
    for folder, content in (("mine", 1), ("moved", 1), ("other", 2)):
        write_json(Path(folder, "config.json"), content)
        fetched.append(steps(name=folder)["language_model"])
    assert fetched[0] == fetched[1] != fetched[2]


def test_a_model_to_tune_brings_its_settings_and_counts_by_content(trained):
    plan = tuning(model={"cvlnm": {"dropout": 0.1}}).plans["tuned"]
    assert plan.settings.model.cvlnm == trained.settings.cvlnm.model_copy(update={"dropout": 0.1})
    assert (plan.settings.feature_kind, plan.settings.features.max_regions) == ("detector", 12)
    assert {"triplets", "detector"}.isdisjoint(x.name for x in plan["xe"].ancestry)
    shutil.copytree("results/cvlnm/model", "moved")
    before = tuning().plans["tuned"]["xe"].key
    assert tuning("moved").plans["tuned"]["xe"].key == before
    Path("moved/weights.safetensors").write_text("others")
    assert tuning("moved").plans["tuned"]["xe"].key != before


@pytest.mark.parametrize(
    ("switches", "message"),
    [
        ({"model": {"cvlnm": {"hidden_width": 9}}}, r"trained with model.cvlnm.hidden_width: 7"),
        ({"grid": {"backbone": "resnet18"}}, r"trained with grid\.backbone"),
        ({"data": {"features": "captions.csv"}}, r"Remove data\.features"),
        ({"folder": "results/cvlnm"}, r"has no model\.json"),
    ],
)
def test_what_a_model_cannot_be_tuned_to_is_refused(trained, switches, message):
    with pytest.raises(CvlnmError, match=message):
        tuning(**switches)


def test_a_model_to_tune_is_never_overwritten(trained):
    with pytest.raises(CvlnmError, match="overwrites"):
        request(start_from="results/cvlnm/model")


def test_a_model_to_tune_cannot_name_code(trained):
    trained.settings = trained.settings.model_copy(update={"drafter": "antigravity:Mine"})
    trained.save(Path("results/cvlnm/model"))
    with pytest.raises(CvlnmError, match=r"trained with model\.drafter: 'antigravity:Mine'"):
        tuning()


def test_an_absent_model_to_tune_stops_no_other_experiment():
    assert "xe" in tuning("later", target="xe").plans["cvlnm"].steps


def test_without_java_scoring_is_warned_of(monkeypatch):
    monkeypatch.setenv("PATH", "")
    (warning,) = check_stages(request())
    assert "openjdk" in warning
    assert not check_stages(request("xe"))
