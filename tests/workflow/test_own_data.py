"""Inputs that take other paths through the workflow than the demo's do."""

import numpy as np
import pytest

from cvlnm.files.text import write_json
from cvlnm.vision.store import FeatureStore

pytestmark = pytest.mark.usefixtures("one_process")


def only(workspace, pattern):
    (path,) = workspace.folder.glob(f"results/store/{pattern}")
    return path


def test_a_drafter_of_ones_own_trains_on_imported_features(fresh):
    (folder := fresh.folder / "my data/cocobu_att").mkdir()
    for photo in fresh.folder.glob("my data/images/*"):
        np.savez(folder / photo.stem, feat=np.ones((3, 5)))
    (fresh.folder / "ideas.py").write_text((fresh.root / "docs/examples/my_drafter.py").read_text())
    config = [
        "data={features: cocobu_att, images: null, conllu: tags.conllu}",
        "tags={tagger: conllu}",
        "features={shards: 1}",
        "model={drafter: 'ideas:AttendAndTell', options: {width: 8, dropout: 0.1}}",
    ]
    assert "train_object_branch" not in fresh.rules_run("xe", config=config)
    description = fresh.read(only(fresh, "xe/*/model/model.json"))
    assert (description["feature_width"], description["extractor"]["kind"]) == (5, "imported")
    assert only(fresh, "xe/*/model/own_code.py").read_text().startswith('"""A drafter')


def test_a_detector_trains_on_cocos_boxes_without_attributes(fresh):
    images, objects = (
        fresh.read(f"my data/visual_genome/{x}.json") for x in ("image_data", "objects")
    )
    boxes = [(image["image_id"], box) for image in objects for box in image["objects"]]
    instances = {
        "images": [{"id": x["image_id"], "file_name": x["url"].split("/")[1]} for x in images],
        "categories": [{"id": 1, "name": "shape"}],
        "annotations": [
            {"image_id": image, "category_id": 1, "bbox": [box[key] for key in "xywh"]}
            for image, box in boxes
        ],
    }
    write_json(fresh.folder / "my data/instances.json", instances)
    data = fresh.read("mine.yaml")
    data["data"] = {"captions": "captions.json", "images": "images", "boxes": "instances.json"}
    write_json(fresh.folder / "mine.yaml", data)
    fresh.snakemake("features", config=["features={shards: 1}"])
    assert (
        fresh.read(only(fresh, "visual_genome/*/counts.json"))["dropped_as_validation_or_test"]
        == 12
    )
    assert list(fresh.read(only(fresh, "detector/*/scores.json"))) == ["AP50", "held_out_images"]
    store = FeatureStore(only(fresh, "features/*/features.json"))
    objects, attributes = (store.read("val_00000.jpg", name) for name in ("object", "attribute"))
    np.testing.assert_allclose(objects, attributes, rtol=0.05, atol=0.02)
