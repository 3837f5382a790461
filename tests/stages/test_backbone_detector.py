"""The chain on a frozen backbone, with a memory of captions. The jobs run in this process."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import BitImageProcessor, Dinov2Config, Dinov2Model

from cvlnm import Captioner
from cvlnm.data.images import read_image
from cvlnm.data.photos import load_photos
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.models.caption_memory import CaptionMemory
from cvlnm.plan.projection import _count
from cvlnm.runtime.hardware import Hardware
from cvlnm.vision.extractors import load_extractor
from cvlnm.vision.grid import GridExtractor
from cvlnm.vision.store import FeatureStore
from tests.helpers.workflow import run_workflow

WIDTH, HEAD_WIDTH, PHOTOS = 16, 64, 52
CONFIG = {
    "base": "tiny.yaml",
    "runtime": {"precision": "fp32"},
    "data_dir": ".",
    "detector": {"weights": "backbone"},
    "features": {"whole_photo": True},
    "decoding": {"consensus": 4, "memory": 0.7},
}


def save_backbone(folder, seed=0):
    torch.manual_seed(seed)
    sizes = {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2}
    Dinov2Model(Dinov2Config(image_size=32, patch_size=8, **sizes)).save_pretrained(folder)
    BitImageProcessor(crop_size={"height": 32, "width": 32}).save_pretrained(folder)


def run(*targets, flags=(), **overrides):
    """Return the plan, and how many photos the backbone saw."""
    seen, usual = [], GridExtractor.__call__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            GridExtractor, "__call__", lambda own, x: (seen.append(1) or y for y in usual(own, x))
        )
        request = run_workflow([Path("mine.yaml")], overrides, targets, flags)
    return request.plans["cvlnm"], len(seen)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("chain"))
        save_backbone("backbone")
        write_json(Path("mine.yaml"), CONFIG)
        return folder, *run("results/cvlnm/metrics.json")


@pytest.fixture
def plan(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run[0], tmp_path / "copy", symlinks=True))
    return first_run[1]


def photos_of(plan, split):
    photos = load_photos(plan["photos"].folder / "photos.json")
    folder = plan["demo"].folder / "data/images"
    return {x.id: folder / x.file for x in photos if x.split == split}


def stores_of(plan):
    return [FeatureStore(plan[x].folder / "features.json") for x in ("features", "maps/features")]


def test_the_backbone_sees_each_photo_once_whatever_changes_after_it(first_run, plan):
    assert first_run[2] == PHOTOS
    other, seen = run("features", object_branch={"seed": 1}, features={"max_regions": 3})
    assert seen == 0
    assert other["detector"].key != plan["detector"].key
    assert other["features"].is_finished


def test_another_backbone_in_the_same_folder_trains_another_detector(plan):
    save_backbone("backbone", seed=1)
    other, seen = run("detector")
    assert seen == len(load_photos(other["box_photos"].folder / "photos.json"))
    before, after = (
        read_json(x["object_branch"].folder / "checkpoints.json") for x in (plan, other)
    )
    assert before != after


def test_neither_the_folders_name_nor_a_resnets_settings_train_it_again(plan):
    Path("backbone").rename("moved")
    other, _ = run("xe", flags=["-n"], detector={"weights": "moved", "pooling": 9, "depth": 50})
    assert other["xe"].key == plan["xe"].key


def test_a_backbone_without_a_class_token_gives_the_whole_photo_its_mean_cell(plan):
    grid = {"pretrained": False, "image_size": 64}
    other, _ = run("features", detector={"weights": "test_convnext"}, grid=grid)
    regions, maps = stores_of(other)
    ids = list(photos_of(plan, "train"))
    means = np.stack([maps.read(x, "object").mean(0, dtype="f4") for x in ids])
    firsts = np.stack([regions.read(x, "object")[0, : means.shape[1]] for x in ids])
    pairs = zip(firsts.T, means.T, strict=True)
    assert np.median([np.corrcoef(*pair)[0, 1] for pair in pairs]) > 0.99


def test_a_region_has_the_backbones_features_beside_each_heads(plan):
    regions, maps = stores_of(plan)
    assert regions.widths == {WIDTH + HEAD_WIDTH}
    ids = list(photos_of(plan, "train"))
    objects, attributes = (regions.read(ids[0], name) for name in ("object", "attribute"))
    np.testing.assert_array_equal(objects[:, :WIDTH], attributes[:, :WIDTH])
    assert not np.allclose(objects[:, WIDTH:], attributes[:, WIDTH:])
    # The first region is the class token, each feature on another scale.
    firsts = np.stack([regions.read(x, "object")[0, :WIDTH] for x in ids])
    tokens = np.stack([maps.read(x, "object")[-1] for x in ids])
    assert min(np.corrcoef(*pair)[0, 1] for pair in zip(firsts.T, tokens.T, strict=True)) > 0.99


def test_the_model_folder_gives_a_photo_its_stored_regions_and_its_scored_caption(plan):
    shutil.rmtree("backbone")
    folder, photos = Path("results/cvlnm/model"), photos_of(plan, "test")
    store, settings = FeatureStore(plan["features"].folder / "features.json"), plan.settings
    extract = load_extractor(
        folder / "extractor", settings.features, Hardware.choose(settings.runtime)
    )
    for name, regions in extract((name, read_image(file)) for name, file in photos.items()):
        for column, rows in regions.columns.items():
            np.testing.assert_allclose(rows, store.read(name, column), atol=0.05)
    scored = [x["caption"] for x in read_json(Path("results/cvlnm/captions.json"))]
    assert [x.caption for x in Captioner.load(folder).caption(photos.values())] == scored


def test_the_memory_has_the_training_captions_alone_and_the_card_says_so(plan):
    memory = CaptionMemory.load(Path("results/cvlnm/model/caption_memory.safetensors"))
    train = [x for x in load_photos(plan["photos"].folder / "photos.json") if x.split == "train"]
    assert memory.counts.tolist() == [len(x.tokens) for x in train]
    assert "holds every training caption" in Path("results/cvlnm/model/README.md").read_text()
    run("results/cvlnm/model", decoding={"consensus": 0})
    assert not list(Path("results/cvlnm/model").glob("caption_memory*"))
    assert "every training caption" not in Path("results/cvlnm/model/README.md").read_text()


@pytest.mark.parametrize("xe", [{}, {"deliberator_epochs": 1}], ids=["together", "in turn"])
def test_a_deliberator_that_recalls_keeps_the_memory_and_a_tuned_one_gets_its_own(plan, xe):
    own = {"model": {"deliberator": {"recalls": True}}, "decoding": {"consensus": 0}, "xe": xe}
    recalling, _ = run("results/cvlnm/metrics.json", **own)
    if xe:  # Its drafter is that of a single pass.
        assert "caption_memory" not in recalling["drafter/xe"].upstream
    given = shutil.copytree("results/cvlnm/model", Path("given"))
    stored = (recalling["caption_memory"].folder / "caption_memory.safetensors").read_bytes()
    assert (given / "caption_memory.safetensors").read_bytes() == stored
    assert "holds every training caption" in (given / "README.md").read_text()
    scored = read_json(Path("results/cvlnm/captions.json"))
    run("results/cvlnm/metrics.json", trained_model="given", decoding={"consensus": 0})
    assert read_json(Path("results/cvlnm/captions.json")) == scored
    if not xe:
        tuned, _ = run("xe", start_from="given", training_captions=1)
        memory = CaptionMemory.load(tuned["xe"].folder / "model/caption_memory.safetensors")
        assert set(memory.counts.tolist()) == {1}


def test_the_folder_is_scored_as_it_is_and_fine_tuned(plan):
    shutil.copytree("results/cvlnm/model", "given")
    scored = read_json(Path("results/cvlnm/captions.json"))
    run("results/cvlnm/metrics.json", trained_model="given")
    assert read_json(Path("results/cvlnm/captions.json")) == scored
    tuned, _ = run("xe", start_from="given")
    assert tuned["xe"].is_finished
    assert "detector" not in {step.name for step in tuned["xe"].ancestry}


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("caption_memory.safetensors", "decoding.memory needs caption_memory.safetensors"),
        ("extractor/backbone/model.safetensors", "extractor/backbone has no weights"),
        ("extractor/backbone", "extractor/backbone gives features of another extractor"),
    ],
)
def test_a_folder_that_lacks_a_part_is_refused(plan, file, message):
    path = Path("results/cvlnm/model", file)
    (shutil.rmtree if path.is_dir() else Path.unlink)(path)
    with pytest.raises(CvlnmError, match=message):
        Captioner.load("results/cvlnm/model")


def test_a_preflight_takes_a_slice_and_projects_each_map_once(plan):
    sliced, seen = run("features", flags=["--until", "preflight"], scst={"batch_images": 4})
    assert 0 < seen < PHOTOS
    assert sliced["detector"].is_finished
    assert sliced["detector"].key != plan["detector"].key
    steps = [sliced[f"{view}/features"] for view in ("boxes", "maps")]
    counts = [_count(step, plan.settings, "photos") for step in steps]
    assert counts == [
        len(load_photos(plan["box_photos"].folder / "photos.json")),
        PHOTOS - counts[0],
    ]
