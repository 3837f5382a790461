"""Reading JSON files that have a format's version, or a typed record."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from cvlnm.errors import CvlnmError
from cvlnm.files.folders import COPY_AGAIN, naming_file_in_errors
from cvlnm.files.text import read_json

MEND = "Mend or replace it."


def read_record[Record: BaseModel](
    path: Path, kind: type[Record], remedy: str, format: int | None = None
) -> Record:
    content = read_any(path, remedy)
    if not isinstance(content, dict):
        raise CvlnmError(f"{path} holds no JSON object. {remedy}")
    if format is not None and "format" in content:
        check_format(path, content["format"], format)
    return validated(path, content, kind, remedy)


def read_description[Record: BaseModel](path: Path, kind: type[Record], newest: int) -> Record:
    """Read and validate a JSON file of a model folder, which must state its format."""
    return validated(path, read_versioned(path, newest, COPY_AGAIN), kind)


def read_versioned(path: Path, supported: int, remedy: str = MEND) -> dict[str, Any]:
    content = read_any(path, remedy)
    found = content.get("format") if isinstance(content, dict) else None
    check_format(path, found, supported, remedy)
    return content


def read_any(path: Path, remedy: str = COPY_AGAIN) -> Any:
    with naming_file_in_errors(path, remedy):
        return read_json(path, remedy)


def validated[T](path: Path, content: Any, kind: type[T], remedy: str = COPY_AGAIN) -> T:
    try:
        return TypeAdapter(kind).validate_python(content)
    except ValidationError as error:
        fault = error.errors()[0]
        place = f", {'.'.join(map(str, fault['loc']))}" if fault["loc"] else ""
        message = fault["msg"].removeprefix("Value error, ")
        raise CvlnmError(f"{path}{place}: {message}. {remedy}") from error


def check_format(path: Path, found: object, supported: int, remedy: str = MEND) -> None:
    """Raise unless the file's format is `supported`, which is the newest, or an earlier one."""
    if found is None:
        raise CvlnmError(f"{path} states no format, so it is damaged or not cvlnm's. {remedy}")
    if str(found) not in map(str, range(1, supported + 1)):
        raise CvlnmError(
            f"{path} has format {found}, and this cvlnm reads none after format {supported}. "
            "Upgrade to the version of cvlnm that wrote it."
        )
