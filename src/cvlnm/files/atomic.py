"""Writes that leave a file whole or untouched."""

import errno
import os
import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cvlnm.errors import CvlnmError

FULL = errno.ENOSPC, errno.EDQUOT
MESSAGES = {
    **dict.fromkeys(
        FULL,
        "cannot be written, because the disk or your quota is full. All finished work is kept. "
        "Free some space, as with `cvlnm runs --prune`, and run the same command.",
    ),
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EROFS),
        "may not be read or written. Change its permissions, or work on a copy of your own.",
    ),
    **dict.fromkeys(
        (errno.ENOLCK, errno.EOPNOTSUPP),
        "is on a file system without locks, which keep two jobs from spoiling one run. Have it "
        "mounted with flock, or move the working folder and results_dir to another.",
    ),
}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which becomes `path` only once it is whole."""
    partial = path.with_name(path.name + ".partial")
    with explaining_refusals(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def follow_umask(*files: Path) -> None:
    """Give the files a new file's permissions. safetensors writes for the owner alone."""
    for file in files:
        (probe := file.with_name(f"{file.name}.mode")).touch()
        shutil.copymode(probe, file)
        probe.unlink()


@contextmanager
def explaining_refusals(path: Path) -> Iterator[None]:
    """Gives what the file system refuses a message with a remedy."""
    try:
        yield
    except CvlnmError:
        raise
    except Exception as error:
        # torch, h5py and safetensors each wrap the system's error in a type of their own.
        report = "".join(traceback.format_exception(error))
        for code, message in MESSAGES.items():
            if os.strerror(code) in report:
                place = path if code in FULL else getattr(error, "filename", None) or path
                raise CvlnmError(f"{place} {message}") from error
        raise
