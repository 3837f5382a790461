"""Files that hold many photos. A path leads into one as into a folder: `shard-0.tar/123.jpg`."""

import hashlib
import lzma
import os
import re
import tarfile
import threading
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from cvlnm.data.containers.repeats import without_repeat_number
from cvlnm.data.containers.tar_and_zip import Archive, Tar, Unsupported, Zip
from cvlnm.errors import CvlnmError

TARS, TABLES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"), (".parquet", ".arrow")
ARCHIVES = (*TARS, ".zip")
_LEADS_IN = re.compile(f"(?:{'|'.join(map(re.escape, ARCHIVES + TABLES))})(?=/)", re.IGNORECASE)
_FAULTS = (
    *(OSError, ValueError, EOFError, RuntimeError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)
_reading = threading.Lock()


class Container(Protocol):
    def position(self, member: str) -> int:
        """Members are read fastest in this order."""

    def read(self, member: str) -> bytes:
        """A `KeyError` if there is none."""


def is_container(name: Path | str, kinds: tuple[str, ...] = ARCHIVES + TABLES) -> bool:
    return str(name).lower().endswith(kinds)


def locate(path: Path | str) -> tuple[str, str] | None:
    """The container and the member, if the path leads into one."""
    text = str(path)
    for end in (suffix.end() for suffix in _LEADS_IN.finditer(text)):
        if os.path.isfile(text[:end]):  # noqa: PTH113
            return text[:end], text[end + 1 :]
    return None


def own_name(file: str) -> str:
    """What a photo would be called outside its container."""
    if not (suffixes := list(_LEADS_IN.finditer(file))):
        return file
    member = file[suffixes[-1].end() + 1 :]
    is_table = is_container(suffixes[-1][0], TABLES)
    return member.rpartition("/")[2] if is_table else without_repeat_number(member)


def read_member(container: str, member: str) -> bytes:
    """Return a member's bytes. A missing or damaged one raises an `OSError`, as a file does."""
    try:
        with _reading:
            return _opened(container).read(member)
    except KeyError:
        raise FileNotFoundError(f"{container} holds no {member}") from None
    except OSError:
        raise
    except _FAULTS as error:
        raise OSError(error) from error


def archive_names(path: Path) -> list[str]:
    with naming_container_in_errors(path):
        return open_archive(str(path)).names


def in_stored_order(folder: Path, names: Iterable[str]) -> Iterator[str]:
    """So that each container is opened once, and each of its parts is decoded once."""
    members: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if inside := locate(f"{folder}/{name}"):
            members[inside[0]][name] = inside[1]
        else:
            yield name
    for container, own in members.items():
        with naming_container_in_errors(container):
            position = _opened(container).position
            ordered = sorted((position(member), name) for name, member in own.items())
        yield from (name for _, name in ordered)


def member_digest(container: str, member: str) -> str | None:
    """The same as that of a file with these bytes. None if there is no such member."""
    with naming_container_in_errors(container):
        try:
            return hashlib.sha256(read_member(container, member)).hexdigest()
        except FileNotFoundError:
            return None


@contextmanager
def naming_container_in_errors(path: Path | str) -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise CvlnmError(f"{path}: {error}. Unpack the archive, and give its folder.") from error
    except PermissionError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Make it readable.") from error
    except _FAULTS as error:
        raise CvlnmError(
            f"{path} cannot be read: {' '.join(str(error).split())}. It may be cut short, or be "
            "only a Git LFS pointer. Download or write it again."
        ) from error


def open_archive(path: str) -> Archive:
    return _archive(path, _version(path))


def _opened(path: str) -> Container:
    return _table(path, _version(path)) if is_container(path, TABLES) else open_archive(path)


def _version(path: str) -> tuple[int, ...]:
    stat = Path(path).stat()
    # A forked process must not share a file's position with its parent.
    return os.getpid(), stat.st_ino, stat.st_size, stat.st_ctime_ns


@lru_cache(maxsize=8)
def _archive(path: str, _: tuple[int, ...]) -> Archive:
    return Zip(path) if is_container(path, (".zip",)) else Tar(path)


@lru_cache(maxsize=1)  # An open table holds decoded photos.
def _table(path: str, _: tuple[int, ...]) -> Container:
    from cvlnm.data.containers.arrow import Table  # Most commands need no pyarrow.

    return Table(path)
