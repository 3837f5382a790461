"""Writes the archive that COCO's test server takes."""

import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from cvlnm.data.coco import SERVER_SETS
from cvlnm.data.photos import load_photos
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json

logger = logging.getLogger(__name__)


def write_upload(
    file: Path, experiment: str, photos: Sequence[Path], captions: Sequence[Path]
) -> None:
    """`photos` and `captions` have one file for each of the server's sets."""
    name = re.sub("[^A-Za-z0-9]+", "-", experiment)  # Underscores separate a name's fields.
    with ZipFile(file, "w", ZIP_DEFLATED) as upload:
        for part, listed, captioned in zip(SERVER_SETS, photos, captions, strict=True):
            entries = _complete_entries(part, listed, captioned)
            upload.writestr(f"captions_{part}_{name}_results.json", json.dumps(entries))
            logger.info("%s: %d captions.", part, len(entries))


def _complete_entries(part: str, photos: Path, captions: Path) -> list[dict[str, Any]]:
    """The server refuses an upload that lacks a photo."""
    captioned = {entry["image_id"]: entry["caption"] for entry in read_json(captions)}
    if missing := [photo.file for photo in load_photos(photos) if photo.id not in captioned]:
        folder = "data.test_images" if part == "test2014" else "data.images"
        raise CvlnmError(
            f"The test server needs all of {part}, but there are no features for {len(missing)} "
            f"of its photos, such as {missing[0]}. Point {folder} at sound copies of them all"
            + ("." if part == "test2014" else ", and check that data.captions lists them.")
        )
    return [{"image_id": image, "caption": caption} for image, caption in captioned.items()]
