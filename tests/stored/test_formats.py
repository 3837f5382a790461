"""Files that earlier versions wrote. Never write them anew: add a folder for a new format."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from cvlnm import Captioner
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.decoding.ensemble import load_model
from cvlnm.decoding.passes import describe
from cvlnm.decoding.sampling import greedy
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.comparison import compare_experiments
from cvlnm.evaluation.experiments import Experiment
from cvlnm.files.text import read_json, write_json
from cvlnm.models.batches import PhotoSplit
from cvlnm.plan.keys import FORMER_DEFAULTS
from cvlnm.settings.layers import Layer
from cvlnm.settings.vision import FeatureSettings
from cvlnm.store.inventory import inventory
from cvlnm.store.ledger import Ledger
from cvlnm.vision.detector.loading import load_detector
from cvlnm.vision.detector.regions import extract_regions
from cvlnm.vision.store import FeatureStore
from tests.helpers.planning import request_for
from tests.helpers.toy_training import CPU, PHOTOS, Killed, interfere, kill, make_trainer
from tests.helpers.toys import toy_model


@pytest.fixture(params=["format-1"])
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stored")


def open_features(stored):
    return FeatureStore(stored / "features/features.json")


def request_in(stored):
    presets = [Layer("former", FORMER_DEFAULTS), stored / "config/config.yaml"]
    return request_for(presets, {"results_dir": stored}, config=stored / "config")


def test_a_feature_store_gives_its_regions(stored):
    features = open_features(stored)
    expected = np.tile(np.array([0, 3, 0, 0, 0, 0, 0, 0], "f2"), (4, 1))
    np.testing.assert_array_equal(features.read(7, "object"), expected, strict=True)
    assert (features.extractor, features.count(7)) == ({"kind": "toy"}, 4)


@pytest.mark.parametrize("folder", ["ensemble", "ensemble/member-0", "ensemble/member-1"])
def test_a_model_gives_its_captions(stored, folder):
    model = load_model(stored / folder)
    (images,) = PhotoSplit(PHOTOS, "val", open_features(stored), CPU).images([range(3)])
    captions = map(model.vocabulary.decode, describe(model, images, greedy).final.tolist())
    assert list(captions) == ["a dog runs", "a red ball", "dog on a ball"]


def test_a_detector_gives_its_regions(stored):
    photo = Image.radial_gradient("L").convert("RGB")
    settings = FeatureSettings(min_regions=1, max_regions=1)
    (regions,) = extract_regions(load_detector(stored / "detector"), [photo], settings)
    for name, expected in load_file(stored / "regions.safetensors").items():
        found = torch.from_numpy(regions.columns[name])
        torch.testing.assert_close(found, expected, rtol=5e-3, atol=1e-3)


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_a_grid_model_captions_a_photo(stored, library):
    caption = Captioner.load(stored / library).caption(Image.radial_gradient("L"))
    assert [caption.draft, caption.caption] == read_json(stored / library / "expected.json")


def test_a_checkpoint_goes_on_to_its_runs_end(stored):
    model = toy_model(sharpen=1, dropout=0.1, context="h2").float()
    trainer = make_trainer(open_features(stored), model=model)
    record = interfere(trainer, 5, kill).fit("XE", stored / "run", 5)  # Four steps were left.
    losses = [epoch["draft_loss"] for epoch in record["validation"]]
    assert losses == pytest.approx(read_json(stored / "run/losses.json"), abs=1e-3)
    with pytest.raises(Killed):
        interfere(make_trainer(open_features(stored)), 5, kill).fit("XE", stored / "new run", 5)


def test_metrics_can_be_read_and_compared(stored):
    metrics = Experiment.read(stored / "cvlnm").metrics
    assert (metrics.dataset, metrics.images, metrics.split) == ("my shapes", 6, "test")
    assert metrics.scores == read_json(stored / "cvlnm/metrics.json")["scores"]
    assert compare_experiments(stored / "cvlnm", stored / "cvlnm").images == 6


def test_the_stores_records_are_kept(stored):
    shutil.rmtree(stored / "cvlnm")
    write_json(stored / "store/xe/e616283e62d4/checkpoints.json", "xe-0123")
    (xe,) = inventory(stored)
    assert (xe.dataset, xe.used_by, xe.settings["length"]) == ("my shapes", ["cvlnm"], 2)
    assert request_in(stored).plans["cvlnm"]["xe"].key == "5b38740ce24b"


@pytest.mark.parametrize(
    ("file", "read"),
    [
        ("ensemble/ensemble.json", lambda stored: load_model(stored / "ensemble")),
        ("ensemble/member-1/model.json", lambda stored: load_model(stored / "ensemble")),
        ("detector/detector.json", lambda stored: load_detector(stored / "detector")),
        ("timm/extractor/grid.json", lambda stored: Captioner.load(stored / "timm")),
        ("features/features.json", open_features),
        ("features/shard.h5", open_features),
        ("cvlnm/metrics.json", lambda stored: Experiment.read(stored / "cvlnm")),
        ("store/ledger.json", lambda stored: Ledger.of(stored / "store")),
        ("store/redone.json", request_in),
        ("store/source.json", request_in),
    ],
)
def test_a_newer_format_is_refused(stored, file, read):
    if file.endswith(".h5"):
        with h5py.File(stored / file, "r+") as shard:
            shard.attrs["format"] = 99
    else:
        write_json(stored / file, {"format": 99})
    with pytest.raises(CvlnmError, match=f"{file} has format 99.*Upgrade"):
        read(stored)


def test_cut_weights_are_named(stored):
    weights = stored / "ensemble/member-0/weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(CvlnmError, match=r"member-0/weights\.safetensors is missing or damaged"):
        load_model(stored / "ensemble")


def test_vocabularies_of_format_2_spell_their_captions():
    folder = Path(__file__).with_name("format-2")
    assert Vocabulary.load(folder / "words.json").decode([5, 4, 3]) == "一只狗"
    assert Vocabulary.load(folder / "subwords.json").decode([36, 262, 17, 3]) == "A dog."
