"""Generated captions, and the references that belong to them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cvlnm.data.faults import collecting_faults
from cvlnm.data.flags import LEFT_OUT
from cvlnm.data.names import is_photo
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import ImageId
from cvlnm.evaluation.markers import without_markers
from cvlnm.evaluation.records import USUAL_COLUMNS, ColumnChoice, Record, read_records
from cvlnm.evaluation.reference_files import ReferenceSet

FINAL, DRAFT = "caption", "draft"
_SWAPPED = "Give the generated captions first, and the references after --references."

type Passes = dict[str, dict[ImageId, str]]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Generated:
    samples: dict[str, dict[ImageId, list[str]]]
    """All the captions of each image: the FINAL ones, and DRAFT ones if the entries have them."""
    files: Mapping[ImageId, str]
    """The file of each image, where the entries name it."""

    @property
    def passes(self) -> Passes:
        """The first caption of each image."""
        return {name: {x: own[x][0] for x in own} for name, own in self.samples.items()}

    @property
    def has_several(self) -> bool:
        return all(len(captions) > 1 for captions in self.samples[FINAL].values())

    @classmethod
    def read(cls, path: Path, choice: ColumnChoice = USUAL_COLUMNS) -> Self:
        """Read any system's captions, of which every image has one, or every image has several."""
        return cls.of(read_generated(path, choice), path, several=True)

    @classmethod
    def stored(cls, path: Path, several: bool = False) -> Self:
        """Read captions that the workflow has stored, and leave any marker tokens in them."""
        return cls.of(read_records(path, generated=True), path, several)

    @classmethod
    def of(cls, records: Sequence[Record], path: Path, several: bool) -> Self:
        if not any(record.texts for record in records):
            raise CvlnmError(f"{path} holds no captions. Give a file with some.")
        has_drafts = any(name == DRAFT for record in records for name, _ in record.others)
        samples: dict[str, dict[ImageId, list[str]]] = {FINAL: {}, DRAFT: {}}
        repeat = ""
        for place, image, _, texts, others, is_annotation, _ in (x for x in records if x.texts):
            samples[FINAL].setdefault(image, []).extend(texts)
            if len(samples[FINAL][image]) > 1 and not repeat:
                if is_annotation:
                    raise CvlnmError(f"{path} looks like a file of references. {_SWAPPED}")
                repeat = f"{path}: {place}: a second caption for image {image!r}. Keep one an image"
            if has_drafts:
                if not isinstance(draft := dict(others).get(DRAFT), str) or len(texts) > 1:
                    raise CvlnmError(f"{path}: {place}: give it one caption and one draft.")
                samples[DRAFT].setdefault(image, []).append(" ".join(draft.split()))
        # `cvlnm caption` names images by their files, and gives a single pass as the draft too.
        is_single_pass = samples[DRAFT] == samples[FINAL] and not any(x.has_id for x in records)
        if is_single_pass or not has_drafts:
            del samples[DRAFT]
        generated = cls(samples, {x.image: x.file for x in records if is_photo(x.file)})
        if repeat and not (several and generated.has_several):
            raise CvlnmError(repeat + ", or give every image several" * several + ".")
        return generated

    def matched(self, path: Path, references: ReferenceSet, references_path: Path) -> "Generated":
        """Under the references' ids, and without the images whose references are all flagged."""
        names: dict[ImageId, ImageId] = {}
        lacking = []
        with collecting_faults(path) as faults:
            for name in self.samples[FINAL]:
                with faults.at(f"image {name!r}"):
                    image = _find_image(str(name), self.files.get(name), references)
                    if image is None or _is_blank(references.texts[image]):
                        lacking.append(name)
                    elif (first := names.setdefault(image, name)) != name:
                        raise ValueError(f"it is {image!r} of {references_path}, as {first!r} is")
        if lacking:
            raise CvlnmError(
                f"{references_path} has no references for {len(lacking)} of the "
                f"{len(self.samples[FINAL])} images in {path}, the first being {lacking[0]!r}. "
                "Give the references of the same split, with the same ids or file names "
                f"(its first is {next(iter(references.texts))!r})."
            )
        kept = {image: name for image, name in names.items() if references.texts[image]}
        cause = f"all their references in {references_path} are {LEFT_OUT}"
        if not kept:
            raise CvlnmError(f"{path} has no images to score: {cause}. Caption others.")
        if len(kept) < len(names):
            logger.warning("%d images are not scored: %s.", len(names) - len(kept), cause)
        return Generated(
            {key: {x: own[name] for x, name in kept.items()} for key, own in self.samples.items()},
            {image: self.files[name] for image, name in kept.items() if name in self.files},
        )


def read_generated(path: Path, choice: ColumnChoice = USUAL_COLUMNS) -> list[Record]:
    """Read another system's captions, without its decoder's marker tokens."""
    records = without_markers(read_records(path, choice, generated=True), path, generated=True)
    if empty := [record.place for record in records if "" in record.texts]:
        message = "%s: %d captions are empty, and are scored so. The first is in %s."
        logger.warning(message, path, len(empty), empty[0])
    return records


def read_passes(path: Path) -> Passes:
    """The one FINAL caption of each image, and its DRAFT if the entries have them."""
    return Generated.stored(path).passes


def read_references(path: Path) -> dict[ImageId, list[str]]:
    """Read references as the workflow has scored them, with any marker tokens."""
    return ReferenceSet.of_records(read_records(path), path).texts


def _find_image(name: str, file: str | None, references: ReferenceSet) -> str | None:
    """A file's name decides before an id, since two files may number their images differently."""
    named = [x for x in references.fitting(file) if x in references.files] if file else []
    if len(named) == 1:
        return named[0]
    return references.find(name) or (references.find(file) if file else None)


def _is_blank(texts: list[str]) -> bool:
    return bool(texts) and not "".join(texts).strip()
