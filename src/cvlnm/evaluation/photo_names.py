"""Finds the photo that a name in a file of captions means, for every command that scores."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from cvlnm.data.containers import own_name
from cvlnm.data.names import NameIndex, is_photo


class Match(NamedTuple):
    photos: list[str]
    """The ids of the photos that fit the name equally well."""
    closeness: float
    """The number of the path's last parts that fit. It is 0 where only the file's stem does."""


class PhotoNames:
    """Matches names to photos, whose `files` are by id. The id stands for an unknown file."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self._index = NameIndex((x, photo) for photo, f in files.items() for x in (f, own_name(f)))

    def closest(self, name: str, copies: bool = False) -> Match:
        """Match a name by the longest end of its path that fits a photo's file.

        With `copies`, it may also lead through another folder than the photo's, or have another
        suffix, as the name of a resized copy does.
        """
        matches = (x for path in (name, own_name(name)) for x in self._matches(path, copies))
        return next((match for match in matches if match.photos), Match([], 0))

    def has_other_folder(self, name: str, photo: str) -> bool:
        """Tell whether both have a folder, given that only the name's last part fits the photo."""
        return "/" in name and "/" in own_name(self._files[photo])

    def _matches(self, path: str, copies: bool) -> Iterator[Match]:
        parts, find = path.split("/"), self._index.candidates
        if path.isdecimal():  # An unknown id is not the file of a photo that has an id of its own.
            yield Match([x for x in find(path) if self._files[x] == x], 0)
            return
        for count in range(len(parts), 1, -1):
            yield Match(find("/".join(parts[-count:])), count)
        yield Match([x for x in find(parts[-1]) if copies or not self.has_other_folder(path, x)], 1)
        by_stem, any_suffix = find(posixpath.splitext(parts[-1])[0]), copies and is_photo(path)
        yield Match([x for x in by_stem if any_suffix or not is_photo(self._files[x])], 0)
