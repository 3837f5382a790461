"""A model folder's list of the photos that it was trained on, so that none of them is scored."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from cvlnm.data.photos import Photo
from cvlnm.files.digests import fingerprint
from cvlnm.files.folders import COPY_AGAIN
from cvlnm.files.records import read_any, read_versioned, validated
from cvlnm.files.text import write_json
from cvlnm.settings import Settings

TRAINING_PHOTOS, FORMAT = "training_photos.json", 1
DIGITS = 16
"""A digest is cut to this length, at which a million photos are still all but sure to differ."""

logger = logging.getLogger(__name__)


@dataclass
class TrainingPhotos:
    digests: set[str] = field(default_factory=set)
    unlisted_datasets: set[str] = field(default_factory=set)
    """The names of data sets that the model was trained on, but whose photos are not known."""

    @classmethod
    def load(cls, model: Path) -> Self:
        """Read a model folder's list. An older folder has none, and names only its data set."""
        if (file := model / TRAINING_PHOTOS).exists():
            return validated(file, read_versioned(file, FORMAT, COPY_AGAIN), cls)
        match read_any(file) if (file := model / "provenance.json").exists() else None:
            case {"settings": {"dataset": str(dataset)}}:
                return cls(unlisted_datasets={dataset})
        return cls(unlisted_datasets={Settings().dataset})

    def save(self, model: Path) -> None:
        write_json(model / TRAINING_PHOTOS, {"format": FORMAT, **self.record()}, indent=None)

    def record(self) -> dict[str, list[str]]:
        return {name: sorted(values) for name, values in vars(self).items()}

    def add(self, digests: Iterable[str], unlisted_datasets: Iterable[str] = ()) -> None:
        self.digests |= {digest[:DIGITS] for digest in digests}
        self.unlisted_datasets |= set(unlisted_datasets)

    def keep_from_scoring(self, photos: Sequence[Photo], digests: Mapping[str, str]) -> list[Photo]:
        """Return `photos` without the held-out ones that are listed. `digests` are by file."""

        def leaks(photo: Photo) -> bool:
            marks = digests.get(photo.file, "")[:DIGITS], name_digest(photo)
            return photo.split != "train" and not self.digests.isdisjoint(marks)

        if leaking := [photo.file for photo in photos if leaks(photo)]:
            message = "%d held-out photos are left out, as the model was trained on them, like %s."
            logger.warning(message, len(leaking), leaking[0])
        return [photo for photo in photos if not leaks(photo)]


def name_digest(photo: Photo) -> str:
    """Return what stands for a photo's content where a run has only its imported features."""
    return fingerprint(photo.id, photo.file)
