"""A key that changes makes users train again, and a default that changes serves them old results.

Edit the JSON files beside this one only for a change of results that is meant, and raise that
stage's `version` with it. `format-1/config` has the presets of the first release.
"""

from pathlib import Path

import pytest

from cvlnm.files.text import read_json, write_json
from cvlnm.plan.keys import FORMER_DEFAULTS
from cvlnm.plan.request import Request
from cvlnm.settings import Settings
from cvlnm.settings.data import DemoSettings
from cvlnm.settings.dotted import leaves
from cvlnm.settings.layers import Layer
from cvlnm.store.provenance import MACHINE_SETTINGS
from cvlnm.store.training import CLASS_TOKEN, captioner_run_folder

HERE = Path(__file__).parent
CONFIG = HERE / "format-1/config"
PRESETS = ("config", "tiny", "flickr8k", "flickr8k-ideas", "coco", "coco-official", "lite", "own")


def stand_in_for_flickr8k(folder):
    """The other presets generate or download their data, and need none for their keys."""
    photos = [
        {"filename": f"{split}.jpg", "split": split, "sentences": [{"raw": "a dog"}]}
        for split in ("train", "val", "test")
    ]
    write_json(folder / "flickr8k/dataset_flickr8k.json", {"images": photos})
    files = [f"flickr8k/images/{photo['filename']}" for photo in photos]
    files += [f"flickr8k/regions/{name}.json" for name in ("image_data", "objects", "attributes")]
    for file in (*files, "conceptnet/english_subset.csv.gz"):
        write_json(folder / file, file)


def request_of(preset, as_released, **overrides):
    stand_in_for_flickr8k(Path("data"))
    former = [Layer("The first release's defaults", FORMER_DEFAULTS)] * as_released
    own = {"captions": "flickr8k/dataset_flickr8k.json", "images": "flickr8k/images"}
    overrides |= {"data_dir": Path("data").absolute(), "data": own if preset == "own" else {}}
    return Request(CONFIG, [*former, CONFIG / f"{preset}.yaml"], overrides)


def key_at(request, name):
    if name != "checkpoints":
        run, _, address = name.rpartition(": ")
        return request.plans[run or "cvlnm"][address].key
    write_json(Path("features.json"), {"format": 1, "extractor": {"kind": "any"}, "shards": {}})
    words, xe = Path("data/flickr8k/images"), request.plans["cvlnm"]["xe"]
    run = captioner_run_folder(
        xe, {"features": Path("features.json"), "words": words, "triplets": []}
    )
    has_token = xe.settings.grid.class_token  # The migration gives such a run this ending.
    assert run.name.endswith(CLASS_TOKEN) == has_token
    return run.name.removesuffix(CLASS_TOKEN)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def defaults():
    settings = Settings(demo=DemoSettings()).model_dump(mode="json", exclude=MACHINE_SETTINGS)
    return dict(leaves(settings))


@pytest.mark.parametrize("preset", PRESETS)
def test_the_first_releases_settings_keep_their_keys(preset):
    pinned, request = read_json(HERE / "keys.json")[preset], request_of(preset, True)
    assert {name: key_at(request, name) for name in pinned} == pinned


def test_a_new_store_gets_other_keys_only_where_a_default_has_changed():
    pinned = read_json(HERE / "keys.json")["coco"]
    assert key_at(request_of("coco", False), "visual_genome") == pinned["visual_genome"]
    assert key_at(request_of("coco", False), "object_branch") != pinned["object_branch"]
    first_recipe = {name: FORMER_DEFAULTS[name] for name in ("object_branch", "attribute_branch")}
    today = request_of("coco", False, **first_recipe)
    names = ["features", "xe", "updown: scores", "module-o: scores"]
    assert [name for name in names if key_at(today, name) != pinned[name]] == ["xe"]
    assert key_at(today, "xe") == "f119ffa43aaa"
    before = request_of("coco", False, model={"cvlnm": {"context": "h2"}}, **first_recipe)
    assert key_at(before, "scores") == pinned["scores"]


@pytest.mark.parametrize("preset", ["config", "tiny"])
def test_the_demo_has_a_recipe_of_its_own_and_keeps_its_detector(preset):
    folder = HERE.parents[1] / "config"
    request = Request(folder, [folder / f"{preset}.yaml"], {})
    assert key_at(request, "detector") == read_json(HERE / "keys.json")[preset]["detector"]


def test_every_released_preset_is_pinned():
    lists = {"experiments", "recipes", "tables"}
    assert {file.stem for file in CONFIG.glob("*.yaml")} - lists == set(PRESETS)


def test_no_default_changes_unnoticed():
    pinned, now = read_json(HERE / "defaults.json"), defaults()
    assert {name: now.get(name) for name in pinned} == pinned
