"""The input files: where they are, whether they are there, and what they hold."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cvlnm.files import file_digest, fingerprint, read_json, write_json

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"})
KNOWN_DIGESTS = Path(".snakemake/cvlnm-digests")


@dataclass(frozen=True)
class Source:
    """A file or folder that a step reads and never writes."""

    path: Path
    digest: str = ""
    """Of the content. A generated file has none: the key of the step that writes it stands in."""
    fault: str = ""
    """Why it cannot be read, with the remedy."""


@cache
def user_source(setting: str, path: Path | None, kind: str = "file") -> Source:
    """`kind` is "file", "folder", or "photos" for a folder in which only the photos count."""
    noun = "file" if kind == "file" else "folder"
    if path is None:
        return Source(
            Path(),
            fault=f"{setting} is not set. Name the {noun} in your config file, "
            "or add `base: config.yaml` to build on the demo.",
        )
    if not (path.is_file() if kind == "file" else path.is_dir()):
        return Source(
            path,
            fault=f"{setting}: there is no {noun} {path}. "
            f"Put it there, or change data_dir or {setting}.",
        )
    files = [path] if kind == "file" else files_in(path, photos_only=kind == "photos")
    return Source(path, content_digest(path, files))


def files_in(folder: Path, photos_only: bool = False) -> list[Path]:
    return sorted(
        file
        for parent, _, names in os.walk(folder, followlinks=True)
        for file in (Path(parent, name) for name in names if not name.startswith("."))
        if (not photos_only or file.suffix.lower() in PHOTO_SUFFIXES) and file.exists()
    )


def content_digest(root: Path, files: list[Path]) -> str:
    """Files are read once, and again only after their sizes or times change."""
    stamps = [
        (str(file), stat.st_size, stat.st_ctime_ns) for file in files for stat in [file.stat()]
    ]
    known = KNOWN_DIGESTS / fingerprint(str(root.absolute()), stamps)
    if not known.exists():
        digests = [(file.relative_to(root).as_posix(), file_digest(file)) for file in files]
        write_json(known, fingerprint(digests))
    return read_json(known)
