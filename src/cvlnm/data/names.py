"""Matches the ways in which people write a photo's name."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from cvlnm.data.containers import ARCHIVES, archive_names, is_container, locate, own_name
from cvlnm.data.containers.repeats import without_repeat_number

_PHOTO_SUFFIX = r"\.(?:jpe?g|jpe|jfif|png|webp|avif|hei[cf]|tiff?|bmp|gif|p[bgpnf]m|jp[2fx]|j2k)"

_ENDS_AS_A_PHOTO = re.compile(f"{_PHOTO_SUFFIX}$", re.IGNORECASE)
_NUMBERED = re.compile(r"(?:coco_[a-z]+\d{4}_)?0*(\d+)")


def is_photo(name: str) -> bool:
    return bool(_ENDS_AS_A_PHOTO.search(name))


class NameIndex[T]:
    """Finds a thing by its exact name, or else by the nearest spelling that fits only one."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._things: defaultdict[tuple[int, str], dict[T, None]] = defaultdict(dict)
        for name, thing in named:
            for spelling in enumerate(_spellings(name)):
                self._things[spelling][thing] = None

    def candidates(self, name: str) -> list[T]:
        """A folder or a suffix that `name` does give is never overlooked."""
        folder, file = posixpath.split(name)
        levels = (0, 1) if folder else (0, 1, 2) if is_photo(file) else range(5)
        spellings = _spellings(name)
        found = (self._things.get((level, spellings[level])) for level in levels)
        return list(next(filter(None, found), ()))


def _spellings(name: str) -> list[str]:
    """Ever looser: any letter case, no folder, no suffix, and COCO's number alone."""
    folded = unicodedata.normalize("NFC", name).casefold()
    file = posixpath.basename(folded)
    stem = _ENDS_AS_A_PHOTO.sub("", file)
    numbered = _NUMBERED.fullmatch(stem)
    return [name, folded, file, stem, numbered[1] if numbered else stem]


def find_renamed(
    names: Iterable[str], folder: Path, members: Callable[[Path], list[str]] = archive_names
) -> dict[str, list[str]]:
    """The photos that each name could mean, for those that name no file as they stand.

    `folder` may be a tar or a zip. Those below a folder are searched only if it has no photos.
    """
    root = f"{folder}/"
    lost = [name for name in names if not os.path.isfile(posixpath.join(root, name))]  # noqa: PTH113
    if not (lost := [name for name in lost if own_name(name) == name or not locate(root + name)]):
        return {}
    files = members(folder) if folder.is_file() else names_in(folder)
    if not any(map(is_photo, files)) and folder.is_dir():
        archives = (name for name in files if is_container(name, ARCHIVES))
        files = [f"{archive}/{name}" for archive in archives for name in members(folder / archive)]
    index = photo_index(files)

    def candidates(name: str) -> list[str]:
        inside = f"/{name}".rpartition(f"/{folder.name}/")[2]  # As in photos/dog.jpg.
        return next(filter(None, map(index.candidates, (name, own_name(name), inside))), [])

    fits = ((name, candidates(name)) for name in lost)
    return {name: found for name, found in fits if found not in ([], [name])}


def photo_index(files: Iterable[str]) -> NameIndex[str]:
    """Index the photos among these files by their paths, and by their names inside an archive."""
    return NameIndex(
        (spelt, name)
        for name in filter(is_photo, files)
        for spelt in {name, own_name(name), without_repeat_number(name)}
    )


def photo_root(given: Path, names: Iterable[str]) -> Path:
    """The names of the photos in a container may begin with that of the container."""
    is_named = given.is_file() and all(name.startswith(f"{given.name}/") for name in names)
    return given.parent if is_named else given


def names_in(folder: Path, broken_links: bool = False) -> list[str]:
    """The paths below it, in order, but for hidden files. `Path` is too slow for a data set."""
    return sorted(_walk(str(folder), "", broken_links), key=lambda name: name.split("/"))


def _walk(folder: str, prefix: str, broken_links: bool) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                if not (entry.is_symlink() and _links_to_ancestor(Path(entry))):
                    yield from _walk(entry.path, f"{prefix}{entry.name}/", broken_links)
            elif entry.is_file() or (broken_links and entry.is_symlink()):
                yield prefix + entry.name


def _links_to_ancestor(link: Path) -> bool:
    return link.parent.resolve().is_relative_to(link.resolve())
