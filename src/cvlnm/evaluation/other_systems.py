"""Reads the captions of any system, and finds the photo that each one is of."""

import logging
from collections.abc import Collection, Mapping
from math import inf
from pathlib import Path

from cvlnm.data.faults import SHOWN, collecting_faults
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import read_generated
from cvlnm.evaluation.photo_names import Match, PhotoNames
from cvlnm.evaluation.records import USUAL_COLUMNS, ColumnChoice, read_records

type PhotoFiles = Mapping[str, str]
"""Each photo's file under its id. Where the file is not known, the id stands for it."""

logger = logging.getLogger(__name__)


def photo_files(results: Path) -> dict[str, str]:
    """Return the photos of an experiment's captions.json."""
    return {record.image: record.file for record in read_records(results, generated=True)}


def read_system(path: Path, choice: ColumnChoice = USUAL_COLUMNS) -> dict[str, str]:
    """Return each caption under the file of its photo or else its id, as the system wrote them."""
    found: dict[str, str] = {}
    with collecting_faults(path) as faults:
        for place, _, name, texts, *_ in read_generated(path, choice):
            for text in texts:
                if name in found:
                    faults.add(place, f"a second caption of {name}. Keep one for each photo.")
                found[name] = text
    if not found:
        raise CvlnmError(f"{path} holds no captions. Give a file with some.")
    return found


def captions_by_id(
    path: Path, photos: PhotoFiles, choice: ColumnChoice = USUAL_COLUMNS
) -> dict[str, str]:
    """Return the file's caption of each photo. Where several names fit, the closest counts."""
    captions = read_system(path, choice)
    known = PhotoNames(photos)
    fits = {x: Match([x], inf) if x in photos else known.closest(x, copies=True) for x in captions}
    names: dict[str, str] = {}
    with collecting_faults(path) as faults:
        for name, (found, closeness) in sorted(fits.items(), key=lambda fit: -fit[1].closeness):
            match found:
                case [one, another, *_]:
                    either = f"{photos[one]} or {photos[another]}"
                    faults.add(name, f"it could be {either}. Write which.")
                case [x] if names.setdefault(x, name) != name and fits[names[x]][1] == closeness:
                    faults.add(name, f"it is {photos[x]}, and so is {names[x]}. Keep one.")
    loose = (x for x, name in names.items() if fits[name].closeness <= 1)
    if moved := next((x for x in loose if known.has_other_folder(names[x], x)), None):
        message = "%s: took %s for %s, although their folders differ. Check that it is that photo."
        logger.warning(message, path, names[moved], photos[moved])
    if others := sorted(captions.keys() - names.values()):
        message = "%s: left out %d of its %d captions, which are of other photos, such as %s."
        logger.warning(message, path, len(others), len(captions), others[0])
    return {image: captions[name] for image, name in names.items()}


def select(
    captions: Mapping[str, str], path: Path, wanted: PhotoFiles, whose: object
) -> dict[str, str]:
    """A score over fewer photos could not stand beside the others, so all must be there."""
    if lacking := [file for image, file in wanted.items() if image not in captions]:
        raise CvlnmError(
            f"{path} has no caption for {len(lacking)} of the {len(wanted)} photos of {whose}: "
            f"{_some(lacking)}. Add their captions, each under the photo's file name or id."
        )
    return {image: captions[image] for image in wanted}


def _some(names: Collection[str]) -> str:
    more = len(names) - SHOWN
    return ", ".join(sorted(names)[:SHOWN]) + f" and {more} more" * (more > 0)
