"""Replaces a published folder without losing what the user added to it or changed in it.

Snakemake deletes an output before its job. So an earlier job calls `set_aside`, which moves the
folder to a hidden name, and the job itself writes the new one with `renewing`.
"""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path

from pydantic import BaseModel

from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest
from cvlnm.files.records import read_record
from cvlnm.files.text import write_json

FORMAT, RECORD = 1, ".published.json"
SNAKEMAKES = ".snakemake_timestamp"

logger = logging.getLogger(__name__)


class Published(BaseModel):
    format: int = FORMAT
    files: dict[str, str]
    """The digest of each file as it was published."""


def note_unedited(file: Path) -> None:
    _hidden(file, "sha256").write_text(file_digest(file))


def check_unedited(file: Path) -> None:
    """Raise if a published file that invites corrections has changed since `note_unedited`."""
    noted = _hidden(file, "sha256")
    if file.exists() and noted.exists() and noted.read_text() != file_digest(file):
        raise CvlnmError(
            f"You have changed {file}, which a run overwrites. Put your corrections into the file "
            "of data.captions, and then move this one away."
        )


def set_aside(folder: Path) -> None:
    """Move the folder to a hidden name beside it, where `renewing` finds it."""
    before = _hidden(folder, "before")
    if not folder.is_dir() or folder.is_symlink():  # Snakemake removes only the link.
        return
    if before.exists() and (folder / RECORD).exists():  # The folder got all that was added there.
        shutil.rmtree(before)
    elif before.exists():
        before.rename(_place_for_edits(folder))
    folder.rename(before)


@contextmanager
def renewing(folder: Path, own_names: Sequence[str]) -> Iterator[Path]:
    """Yield an empty folder to fill, which then becomes `folder`, with the user's files in it.

    Files that the user changed, or whose names are taken, move to `<folder>-edits/<time>/`.
    `own_names` has patterns for the names that are never the user's, even if nothing takes them.
    """
    new, before = _hidden(folder, "partial"), _hidden(folder, "before")
    shutil.rmtree(new, ignore_errors=True)
    new.mkdir(parents=True)
    yield new
    digests = {name: file_digest(new / name) for name in _names_in(new)}
    record = before / RECORD
    known = read_record(record, Published, "Delete it.", FORMAT).files if record.exists() else {}
    changed = []
    for name in _names_in(before):
        file = before / name
        if not (name in known or name in digests or any(fnmatchcase(name, x) for x in own_names)):
            # It also stays where it was, since Snakemake deletes the output of a job that fails.
            _link(file, new / name)
        elif file.is_file() and file_digest(file) in (known.get(name), digests.get(name)):
            file.unlink()
        else:
            changed.append(name)
    if changed:
        edits = _place_for_edits(folder)
        for name in changed:
            os.renames(before / name, edits / name)
        logger.warning(
            "%s is published anew. Your versions of these files are now in %s: %s",
            *(folder, edits, ", ".join(changed)),
        )
    write_json(new / RECORD, Published(files=digests).model_dump())
    new.rename(folder)


def _hidden(folder: Path, role: str) -> Path:
    return folder.with_name(f".{folder.name}-{role}")


def _place_for_edits(folder: Path) -> Path:
    (edits := folder.with_name(f"{folder.name}-edits")).mkdir(exist_ok=True)
    return edits / f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}"


def _names_in(folder: Path) -> list[str]:
    """List the files, links and empty folders below a folder, hidden ones included."""
    entries = (
        parent / name
        for parent, folders, files in folder.walk()
        for name in (files if files or folders else ["."])
    )
    return sorted({x.relative_to(folder).as_posix() for x in entries} - {".", RECORD, SNAKEMAKES})


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        target.mkdir(exist_ok=True)
        return
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # Some file systems have no hard links.
        shutil.copy2(source, target, follow_symlinks=False)
