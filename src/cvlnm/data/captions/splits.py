"""Gives each photo its split: from lists, or else from the caption file, or else from a seed."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path

from cvlnm.data.captions.copies import join_copies
from cvlnm.data.captions.entries import Entry, file_name
from cvlnm.data.containers import own_name
from cvlnm.data.faults import Faults, collecting_faults
from cvlnm.data.names import NameIndex, is_photo
from cvlnm.data.photos import SPLITS, Photo, Split
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import fingerprint
from cvlnm.files.text import read_lines
from cvlnm.settings.data import SplitSettings

LEAST_SCORED = 2
"""CIDEr weighs a word by how few of a split's photos have it, so one photo always scores 0."""
_NUMBERED_NAME = re.compile(r"[^\s\d]*\d\S*")
HELD_OUT: tuple[Split, ...] = ("val", "test")

logger = logging.getLogger(__name__)


def with_hinted_splits(entries: list[Entry], path: Path) -> list[Entry]:
    """A column that mostly names splits holds them, whatever it is called."""
    if any(entry.split for entry in entries):
        return entries
    captioned = sum(not entry.is_blank for entry in entries)
    columns: dict[str, Counter[Split]] = defaultdict(Counter)
    for entry in entries:
        for name, split in entry.hints:
            columns[name][split] += 1
    match [n for n, own in columns.items() if len(own) > 1 and 2 * own.total() > captioned]:
        case [name]:
            return [entry._replace(split=dict(entry.hints).get(name)) for entry in entries]
        case [one, another, *_]:
            raise CvlnmError(
                f"{path}: {one!r} and {another!r} could each be the split. Set columns.split."
            )
    return entries


def assign_splits(
    photos: Sequence[Entry],
    path: Path,
    settings: SplitSettings,
    lists: Mapping[Split, Path],
    may_lack_some: bool = False,
) -> list[Entry]:
    """Return the photos that have a caption and a split, with copies joined into one.

    A published data set may lack a held-out split, which is then drawn from its training photos.
    """
    to_draw: Sequence[Split] = ()
    if lists:
        splits = _splits_from_lists(photos, path, lists)
    elif any(photo.split for photo in photos):
        with collecting_faults(path) as faults:
            for photo in (photo for photo in photos if photo.references and not photo.split):
                faults.add(photo.place, f"{photo.file} has no split, as others do. Give it one.")
        splits = [photo.split for photo in photos]
        if may_lack_some and "train" in splits and (to_draw := lacking_splits(photos)):
            message = "%s has no split %s. Photos for it are drawn from the split train."
            logger.warning(message, path, " or ".join(to_draw))
    else:
        splits, to_draw = ["train"] * len(photos), HELD_OUT
    pairs = zip(photos, splits, strict=True)
    photos = join_copies([x._replace(split=split) for x, split in pairs if split and x.references])
    empty = [split for split in to_draw if not getattr(settings, split)]
    to_draw = [split for split in to_draw if split not in empty]
    drawn = _draw([x for x in photos if x.split == "train"], to_draw, settings) if to_draw else {}
    photos = [photo._replace(split=drawn.get(photo.file, photo.split)) for photo in photos]
    for split in SPLITS:
        if split not in empty and not any(photo.split == split for photo in photos):
            remedy = "Add more photos" if to_draw else "Give it some that no other split has"
            raise CvlnmError(
                f"{lists.get(split, path)} leaves no photo in the split {split}. {remedy}."
            )
    return photos


def lacking_splits(photos: Sequence[Entry]) -> list[Split]:
    """Return the held-out splits to which the caption file gives no captioned photo."""
    given = {photo.split for photo in photos if photo.references}
    return [split for split in HELD_OUT if split not in given]


def subset_of(photos: Sequence[Photo], settings: SplitSettings) -> list[Photo]:
    """Return the photos that `splits.subset` keeps. A smaller subset lies inside a larger one."""
    left_out = set()
    for split, count in settings.subset.items():
        own = (photo for photo in photos if photo.split == split)
        order = sorted(own, key=lambda x: fingerprint("subset", settings.seed, x.digest or x.file))
        left_out |= {photo.file for photo in order[count:]}
    return [photo for photo in photos if photo.file not in left_out]


def _draw(
    photos: Sequence[Entry], splits: Sequence[Split], settings: SplitSettings
) -> dict[str, Split]:
    """Return the held-out files, each with its split.

    A photo's content gives it a number from 0 to 1. Validation takes the numbers below its share,
    and testing those above 1 less its share. Too few are topped up with the nearest, and too many
    are cut. A new photo can only push another away from an end, so no training photo is ever
    held out because photos were added.
    """
    hashes = {x.file: fingerprint(settings.seed, x.digest or _name(x)) for x in photos}
    numbers = {file: int(own, 16) / 16 ** len(own) for file, own in hashes.items()}
    order = sorted(numbers, key=numbers.__getitem__)
    least = LEAST_SCORED if len(order) > 2 * LEAST_SCORED else 1
    ends = {
        "val": (order, sum(number < settings.val for number in numbers.values())),
        "test": (order[::-1], sum(number > 1 - settings.test for number in numbers.values())),
    }
    held_out: dict[str, Split] = {}
    for split in splits:
        nearest, count = ends[split]
        held_out |= dict.fromkeys(nearest[: min(max(least, count), settings.limit)], split)
    return held_out


def _name(photo: Entry) -> str:
    """Return a name that is the same in a container as outside it, unless names repeat there."""
    return photo.file if photo.id is None else own_name(photo.file)


def _splits_from_lists(
    photos: Sequence[Entry], path: Path, lists: Mapping[Split, Path]
) -> list[Split | None]:
    by_id = {str(photo.id): photo.file for photo in photos if photo.id is not None}
    index = NameIndex((photo.file, photo.file) for photo in photos)

    def find(name: str) -> list[str]:
        return [by_id[name]] if name in by_id else index.candidates(name)

    def is_title(row: tuple[int, str]) -> bool:
        return not (find(row[1]) or is_photo(row[1]) or _NUMBERED_NAME.fullmatch(row[1]))

    found: dict[str, tuple[Split, str]] = {}
    for split, listing in lists.items():
        with collecting_faults(listing) as faults:
            names = list(_names(listing, faults))
            for row, name in list(dropwhile(is_title, names)) or names:
                match find(name):
                    case [file]:
                        first, there = found.setdefault(file, (split, f"row {row} of {listing}"))
                        if first != split:
                            faults.add(f"row {row}", f"{name} is in {there} too. Keep one.")
                    case [one, another, *_]:
                        faults.add(
                            f"row {row}", f"{name} could be {one} or {another}. Write which."
                        )
                    case _:
                        faults.add(
                            f"row {row}", f"{path} has no caption of {name}. Remove the row."
                        )
    rest: Split | None = None if "train" in lists else "train"
    return [found[photo.file][0] if photo.file in found else rest for photo in photos]


def _names(listing: Path, faults: Faults) -> Iterator[tuple[int, str]]:
    """A spreadsheet may have quoted them, or added empty cells."""
    for row, line in enumerate(read_lines(listing), 1):
        if name := re.sub(r'^[\s",;]+|(?<![\s",;])[\s",;]+$', "", line):
            with faults.at(f"row {row}"):
                yield row, file_name(name)
