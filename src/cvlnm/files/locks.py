"""Locks that the kernel holds for a process, so that they end with it however it dies."""

import fcntl
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from cvlnm.errors import CvlnmError

GRACE_SECONDS = 2
"""A lock is awaited this long, since its holder may be dying or only checking it."""


def locked(path: Path, refusal: str) -> AbstractContextManager:
    try:
        return FileLock(path).acquire(timeout=GRACE_SECONDS)
    except Timeout:
        raise CvlnmError(refusal) from None


def is_locked(path: Path) -> bool:
    """Tell if a process holds the lock, without write access. It is false where locks fail."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
