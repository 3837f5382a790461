"""Makes the model folder that users share from the store's model and extractor."""

import logging
from pathlib import Path

from cvlnm.data.training_photos import TRAINING_PHOTOS
from cvlnm.files.folders import copy_folder
from cvlnm.files.private_paths import without_paths
from cvlnm.files.text import read_json, write_json
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.settings.stored import (
    BACKBONE,
    CAPTION_MEMORY,
    DETECTOR,
    EXTRACTOR,
    GRID,
    MODEL,
    MODEL_FILES,
    RARITY,
    VOCABULARY,
    record_extractor,
)
from cvlnm.store.manifest import damaged

OWN_NAMES = (
    *MODEL_FILES,
    *(RARITY, "language_model.json", "own_code.py", "own_files/*", "ensemble.json", "member-*"),
    *(TRAINING_PHOTOS, EXTRACTOR, "extractor/*.json", "extractor/*.safetensors"),
    *(CAPTION_MEMORY, f"extractor/{BACKBONE}/*"),
)
"""The files that are read as part of a model, so an earlier model's must not stay."""
MAY_HOLD_PATHS = {
    MODEL: ("settings",),
    GRID: ("settings",),
    DETECTOR: ("settings",),
    VOCABULARY: ("subwords", "source"),
    "config.json": (),
    "language_model.json": (),
}
"""For each file, the keys that lead to that part of it. A word or a label may look like a path."""

logger = logging.getLogger(__name__)


def assemble_model(
    folder: Path, model: Path, extractor: Path | None, decoding: DecodingSettings
) -> None:
    """Fill `folder` with all that captioning needs, but no paths and no needless training text."""
    _check_whole(model, extractor)
    copy_folder(model, folder)
    if extractor:
        copy_folder(extractor, folder / "extractor")
    for file in sorted(folder.rglob("*")):
        if file.name == RARITY and not decoding.consensus:
            file.unlink()
        elif file.name in MAY_HOLD_PATHS:
            _remove_paths(file, MAY_HOLD_PATHS[file.name])
    if extractor:
        record_extractor(folder)
    write_json(folder / "decoding.json", decoding.model_dump())


def _check_whole(model: Path, extractor: Path | None) -> None:
    """Raise if a file is missing, even from a step that has no manifest."""
    listed = model / "ensemble.json"
    count = read_json(listed)["members"] if listed.exists() else 0
    for folder in [model / f"member-{n}" for n in range(count)] or [model]:
        if lacking := [folder / name for name in MODEL_FILES if not (folder / name).is_file()]:
            raise damaged(lacking[0], model)
    if extractor and not any(extractor.glob("*.safetensors")):
        raise damaged(extractor / "*.safetensors", extractor)


def _remove_paths(file: Path, keys: tuple[str, ...]) -> None:
    """Rewrite the file only if it has a path, since its bytes are in the keys of fine-tunings."""
    whole = {"": read_json(file)}
    parent, key = whole, ""
    for inner in keys:
        parent, key = parent[key], inner
        if not (isinstance(parent, dict) and key in parent):
            return
    if (public := without_paths(parent[key])) == parent[key]:
        return
    if file.name == MODEL and public.get("options") != parent[key].get("options"):
        logger.warning(
            "model.options is published without its folders, as %s. Your class will look for "
            "these files in the working folder.",
            public["options"],
        )
    parent[key] = public
    write_json(file, whole[""])
