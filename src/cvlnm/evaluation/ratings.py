"""People's ratings of captions: Flickr8k's two files, or a file of the user's in any format."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cvlnm.data.faults import collecting_faults
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import ImageId
from cvlnm.evaluation.markers import without_markers
from cvlnm.evaluation.records import USUAL_COLUMNS, ColumnChoice, read_records
from cvlnm.evaluation.reference_files import ReferenceSet

_CAPTION_ID = re.compile(r"(\S+)#(\d+)")
_RATING_COLUMN = re.compile(r"(rating|score)s?[\W_]*\d*", re.IGNORECASE)


class Rated(NamedTuple):
    image: ImageId
    caption: str
    ratings: list[float]


def read_ratings(
    path: Path, references: ReferenceSet, choice: ColumnChoice = USUAL_COLUMNS
) -> list[Rated]:
    """A caption may be given as `photo#n`, which is that photo's reference n, counted from 0."""
    records = read_records(path, choice, generated=True, rest="rating")
    if records and not any(_RATING_COLUMN.fullmatch(x) for one in records for x, _ in one.others):
        raise CvlnmError(f"{path} has no ratings. Call its columns image, caption and rating.")
    rated = []
    with collecting_faults(path) as faults:
        for place, image, file, texts, others, *_ in without_markers(records, path, generated=True):
            with faults.at(place):
                cells = (cell for name, cell in others if _RATING_COLUMN.fullmatch(name))
                given = (x for cell in cells for x in (cell if isinstance(cell, list) else [cell]))
                ratings = [_number(x) for x in given if x not in ("", None)]
                if not (len(texts) == 1 and texts[0] and ratings):
                    raise ValueError("it needs one caption and a rating")
                photo = _photo(file if references.fitting(file) else image, references)
                rated.append(Rated(photo, _text(texts[0], references), ratings))
    if not rated:
        raise CvlnmError(f"{path} holds no ratings. Add a row for each rated caption.")
    if all(_is_tally(pair.ratings) for pair in rated):
        return [pair._replace(ratings=pair.ratings[:1]) for pair in rated]
    return rated


def _photo(name: str, references: ReferenceSet) -> str:
    if (image := references.find(name)) is None or not references.texts[image]:
        raise ValueError(f"the references have no photo {name!r:.100}")
    return image


def _text(caption: str, references: ReferenceSet) -> str:
    if not (named := _CAPTION_ID.fullmatch(caption)):
        return caption
    texts = references.texts[_photo(named[1], references)]
    if int(named[2]) >= len(texts):
        raise ValueError(f"there is no {caption}, since that photo has {len(texts)} references")
    return texts[int(named[2])]


def _number(cell: Any) -> float:
    """A spreadsheet may write a decimal comma."""
    try:
        if math.isfinite(value := float(str(cell).replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f"the rating {cell!r:.60} is no number")


def _is_tally(numbers: Sequence[float]) -> bool:
    """CrowdFlowerAnnotations.txt has the share of yeses, then the counts of yeses and of noes."""
    match numbers:
        case [share, yes, no] if yes + no > 0:
            return math.isclose(share, yes / (yes + no), abs_tol=0.01)
    return False
