"""Model folders of random weights on a stored backbone, and photos that they tell apart."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from cvlnm.decoding.ensemble import save_ensemble
from cvlnm.files.text import write_json
from cvlnm.settings.vision import FeatureSettings
from cvlnm.vision.extractors import identity_of

STORED = Path(__file__).parents[1] / "stored"


def save_grid_model(folder, models, extractor="format-2", **decoding):
    """Several models make an ensemble."""
    own = shutil.copytree(STORED / extractor / "extractor", folder / "extractor")
    members = [folder.with_name(f"{folder.name}-{n}") for n in range(len(models))]
    for model, member in zip(models, members if models[1:] else [folder], strict=True):
        member.mkdir(exist_ok=True)
        model.extractor = identity_of(own, FeatureSettings())
        model.float().save(member)
    if models[1:]:
        save_ensemble(folder, members)
    write_json(folder / "decoding.json", decoding)
    return folder


def save_photos(folder, count):
    """Each has its own size."""
    folder.mkdir()
    for number, patches in enumerate(np.random.default_rng(1).integers(256, size=(count, 2, 2, 3))):
        photo = Image.fromarray(patches.astype(np.uint8)).resize((40 + number, 30))
        photo.save(folder / f"{number:02}.png")
    return sorted(folder.iterdir())
