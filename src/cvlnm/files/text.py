"""Reading and writing text and JSON."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.files.atomic import replacing

_CONTAINERS = {list, dict}


def read_json(
    path: Path, remedy: str = "Mend or replace it.", limit: int | None = limits.ANNOTATION_BYTES
) -> Any:
    if limit is not None:
        limits.check_size(path, limit)
    try:
        return parse_json(path.read_bytes())
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise CvlnmError(f"{path} is not valid JSON: {error}. {remedy}") from error


def parse_json(text: str | bytes) -> Any:
    """Parse JSON, and raise a `ValueError` if it is invalid or nested too deeply."""
    try:
        content = json.loads(text)
    except RecursionError:
        raise ValueError(limits.TOO_DEEP) from None
    level = [[content]]
    for _ in range(limits.DEPTH + 1):
        values = chain.from_iterable(x.values() if isinstance(x, dict) else x for x in level)
        if not (level := [value for value in values if type(value) in _CONTAINERS]):
            return content
    raise ValueError(limits.TOO_DEEP)


def read_lines(path: Path) -> list[str]:
    """Read a UTF-8 file's lines, whatever their ends. All BOMs go, as joined files have several."""
    limits.check_size(path, limits.TEXT_BYTES)
    try:
        text = path.read_text(encoding="utf-8").replace("\ufeff", "")
    except OSError as error:
        raise CvlnmError(f"{path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CvlnmError(
            f"{path}: line {line} is not UTF-8 text. Save the file as UTF-8, which a spreadsheet "
            'calls "CSV UTF-8".'
        ) from None
    if text.count("\n") > limits.LINES:
        raise CvlnmError(
            f"{path} has more than the limit of {limits.LINES:,} lines. Give a part of it."
        )
    lines = text.split("\n")
    for number, content in enumerate(lines, 1):
        limits.check_line(path, number, content)
    return lines


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    with replacing(path) as partial:
        text = json.dumps(content, indent=indent, ensure_ascii=False)
        partial.write_text(text + "\n", encoding="utf-8")
