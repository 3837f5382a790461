"""The input files: where they are, whether they are there, and what they hold."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from cvlnm.data.photos import read_karpathy
from cvlnm.files import file_digest, fingerprint, read_json, write_json

if TYPE_CHECKING:
    from cvlnm.pipeline.step import Step

REMEMBERED = Path(".snakemake/cvlnm-inputs")


@dataclass(frozen=True)
class Source:
    """A file or folder that a step reads and never writes."""

    path: Path
    digest: str = ""
    """Of the content. A generated file has none: the key of the step that writes it stands in."""
    fault: str = ""
    """Why it cannot be read, with the remedy."""
    made_by: tuple["Step", ...] = ()
    """The steps that download it. A file of the user's has none."""


@cache
def user_file(setting: str, path: Path | None) -> Source:
    if path is None or not path.is_file():
        return absent(setting, path, "file")
    return Source(path, content_digest(path, [path]))


@cache
def user_folder(
    setting: str, path: Path | None, photos_only: bool = False, without: Path | None = None
) -> Source:
    if path is None or not path.is_dir():
        return absent(setting, path, "folder")
    files = files_in(path)
    if photos_only:
        files = list(filter(is_photo, files))
    if without:
        files = [file for file in files if file.parent != without]
    if not files:
        return absent(setting, path, "photo in" if photos_only else "file in")
    return Source(path, content_digest(path, files))


@cache
def captioned_photos(folder: Path | None, captions: Source, may_be_missing: bool) -> Source:
    """Only the photos that the captions name count, so others can come and go."""
    if folder is None or not folder.is_dir():
        return absent("data.images", folder, "folder")
    if captions.fault:
        return Source(folder, fault=captions.fault)
    names = remembered(
        [captions.digest], lambda: sorted(photo.file for photo in read_karpathy(captions.path))
    )
    present = [folder / name for name in names if (folder / name).is_file()]
    if len(present) < (1 if may_be_missing else len(names)):
        first = next(folder / name for name in names if not (folder / name).is_file())
        return Source(
            folder,
            fault=f"data.images: {len(names) - len(present)} of the {len(names)} photos in "
            f"{captions.path} are missing, such as {first}. Put them there, change data.images, "
            "or set features.skip_damaged to true.",
        )
    return Source(folder, content_digest(folder, present))


def absent(setting: str, path: Path | None, noun: str) -> Source:
    if path is None:
        remedy = "Give it in your config file, or add `base: config.yaml` to build on the demo."
        return Source(Path(), fault=f"{setting} is not set. {remedy}")
    remedy = f"Put it there, or change data_dir or {setting}."
    return Source(path, fault=f"{setting}: there is no {noun} {path}. {remedy}")


def is_photo(file: Path) -> bool:
    return file.suffix.lower() in Image.registered_extensions()


def files_in(folder: Path) -> list[Path]:
    return sorted(
        file
        for parent, _, names in os.walk(folder, followlinks=True)
        for file in (Path(parent, name) for name in names if not name.startswith("."))
        if file.exists()
    )


def content_digest(root: Path, files: list[Path]) -> str:
    """Files are read once, and again only after their sizes or times change."""
    stats = zip(files, map(os.stat, files), strict=True)
    stamps = [(str(file.absolute()), stat.st_size, stat.st_ctime_ns) for file, stat in stats]
    return remembered(
        [str(root), stamps],
        lambda: fingerprint([(os.path.relpath(file, root), file_digest(file)) for file in files]),
    )


def remembered_digest(file: Path) -> str:
    stat = file.stat()
    stamp = str(file.absolute()), stat.st_size, stat.st_ctime_ns
    return remembered(stamp, lambda: file_digest(file))


def remembered[T](question: Any, answer: Callable[[], T]) -> T:
    file = REMEMBERED / fingerprint(question)
    if not file.exists():
        write_json(file, answer(), indent=None)
    return read_json(file)
