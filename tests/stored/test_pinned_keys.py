"""A key that changes makes users train again, and a default that changes serves them old results.

Edit the JSON files beside this one only for a change of results that is meant, and raise that
stage's `version` with it. `format-1/config` has the presets of the first release.
"""

from pathlib import Path
from types import SimpleNamespace

import pytest

from cvlnm.command.request import Request
from cvlnm.files.text import read_json, write_json
from cvlnm.settings import Settings
from cvlnm.settings.data import DemoSettings
from cvlnm.settings.dotted import leaves
from cvlnm.settings.releases import FIRST_DEFAULTS
from cvlnm.store.ledger import Ledger, enter
from cvlnm.store.provenance import MACHINE_SETTINGS
from cvlnm.store.step import RUN_POINTER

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


def request_of(preset, released_store, **overrides):
    stand_in_for_flickr8k(Path("data"))
    if released_store:
        write_json(Path("results/store/ledger.json"), {"format": 1, "steps": {}, "uses": {}})
    own = {"captions": "flickr8k/dataset_flickr8k.json", "images": "flickr8k/images"}
    overrides |= {"data_dir": Path("data").absolute(), "data": own if preset == "own" else {}}
    return Request(CONFIG, [CONFIG / f"{preset}.yaml"], overrides)


def key_at(request, name):
    if name != "checkpoints":
        run, _, address = name.rpartition(": ")
        return request.plans[run or "cvlnm"][address].key
    write_json(Path("features.json"), {"format": 1, "extractor": {"kind": "any"}, "shards": {}})
    words, xe = Path("data/flickr8k/images"), request.plans["cvlnm"]["xe"]
    files = SimpleNamespace(features=Path("features.json"), words=words, triplets=[])
    return xe.stage.run_folder(SimpleNamespace(input=files, step=xe)).name


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def defaults():
    settings = Settings(demo=DemoSettings()).model_dump(mode="json", exclude=MACHINE_SETTINGS)
    return dict(leaves(settings))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_store_of_the_first_release_keeps_its_keys(preset):
    pinned, request = read_json(HERE / "keys.json")[preset], request_of(preset, True)
    xe = request.plans["cvlnm"]["xe"]  # With a class token, only a begun run keeps its name.
    enter(request.store, [("cvlnm", "xe", xe)])
    write_json(xe.folder / RUN_POINTER, pinned["checkpoints"])
    assert {name: key_at(request, name) for name in pinned} == pinned


def test_a_new_store_gets_other_keys_only_where_a_default_has_changed():
    pinned = read_json(HERE / "keys.json")["coco"]
    assert key_at(request_of("coco", False), "visual_genome") == pinned["visual_genome"]
    assert key_at(request_of("coco", False), "object_branch") != pinned["object_branch"]
    first_recipe = {name: FIRST_DEFAULTS[name] for name in ("object_branch", "attribute_branch")}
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


def test_a_store_of_the_first_release_says_which_default_it_keeps():
    def warnings(**overrides):
        request = request_of("own", True, **overrides)
        request.ask(["xe"])
        request.remember()
        return list(request.warnings())

    (warning,) = warnings()
    assert "model.cvlnm.context stays h2" in warning
    assert Ledger.of(Path("results/store")).first_defaults
    assert warnings(model={"cvlnm": {"context": "h1"}}) == []


def test_every_released_preset_is_pinned():
    lists = {"experiments", "recipes", "tables"}
    assert {file.stem for file in CONFIG.glob("*.yaml")} - lists == set(PRESETS)


def test_no_default_changes_unnoticed():
    pinned, now = read_json(HERE / "defaults.json"), defaults()
    assert {name: now.get(name) for name in pinned} == pinned
