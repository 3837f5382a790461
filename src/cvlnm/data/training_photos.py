"""A model folder's list of the photos that it was trained on, so that none of them is scored."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel

from cvlnm.data.photos import Photo
from cvlnm.files.digests import fingerprint
from cvlnm.files.records import read_description
from cvlnm.files.text import write_json

FILE, FORMAT = "training_photos.json", 1
DIGITS = 16
"""Of a digest. With this many, a million photos are all but sure to differ."""

logger = logging.getLogger(__name__)


class _Record(BaseModel):
    digests: list[str]


def save_training_photos(model: Path, digests: Iterable[str]) -> None:
    short = sorted({digest[:DIGITS] for digest in digests})
    write_json(model / FILE, {"format": FORMAT, "digests": short}, indent=None)


def load_training_photos(model: Path) -> set[str] | None:
    """Return the shortened digests, or None for a model that was published without them."""
    if not (model / FILE).exists():
        return None
    return set(read_description(model / FILE, _Record, FORMAT).digests)


def name_digest(photo: Photo) -> str:
    """Return what stands for a photo's content where a run has only its imported features."""
    return fingerprint(photo.id, photo.file)


def without_training_photos(
    photos: Sequence[Photo], digests: Mapping[str, str], model: Path
) -> list[Photo]:
    """Leave out the held-out photos that `model` was trained on. `digests` are by file."""
    seen = load_training_photos(model) or set()

    def leaks(photo: Photo) -> bool:
        marks = digests.get(photo.file, "")[:DIGITS], name_digest(photo)
        return photo.split != "train" and not seen.isdisjoint(marks)

    if leaking := [photo for photo in photos if leaks(photo)]:
        message = "%d held-out photos are left out, since %s was trained on them. The first is %s."
        logger.warning(message, len(leaking), model, leaking[0].file)
    return [photo for photo in photos if not leaks(photo)]
