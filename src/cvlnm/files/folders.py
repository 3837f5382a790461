"""A model folder may come from a stranger, or arrive damaged."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cvlnm.errors import CvlnmError

COPY_AGAIN = "Copy the whole model folder again."


@contextmanager
def naming_file_in_errors(path: Path, remedy: str = COPY_AGAIN) -> Iterator[None]:
    """Blame any error on this file, since each library that reads one fails in its own way."""
    try:
        yield
    except CvlnmError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {str(error).strip().removesuffix('.')}"
        raise CvlnmError(f"{path} cannot be used ({reason}). {remedy}") from error


def copy_folder(source: Path, target: Path) -> None:
    """Copy all but the hidden files. Unlike with `copytree`, the copies follow the umask."""
    for file in _entries(source):
        (copy := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def weight_files(folder: Path) -> list[Path]:
    if not (files := sorted(folder.glob("[!.]*.safetensors"))):
        raise CvlnmError(f"{folder} has no weights.safetensors or model.safetensors. {COPY_AGAIN}")
    return files


def check_self_contained(folder: Path) -> None:
    """All its files are plain, readable and its own. Hidden ones are never read or copied."""
    try:
        homes = _allowed_link_folders(folder.resolve())
        for file in _entries(folder):
            if not (file.is_file() and any(map(file.resolve().is_relative_to, homes))):
                raise CvlnmError(
                    f"{file} is neither a plain file nor a link to one inside {folder}. "
                    "Put the file itself in its place."
                )
            file.open("rb").close()
    except OSError as error:
        raise CvlnmError(
            f"{error.filename}: {error.strerror}. Check the path and its permissions."
        ) from error


def _entries(folder: Path) -> Iterator[Path]:
    for parent, folders, files in folder.walk(on_error=_raise):  # A link counts as a file.
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (parent / name for name in files if not name.startswith("."))


def _raise(error: OSError) -> None:
    raise error


def _allowed_link_folders(folder: Path) -> list[Path]:
    """A Hugging Face cache links each file to a blob of its repository, or of the whole cache."""
    homes = [folder]
    for parent in folder.parents:
        if parent.match("*--*/snapshots"):
            homes += [parent.parent / "blobs", parent.parent.parent / "blobs"]
    return homes
