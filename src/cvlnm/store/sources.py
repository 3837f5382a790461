"""The input files: where they are, whether they are there, and what they hold."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from cvlnm.data.containers import in_stored_order, locate, member_digest
from cvlnm.data.names import is_photo, names_in
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest, fingerprint
from cvlnm.files.limits import check_size
from cvlnm.files.text import read_json, write_json

REMEMBERED = Path(".snakemake/cvlnm-inputs")


@dataclass(frozen=True)
class Source:
    """A file or folder that a step reads and never writes."""

    path: Path
    digest: str = ""
    """The digest of its content. A generated file has none, since its step's key stands for it."""
    fault: str = ""
    """Why it cannot be read, with the remedy."""
    made_by: tuple[Any, ...] = ()
    """The steps that download it. A file of the user's has none."""
    names: Sequence[str] = field(default=(), compare=False, repr=False)
    """The user's files behind the digest, from `path`."""

    def confirm(self) -> None:
        """Refuses a source that no longer has its digest."""
        if self.names and user_files(self.path, self.names).digest != self.digest:
            raise _edited(self.path)


@contextmanager
def unchanged(sources: Iterable[Source]) -> Iterator[None]:
    """Encloses work that reads them, so that its key stands for what it really read."""
    before = {source: _stamps(source.path, source.names) for source in sources}
    for source in before:
        source.confirm()
    yield
    for source, stamps in before.items():
        if _stamps(source.path, source.names) != stamps:
            raise _edited(source.path)


def _edited(path: Path) -> CvlnmError:
    return CvlnmError(f"{path} has changed since this command began. Run the command again.")


@cache
def user_file(setting: str, path: Path | None, limit: int | None = None) -> Source:
    """One of more than `limit` bytes is refused unread."""
    if not (path and path.is_file()):
        return absent(setting, path, "file")
    try:
        check_size(path, limit)
    except CvlnmError as error:
        return Source(path, fault=str(error))
    return user_files(path, ["."])


@cache
def user_folder(
    setting: str, path: Path | None, photos_only: bool = False, without: Path | None = None
) -> Source:
    if path is None or not path.is_dir():
        return absent(setting, path, "folder")
    names = [name for name in names_in(path) if is_photo(name) or not photos_only]
    if without and without.is_relative_to(path):
        left_out = without.relative_to(path).as_posix()
        names = [name for name in names if name.rpartition("/")[0] != left_out]
    if not names:
        return absent(setting, path, "photo in" if photos_only else "file in")
    return user_files(path, names)


def absent(setting: str, path: Path | None, noun: str) -> Source:
    if path is None:
        remedy = "Give it in your config file, or add `base: config.yaml` to build on the demo."
        return Source(Path(), fault=f"{setting} is not set. {remedy}")
    remedy = f"Put it there, or change data_dir or {setting}."
    return Source(path, fault=f"{setting}: there is no {noun} {path}. {remedy}")


def user_files(root: Path, names: Sequence[str]) -> Source:
    question = [str(root.absolute()), names, list(_stamps(root, names).values())]
    digest = remembered(question, lambda: fingerprint(list(file_digests(root, names).items())))
    return Source(root, digest, names=names)


def file_digests(root: Path, names: Iterable[str]) -> dict[str, str]:
    """Return the digests of those files that exist. Each is read again only once it changes."""
    table, stamps = REMEMBERED / f"{fingerprint(str(root.absolute()))}.files", _stamps(root, names)
    known = _recall(table) or {}
    changed = (name for name, stamp in stamps.items() if known.get(name, [])[:2] != stamp)
    new: dict[str, Any] = {
        name: [*stamps[name], _digest(root / name)] for name in in_stored_order(root, changed)
    }
    if new:
        with FileLock(REMEMBERED / "lock"):  # The jobs of a cluster add to it at once.
            write_json(table, (_recall(table) or {}) | new, indent=None)
    return {name: digest for name in stamps if (digest := (new.get(name) or known[name])[2])}


def _digest(path: Path) -> str | None:
    return member_digest(*inside) if (inside := locate(path)) else file_digest(path)


def remembered[T](question: Any, answer: Callable[[], T]) -> T:
    if (found := _recall(file := REMEMBERED / fingerprint(question))) is None:
        found = answer()
        with FileLock(REMEMBERED / "lock"):
            write_json(file, found, indent=None)
    return found


def _recall(file: Path) -> Any:
    with suppress(CvlnmError):  # What is missing or damaged is worked out again.
        return read_json(file)


def _stamps(root: Path, names: Iterable[str]) -> dict[str, list[int]]:
    """With plain strings, since a Path for each of COCO's photos would take seconds."""
    start, stamps = str(root), {}
    for name in names:
        path = start if name == "." else os.path.join(start, name)  # noqa: PTH118
        with suppress(FileNotFoundError, NotADirectoryError):
            stat = os.stat(inside[0] if (inside := locate(path)) else path)  # noqa: PTH116
            stamps[name] = [stat.st_size, stat.st_ctime_ns]
    return stamps
