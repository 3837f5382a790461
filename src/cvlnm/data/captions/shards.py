"""Finds a folder's shards, and checks that they are all that their names and records say."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from cvlnm.data.containers import TABLES, TARS, is_container
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json

_COUNTED = re.compile(r"(.*?)(\d{1,9})([-_]of[-_])(\d{1,9})(?:-[0-9a-f]+)?(\.[^/]+)")
_NUMBERED = re.compile(r"(.*?)(?<!\d)(\d{1,9})((?:\.[a-z][a-z\d]*)+)", re.IGNORECASE)
_CACHE = re.compile(r"(^|/)cache-[^/]*\.arrow$")  # `Dataset.map` leaves these.
LEAST_STRIDE = 10
"""Shards that are numbered in equal steps of at least this are named after their first sample."""


def whole_shards(folder: Path, names: Sequence[str]) -> list[str]:
    """Return the containers among a folder's files, or raise if any of a set is missing."""
    shards = [name for name in names if is_container(name) and not _CACHE.search(name)]
    shards = _without_tables_of_tars(folder, _without_stale_arrow_files(folder, names, shards))
    if missing := [*_missing_by_total(folder, shards), *_missing_by_gap(shards)]:
        raise CvlnmError(
            f"{folder} lacks the shard {missing[0]}, as the names of the others show. Download it. "
            "To use only those that are there, number them afresh, as in train-0, train-1."
        )
    return shards


def _without_stale_arrow_files(folder: Path, names: Sequence[str], shards: list[str]) -> list[str]:
    """Keep the Arrow files that `save_to_disk` lists. An earlier save may have left others."""
    is_saved = any(is_container(name, (".arrow",)) for name in shards)
    for name in names:
        start, file = posixpath.split(name)
        if file not in ("state.json", "dataset_dict.json") or not is_saved:
            continue
        match read_json(folder / name):
            case {"_data_files": [*files]} if all(isinstance(x, dict) for x in files):
                listed = [posixpath.join(start, str(x.get("filename"))) for x in files]
                saved = (x for x in shards if posixpath.dirname(x) == start)
                stale = {x for x in saved if is_container(x, (".arrow",))} - set(listed)
                shards = [x for x in shards if x not in stale]
            case {"splits": [*splits]} if file == "dataset_dict.json":
                listed = [posixpath.join(start, str(split), "state.json") for split in splits]
            case _:
                listed = []
        if missing := [x for x in listed if not (folder / x).exists()]:
            raise CvlnmError(
                f"{folder} lacks {missing[0]}, which {name} calls for. Copy or save it again."
            )
    return shards


def _without_tables_of_tars(folder: Path, shards: list[str]) -> list[str]:
    """Leave out the table without photos that img2dataset writes beside each tar."""
    tars = {x[: x.lower().rindex(".t")] for x in shards if is_container(x, TARS)}
    tables = {x: x.rpartition(".")[0] for x in shards if is_container(x, TABLES)}
    series = {re.sub(r"\d+$", "0", stem) for stem in tars.intersection(tables.values())}
    for table, stem in tables.items():
        if stem not in tars and re.sub(r"\d+$", "0", stem) in series:
            raise CvlnmError(
                f"{folder} lacks the shard {stem}.tar. Download it, or move {table} away."
            )
    return [x for x in shards if tables.get(x) not in tars]


def _missing_by_total(folder: Path, shards: Sequence[str]) -> Iterator[str]:
    """Yield the first shard that each set of names such as `test-00000-of-00003` lacks."""
    sets = defaultdict(list)
    for parts in filter(None, map(_COUNTED.fullmatch, shards)):
        sets[parts[1], parts[5]].append(parts)
    for (start, suffix), own in sets.items():
        first, total = own[0], int(own[0][4])
        numbers: dict[int, str] = {}
        for parts in own:
            twin = numbers.setdefault(int(parts[2]), parts[0])
            if int(parts[4]) != total or twin != parts[0]:
                raise CvlnmError(
                    f"{folder} mixes two sets of shards, as in {parts[0]} and "
                    f"{first[0] if twin == parts[0] else twin}. Move the older set away."
                )
        least = int(total in numbers and 0 not in numbers)  # Some count from 1.
        gaps = (number for number in range(least, least + total) if number not in numbers)
        for number in islice(gaps, 1):
            yield f"{start}{number:0{len(first[2])}}{first[3]}{first[4]}{suffix}"


def _missing_by_gap(shards: Sequence[str]) -> Iterator[str]:
    """Yield the first shard that is missing between two others, as in `00000.tar`, `00002.tar`."""
    sets: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for name in shards:
        if not _COUNTED.fullmatch(name) and (parts := _NUMBERED.fullmatch(name)):
            sets[parts[1], parts[3]][int(parts[2])] = parts[2]
    used = Counter(number for own in sets.values() for number in own)
    # Shards that were numbered once, and then dealt out to the splits, fill each other's gaps.
    dealt = used.keys() if used.total() == len(used) else set()
    for (start, suffix), own in sets.items():
        first, last = min(own), max(own)
        if first > 1 and not own[first].startswith("0"):  # These may be years or sizes.
            continue
        stride = math.gcd(*(number - first for number in own))
        step = stride if stride >= LEAST_STRIDE and len(own) > 2 else 1
        gaps = (n for n in range(first, last, step) if n not in own and n not in dealt)
        for number in islice(gaps, 1):
            yield f"{start}{number:0{len(own[first])}}{suffix}"
