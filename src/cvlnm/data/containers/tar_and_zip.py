"""Reads single members of a tar or a zip. Nothing is written to disk."""

import posixpath
import stat
import tarfile
import weakref
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

from cvlnm.data.containers.repeats import numbered_repeats
from cvlnm.files import limits

LINK_HOPS, LINK_BYTES = 8, 4096


class Member(NamedTuple):
    name: str
    hard_link: str = ""
    symbolic_link: str = ""


class Archive(ABC):
    def __init__(self, path: str, members: Sequence[Member]) -> None:
        files = _with_positions(members)
        # Hidden files go, such as the `._dog.jpg` of macOS, unless all lie in one hidden folder.
        start = len(posixpath.commonpath([posixpath.dirname(x) for x, _ in files] or [""]))
        files = [(name, at) for name, at in files if "/." not in f"/{name[start:]}"]
        names = numbered_repeats([name for name, _ in files], path)
        self._positions = {name: at for name, (_, at) in zip(names, files, strict=True)}
        self.names = sorted(self._positions, key=self.position)

    def position(self, member: str) -> int:
        return self._positions.get(member, -1)

    def read(self, member: str) -> bytes:
        if (position := self.position(member)) < 0:
            raise KeyError(member)
        size, file = self._open(position)
        with file:
            if size > limits.MEMBER_BYTES:
                limit = limits.MEMBER_BYTES // limits.MB
                raise Unsupported(f"{member} has {size:,} bytes, and the limit is {limit:,} MB")
            return file.read(size)

    @abstractmethod
    def _open(self, position: int) -> tuple[int, IO[bytes]]:
        """Return the member's size, and the open member."""


class Unsupported(OSError):
    """A member is sound, but cannot be read from inside its archive."""


class Tar(Archive):
    def __init__(self, path: str) -> None:
        self._tar = tarfile.open(path)  # noqa: SIM115
        weakref.finalize(self, self._tar.close)
        self._members = [x for x in _all_members(self._tar) if x.isfile() or x.islnk() or x.issym()]
        found = (
            Member(x.name, x.linkname * x.islnk(), x.linkname * x.issym()) for x in self._members
        )
        super().__init__(path, list(found))

    def _open(self, position: int) -> tuple[int, IO[bytes]]:
        file = self._tar.extractfile(member := self._members[position])
        assert file
        return member.size, file


class Zip(Archive):
    def __init__(self, path: str) -> None:
        self._zip = zipfile.ZipFile(path)
        self._members = [member for member in self._zip.infolist() if not member.is_dir()]
        found = (Member(x.filename, "", self._link(at)) for at, x in enumerate(self._members))
        super().__init__(path, list(found))

    def _link(self, position: int) -> str:
        if not stat.S_ISLNK(self._members[position].external_attr >> 16):
            return ""
        with self._open(position)[1] as file:
            return file.read(LINK_BYTES).decode(errors="replace")

    def _open(self, position: int) -> tuple[int, IO[bytes]]:
        member = self._members[position]
        try:
            return member.file_size, self._zip.open(member)
        except RuntimeError as error:
            cause = "has a password" if member.flag_bits & 1 else "has an unusual compression"
            raise Unsupported(f"{member.filename} {cause}") from error


def _all_members(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """Yield the members of a tar, and of any further tars that `cat` has joined to it."""
    file: Any = tar.fileobj
    while True:
        yield from tar
        # tarfile stops without a word at a header that is cut or damaged.
        if file.tell() - tar.offset < tarfile.BLOCKSIZE or any(file.read(tarfile.BLOCKSIZE)):
            raise EOFError("it lacks the end of a tar")
        while (block := file.read(tarfile.BLOCKSIZE)) and not any(block):
            pass
        if not block:
            return
        file.seek(file.tell() - len(block))
        tar = tarfile.TarFile(fileobj=file)


def _with_positions(members: Sequence[Member]) -> list[tuple[str, int]]:
    """Return each member's path, and the position of its bytes, which is -1 for a broken link."""
    latest: dict[str, int] = {}
    files = []
    for at, member in enumerate(members):
        path, target = _path(member.name), _path(member.hard_link)
        # tar stores a file that it is given twice as a link to itself.
        if not (member.hard_link and target == path):
            latest[path] = latest.get(target, -1) if member.hard_link else at
            files.append((path, latest[path]))

    def followed(at: int) -> int:
        for _ in range(LINK_HOPS):
            if at < 0 or not (link := members[at].symbolic_link):
                return at
            at = latest.get(_path(posixpath.join(_path(members[at].name), "..", link)), -1)
        return -1

    return [(path, followed(at)) for path, at in files]


def _path(written: str) -> str:
    """Return the path that tar would unpack a member to, without a leading `/` or `../`."""
    return posixpath.normpath("/" + written.replace("\\", "/")).lstrip("/")
