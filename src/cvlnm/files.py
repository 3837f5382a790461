"""Reading and writing the project's files."""

import errno
import hashlib
import json
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError


def read_json(path: Path, remedy: str = "Mend or replace it.") -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise CvlnmError(f"{path} is not valid JSON: {error}. {remedy}") from error


def read_lines(path: Path) -> list[str]:
    """Of a text file of the user's, whatever its line ends. Joined files have several BOMs."""
    try:
        return path.read_text(encoding="utf-8").replace("\ufeff", "").split("\n")
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CvlnmError(
            f"{path}: line {line} is not UTF-8 text. Save the file as UTF-8, which a spreadsheet "
            'calls "CSV UTF-8".'
        ) from None


def read_versioned(path: Path, supported: int) -> dict[str, Any]:
    content = read_json(path)
    check_format(path, content.get("format") if isinstance(content, dict) else None, supported)
    return content


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    with replacing(path) as partial:
        text = json.dumps(content, indent=indent, ensure_ascii=False)
        partial.write_text(text + "\n", encoding="utf-8")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which becomes `path` only once it is whole."""
    partial = path.with_name(path.name + ".partial")
    with naming_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
    except CvlnmError:
        raise
    except Exception as error:
        # torch, h5py and safetensors each wrap the system's error in a type of their own.
        report = "".join(traceback.format_exception(error))
        if not any(os.strerror(code) in report for code in (errno.ENOSPC, errno.EDQUOT)):
            raise
        raise CvlnmError(
            f"{path} cannot be written, because the disk or your quota is full. All finished work "
            "is kept. Free some space, as with `cvlnm runs --prune`, and run the same command."
        ) from error


def check_format(path: Path, found: object, supported: int) -> None:
    if str(found) != str(supported):
        raise CvlnmError(
            f"{path} has format {found}, and this cvlnm reads format {supported}. "
            "Upgrade to the version of cvlnm that wrote it."
        )


def file_digest(path: Path | str) -> str:
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*parts: Any) -> str:
    """A short, stable name for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]
