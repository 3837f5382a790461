"""References, from any caption file that training takes, and the image that a name means."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from cvlnm.data.captions import join_entries, read_entries
from cvlnm.data.captions.entries import file_name
from cvlnm.data.faults import collecting_faults
from cvlnm.data.flags import LEFT_OUT
from cvlnm.data.names import is_photo
from cvlnm.data.photos import Photo
from cvlnm.data.text import split_words
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import ImageId
from cvlnm.evaluation.markers import without_markers
from cvlnm.evaluation.photo_names import PhotoNames
from cvlnm.evaluation.records import USUAL_COLUMNS, ColumnChoice, Record, read_records
from cvlnm.settings.text import Splitting

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReferenceSet:
    """Image ids are text, so that 42 in one file is "42" in another."""

    texts: dict[ImageId, list[str]]
    """An image whose references are all flagged has none."""
    files: Mapping[str, str]
    """The file of each image, where it is known."""

    @classmethod
    def of(cls, photos: Sequence[Photo]) -> Self:
        return cls({str(x.id): x.references for x in photos}, {str(x.id): x.file for x in photos})

    @classmethod
    def read(cls, path: Path, choice: ColumnChoice = USUAL_COLUMNS) -> Self:
        records = without_markers(read_records(path, choice), path, generated=False)
        return cls.of_records(records, path)

    @classmethod
    def of_records(cls, records: Sequence[Record], path: Path) -> Self:
        texts: dict[ImageId, list[str]] = {}
        files: dict[str, str] = {}
        ids: dict[str, str] = {}
        with collecting_faults(path) as faults:
            for place, image, file, own, _, is_annotation, _ in records:
                texts.setdefault(image, []).extend(own)
                if file == image and not is_photo(file):
                    continue
                if (first := files.setdefault(image, file)) != file:
                    faults.add(place, f"{file} has the id {image}, as {first} has. Change one.")
                if (first := ids.setdefault(file, image)) != image and not is_annotation:
                    faults.add(place, f"{file} has the ids {first} and {image}. Give it one.")
        if flagged := sum(not record.texts for record in records):
            logger.warning("%s: left out %d references %s.", path, flagged, LEFT_OUT)
        if not texts:
            raise CvlnmError(f"{path} holds no references. Give a file with some.")
        return cls(texts, files)

    def find(self, name: str) -> str | None:
        """The image that an id or a photo's path means. A `ValueError` says if several fit."""
        if name in self.texts:
            return name
        match self.fitting(name):
            case [one, another, *_]:
                either = " or ".join(self.files.get(x, x) for x in (one, another))
                raise ValueError(f"{name} could be {either}")
            case found:
                return found[0] if found else None

    def fitting(self, name: str) -> list[str]:
        return self._names.closest(file_name(name)).photos

    @cached_property
    def _names(self) -> PhotoNames:
        return PhotoNames({image: self.files.get(image, image) for image in map(str, self.texts)})


def read_training_captions(
    path: Path,
    choice: ColumnChoice,
    known: ReferenceSet,
    scored: Iterable[ImageId],
    splitting: Splitting = "simple",
) -> list[list[str]]:
    """The words of those in its training split or, without splits, of the other photos."""
    with choice.naming_flag_in_errors(), collecting_faults(path) as faults:
        entries, held_out = join_entries(read_entries(path, choice.columns), faults, {}), {*scored}
    if any(entry.split for entry in entries):
        entries = [entry for entry in entries if entry.split == "train"]
    else:
        entries = [x for x in entries if not held_out & {str(x.name), *known.fitting(x.file)}]
    if not (captions := [tokens for entry in entries for tokens in entry.tokens]):
        raise CvlnmError(
            f"{path} has no training split, and no photos beside the scored ones. "
            "Give the captions that the system was trained on."
        )
    if splitting == "simple":
        return captions
    return [split_words(text, splitting) for entry in entries for text in entry.references]
