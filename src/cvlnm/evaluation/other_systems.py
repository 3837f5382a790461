"""Reads the captions of any system, and finds the photo that each one is of."""

import logging
import math
import posixpath
from collections.abc import Collection, Mapping
from pathlib import Path

from cvlnm.data.containers import own_name
from cvlnm.data.faults import SHOWN, collecting_faults
from cvlnm.data.names import NameIndex, is_photo
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import read_generated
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
    """Of those photos that the file has. Where several names fit a photo, the closest counts."""
    captions = read_system(path, choice)
    index = NameIndex((file, x) for x, file in photos.items())
    fits = {name: _closest(name, photos, index) for name in captions}
    names: dict[str, str] = {}
    with collecting_faults(path) as faults:
        for name, (distance, found) in sorted(fits.items(), key=lambda fit: fit[1][0]):
            match found:
                case [one, another, *_]:
                    either = f"{photos[one]} or {photos[another]}"
                    faults.add(name, f"it could be {either}. Write which.")
                case [x] if names.setdefault(x, name) != name and fits[names[x]][0] == distance:
                    faults.add(name, f"it is {photos[x]}, and so is {names[x]}. Keep one.")
    loose = (x for x, name in names.items() if "/" in name and fits[name][0] >= -1)
    if moved := next((x for x in loose if "/" in own_name(photos[x])), None):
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


def _closest(name: str, photos: PhotoFiles, index: NameIndex[str]) -> tuple[float, list[str]]:
    """The system may have seen the photos in another folder, or converted to another format."""
    if name in photos:
        return -math.inf, [name]
    if name.isdecimal():  # An unknown id is not the file of a photo that has an id of its own.
        return 0, [image for image in index.candidates(name) if photos[image] == image]
    parts = name.split("/")
    spellings = {-count: "/".join(parts[-count:]) for count in range(len(parts), 0, -1)}
    if is_photo(name):
        spellings[1] = posixpath.splitext(parts[-1])[0]
    fits = ((distance, index.candidates(spelling)) for distance, spelling in spellings.items())
    return next((fit for fit in fits if fit[1]), (0, []))


def _some(names: Collection[str]) -> str:
    more = len(names) - SHOWN
    return ", ".join(sorted(names)[:SHOWN]) + f" and {more} more" * (more > 0)
