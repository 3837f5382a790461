from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from cvlnm.files.text import write_json
from tests.helpers.toys import SIZES
from tests.helpers.workflow import make


def trained(**overrides):
    return make("xe", **overrides).folder / "model"


def means(folder):
    return load_file(folder / "weights.safetensors")["standardiser.mean"]


def test_only_training_photos_are_measured_and_fine_tuning_keeps_the_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("features").mkdir()
    images = []
    for n, split in enumerate(["train", "train", "val", "val", "test", "test"]):
        np.savez(f"features/{n}.npz", feat=np.full((2, 8), n, np.float32))
        photo = {"filename": f"{n}.jpg", "cocoid": n, "split": split}
        images.append(photo | {"sentences": [{"raw": "狗"}]})
    write_json(Path("captions.json"), {"images": images})
    preset = {
        "base": "own.yaml",
        "data": {"captions": "captions.json", "features": "features"},
        "text": {"language": "zh"},  # It needs no tagger.
        "features": {"shards": 1, "imported_as": "mine"},
        "model": {"deliberate": False, "drafter": "updown", "updown": SIZES["updown"]},
        "xe": {"epochs": 1},
    }
    write_json(Path("mine.yaml"), preset)
    first = trained(model={"feature_deviation": 0.25})
    assert (means(first) == 0.5).all()
    np.savez("features/0.npz", feat=np.full((2, 8), 7, np.float32))
    assert (means(trained(start_from=str(first))) == 0.5).all()
