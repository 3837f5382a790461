"""Reads any supported caption file as photos with splits."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from cvlnm.data.captions.data_sets import is_data_set, read_data_set, with_own_ids
from cvlnm.data.captions.entries import Entry, entry_of
from cvlnm.data.captions.json_files import is_json, read_json_entries
from cvlnm.data.captions.splits import assign_splits, with_hinted_splits
from cvlnm.data.captions.tables import read_table
from cvlnm.data.faults import Faults, collecting_faults
from cvlnm.data.flags import LEFT_OUT
from cvlnm.data.names import find_renamed
from cvlnm.data.photos import Photo, Split
from cvlnm.data.text import BOUNDARY_MARKER
from cvlnm.errors import CvlnmError
from cvlnm.settings.data import ColumnSettings, SplitSettings

logger = logging.getLogger(__name__)


def read_entries(path: Path, columns: ColumnSettings) -> list[Entry]:
    """Read a caption file, a container or a data set's folder."""
    if is_data_set(path):
        entries = read_data_set(path, columns, _read_text)
    else:
        with collecting_faults(path) as faults:
            entries = list(_read_text(path, columns, faults))
    captioned = {entry.file for entry in entries if entry.references}
    if flagged := [entry.file for entry in entries if not (entry.references or entry.is_blank)]:
        message = "%s: left out %d captions %s, and %d photos that have no other."
        logger.warning(message, path, len(flagged), LEFT_OUT, len(set(flagged) - captioned))
    if blank := {entry.file for entry in entries if entry.is_blank} - captioned:
        logger.info("%s: %d photos have a blank caption, and are in no split.", path, len(blank))
    if not captioned:
        raise CvlnmError(f"{path} holds no captions. Add some, or change data.captions.")
    return with_hinted_splits(_without_markers(entries, path), path)


def blank_photos(path: Path, columns: ColumnSettings, folder: Path) -> list[str]:
    """Return the files below `folder` that a table names, but gives no caption."""
    entries = read_entries(path, columns)
    renamed = find_renamed({entry.file for entry in entries}, folder)
    with collecting_faults(path) as faults:
        photos = join_entries(entries, faults, renamed)
    return [photo.file for photo in photos if photo.is_blank and not photo.references]


def _read_text(path: Path, columns: ColumnSettings, faults: Faults) -> Iterator[Entry]:
    return (read_json_entries if is_json(path) else read_table)(path, columns, faults)


def _without_markers(entries: list[Entry], path: Path) -> list[Entry]:
    """Remove another program's start and end tokens, which every caption would be credited for."""
    marked = [n for n, x in enumerate(entries) if any(map(BOUNDARY_MARKER.search, x.references))]
    with collecting_faults(path) as faults:
        for n in marked:
            entry = entries[n]
            texts = [" ".join(BOUNDARY_MARKER.sub(" ", x).split()) for x in entry.references]
            with faults.at(entry.place):
                tokens = entry_of(entry.place, entry.file, texts).tokens
                entries[n] = entry._replace(references=texts, tokens=tokens)
    if marked:
        message = "%s: removed markers such as <end> from the captions of %d records."
        logger.info(message, path, len(marked))
    return entries


def photos_of(
    entries: Sequence[Entry],
    path: Path,
    settings: SplitSettings,
    lists: Mapping[Split, Path],
    renamed: Mapping[str, Sequence[str]],
    digests_of: Callable[[list[str]], Mapping[str, str]] = lambda _: {},
) -> list[tuple[str, Photo]]:
    """Return the photos of all splits, each after its first place in the caption file.

    `digests_of` gives the digests of photos' files. A photo without one is known by its name.
    """
    with collecting_faults(path) as faults:
        joined = join_entries(entries, faults, renamed)
    joined = with_own_ids(joined) if renamed else joined
    digests = digests_of([entry.file for entry in joined])
    joined = [entry._replace(digest=digests.get(entry.file, "")) for entry in joined]
    return [
        (entry.place, entry.photo(entry.split))
        for entry in assign_splits(joined, path, settings, lists, is_data_set(path))
        if entry.split
    ]


def join_entries(
    entries: Iterable[Entry], faults: Faults, renamed: Mapping[str, Sequence[str]]
) -> list[Entry]:
    """Return one entry for each photo's file, with all its captions."""
    by_file: dict[str, Entry] = {}
    for entry in entries:
        file, *others = renamed.get(entry.file, [entry.file])
        if others:
            faults.add(entry.place, f"{entry.file} could be {file} or {others[0]}. Write which.")
        first = by_file.setdefault(file, entry._replace(file=file, references=[], tokens=[]))
        for noun, earlier, own in (("split", first.split, entry.split), ("id", first.id, entry.id)):
            if None not in (earlier, own) and earlier != own:
                faults.add(
                    entry.place,
                    f"{file} has the {noun} {own}, but {earlier} in {first.place}. Give it one.",
                )
        first.references.extend(entry.references)
        first.tokens.extend(entry.tokens)
        if first.split is None and entry.split:
            by_file[file] = first = first._replace(split=entry.split, place=entry.place)
        if first.id is None and entry.id is not None:
            by_file[file] = first._replace(id=entry.id)
    by_id: dict[str, Entry] = {}
    for entry in by_file.values():
        if (first := by_id.setdefault(str(entry.name), entry)) is not entry:
            fault = f"it repeats the id {entry.name} of {first.place}. Give each photo its own."
            faults.add(entry.place, fault)
    return list(by_file.values())
