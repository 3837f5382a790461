"""Checks the user's captions against their photos, before any job starts."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cvlnm.data.captions import blank_photos, photos_of, read_entries
from cvlnm.data.captions.data_sets import find_data_set
from cvlnm.data.captions.entries import Entry
from cvlnm.data.containers import archive_names, is_container, locate
from cvlnm.data.faults import Faults
from cvlnm.data.names import find_renamed, is_photo
from cvlnm.data.photos import Split
from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.files.digests import fingerprint
from cvlnm.settings.data import ColumnSettings, SplitSettings
from cvlnm.store.sources import Source, file_digests, remembered, unchanged, user_files

READER_VERSION = 5
"""Raise it when a file comes to be read otherwise, so that it is parsed again."""


class NamedPhotos(NamedTuple):
    photos: Source
    """Only those that the captions name count, so others can come and go."""
    renamed: Source | None = None
    """How their files are really spelt, where the captions spell some otherwise."""


@cache
def user_data_set(folder: Path, columns: ColumnSettings) -> Source:
    """The files of a data set's folder that decide its captions."""
    try:
        files = find_data_set(folder, columns).files
        for name in files:
            is_text = not (is_container(name) or is_photo(name))
            limits.check_size(folder / name, limits.TEXT_BYTES if is_text else None)
    except CvlnmError as error:
        return Source(folder, fault=str(error))
    return user_files(folder, files)


@cache
def find_named_photos(
    folder: Path,
    captions: Source,
    lists: tuple[tuple[Split, Source], ...],
    columns: ColumnSettings,
    splits: SplitSettings,
    may_be_missing: float,
) -> NamedPhotos:
    """A large caption file is parsed once, and again only after it changes."""
    files = {split: source.path for split, source in lists}

    @cache
    def entries() -> list[Entry]:
        with unchanged([captions]):
            return read_entries(captions.path, columns)

    def first_places() -> dict[str, str]:
        with unchanged(dict(lists).values()):
            photos = photos_of(entries(), captions.path, splits, files, renamed)
        return {photo.file: place for place, photo in photos}

    # A container's name is part of its photos' paths.
    called = captions.path.name if is_container(captions.path) else captions.path.suffix
    read = [READER_VERSION, captions.digest, called, columns.model_dump()]
    try:
        written = remembered(read, lambda: list({entry.file for entry in entries()}))
        renamed = find_renamed(written, folder, _remembered_names)
        divided = [splits.model_dump(), [(split, source.digest) for split, source in lists]]
        places = remembered([read, divided, renamed], first_places)
        root = str(folder)
        present = {name for name in places if os.path.isfile(os.path.join(root, name))}  # noqa: PTH113, PTH118
        if others := [name for name in places if name not in present and locate(f"{root}/{name}")]:
            present.update(file_digests(folder, others))
    except CvlnmError as error:
        return NamedPhotos(Source(folder, fault=str(error)), Source(folder, fault=str(error)))
    respelt = Source(folder, fingerprint(renamed)) if renamed else None
    if len(present) >= max(1, len(places) - may_be_missing):
        return NamedPhotos(user_files(folder, sorted(present)), respelt)
    missing = Faults(captions.path)
    for name in (name for name in places if name not in present):
        missing.add(places[name], f"there is no {folder / name}.")
    fault = (
        f"{missing}\ndata.images: {len(places) - len(present)} of the {len(places)} photos in "
        f"{captions.path} are missing. Put them there, or change data.images."
        + ("" if may_be_missing else " To leave them out, set features.skip_damaged to true.")
    )
    return NamedPhotos(Source(folder, fault=fault), respelt)


def find_blank_photos(
    folder: Path, captions: Source, columns: ColumnSettings, may_be_missing: bool
) -> Source:
    """Return the photos that the captions name, and leave to the model."""
    try:
        with unchanged([captions]):
            names = blank_photos(captions.path, columns, folder)
        present = file_digests(folder, names)
    except CvlnmError as error:
        return Source(folder, fault=str(error))
    if not names:
        remedy = "Add a row with a blank caption for each photo that the model is to caption."
        return Source(folder, fault=f"{captions.path} leaves no caption blank. {remedy}")
    if (missing := [x for x in names if x not in present]) and not (may_be_missing and present):
        fault = f"{captions.path} names {folder / missing[0]}, which is missing. Mend that row."
        return Source(folder, fault=fault)
    return user_files(folder, sorted(present))


def _remembered_names(archive: Path) -> list[str]:
    stat = archive.stat()
    question = [READER_VERSION, str(archive.absolute()), stat.st_size, stat.st_ctime_ns]
    return remembered(question, lambda: archive_names(archive))
