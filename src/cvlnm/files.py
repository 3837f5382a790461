"""Reading and writing the project's files."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise CvlnmError(f"{path} is not valid JSON: {error}. Mend or replace it.") from error


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    with replacing(path) as partial:
        text = json.dumps(content, indent=indent, ensure_ascii=False)
        partial.write_text(text + "\n", encoding="utf-8")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    yield partial
    partial.replace(path)


def check_format(path: Path, found: object, supported: int) -> None:
    if str(found) != str(supported):
        raise CvlnmError(
            f"{path} has format {found}, and this cvlnm reads format {supported}. "
            "Use the version of cvlnm that wrote it."
        )


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*parts: Any) -> str:
    """A short, stable name for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]
