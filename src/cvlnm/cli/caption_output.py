"""`cvlnm caption --output`: which photos still need a caption, and where it goes."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from cvlnm.data.captions import read_entries
from cvlnm.data.names import NameIndex
from cvlnm.errors import CvlnmError
from cvlnm.reporting.caption_side_files import KINDS, SideFiles
from cvlnm.reporting.caption_tables import SUFFIXES, CaptionTable
from cvlnm.settings.data import ColumnSettings

if TYPE_CHECKING:
    from cvlnm.captioner import Caption

type Captioning = Callable[[Sequence[Path], bool], Iterable[tuple[Path, "Caption"]]]
"""Loads the model, and captions these photos, with or without a confidence."""


def write_captions(
    output: str, photos: Sequence[Path], caption: Captioning, given: Path | None, overwrite: bool
) -> None:
    sink = _sink_for(output, overwrite)
    photos = list({os.path.abspath(photo): photo for photo in photos}.values())  # noqa: PTH100
    wanted = [photo for photo in photos if not sink.has(photo) or overwrite]
    taken = _given_captions(given, wanted, photos) if given else {}
    rest = [photo for photo in wanted if photo not in taken]
    results = caption(rest, sink.takes_confidence) if rest else ()  # Before anything is changed.
    if wanted:
        sink.begin(wanted)
        try:
            for photo, text in taken.items():
                sink.add(photo, text, None)
            for photo, result in results:
                sink.add(photo, result.caption, result.confidence)
        finally:
            sink.end()
    if done := len(photos) - len(wanted):
        typer.echo(f"{done:,} photos had a caption already. --overwrite replaces them.", err=True)


def _sink_for(output: str, overwrite: bool) -> CaptionTable | SideFiles:
    if (kind := output.lower().removeprefix(".")) in KINDS:
        return SideFiles(kind, overwrite)
    if Path(output).suffix.lower() in SUFFIXES:
        return CaptionTable(Path(output))
    raise CvlnmError(
        f"--output: give a file that ends in {', '.join(SUFFIXES)}, or one of the words "
        f"{' and '.join(KINDS)} for a file beside each photo."
    )


def _given_captions(file: Path, wanted: Sequence[Path], photos: Sequence[Path]) -> dict[Path, str]:
    """Return each wanted photo's first caption. The file may leave out any leading folders."""
    tails = (
        (Path(*x.absolute().parts[n:]), x) for x in photos for n in range(len(x.absolute().parts))
    )
    near = ((os.path.relpath(photo, file.parent), photo) for photo in photos)
    indexes = NameIndex(near), NameIndex((tail.as_posix(), photo) for tail, photo in tails)
    found: dict[Path, str] = {}
    for entry in (entry for entry in read_entries(file, ColumnSettings()) if entry.references):
        match indexes[0].candidates(entry.file) or indexes[1].candidates(entry.file):
            case [photo]:
                found.setdefault(photo, entry.references[0])
            case [one, another, *_]:
                fault = f"{entry.file} could be {one} or {another}. Write which."
                raise CvlnmError(f"{file}: {entry.place}: {fault}")
    if not found:
        raise CvlnmError(f"--given: {file} has a caption of none of these photos. Check its names.")
    return {photo: found[photo] for photo in wanted if photo in found}
