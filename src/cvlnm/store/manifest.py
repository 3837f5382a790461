"""The digests of what a finished step wrote, so that a change to its files shows."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel

from cvlnm.data.names import names_in
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest
from cvlnm.files.records import read_record
from cvlnm.files.text import write_json

FORMAT, FILE = 1, "manifest.json"


class Manifest(BaseModel):
    format: int = FORMAT
    files: dict[str, str] = {}

    @staticmethod
    def of(folder: Path) -> "Manifest":
        file = folder / FILE
        return read_record(file, Manifest, "Delete it.", FORMAT) if file.exists() else Manifest()


def record(folder: Path, outputs: Iterable[Path]) -> None:
    files = (file for output in outputs for file in _files_in(output))
    digests = {str(file.relative_to(folder)): file_digest(file) for file in files}
    write_json(folder / FILE, Manifest(files=digests).model_dump())


def verify(outputs: Iterable[Path]) -> None:
    """Refuse any output of a step that is no longer as its job left it."""
    for output in outputs:
        for name, digest in Manifest.of(output.parent).files.items():
            file = output.parent / name
            if file.is_relative_to(output) and not (file.is_file() and file_digest(file) == digest):
                raise damaged(file, output)


def damaged(file: Path, output: Path) -> CvlnmError:
    return CvlnmError(
        f"{file} is missing or damaged. Delete {output} and run the same command, which makes "
        "it again. A model comes back from its checkpoint."
    )


def _files_in(output: Path) -> Iterator[Path]:
    return (output / name for name in (names_in(output) if output.is_dir() else ["."]))
