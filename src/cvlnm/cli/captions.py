"""`cvlnm caption`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cvlnm.cli.common import AsJson, reporting_errors
from cvlnm.cli.model_options import AllowCode, Device, Model, Precision, Revision

if TYPE_CHECKING:
    from cvlnm.captioner import Caption, Word


def caption(
    model: Model,
    images: Annotated[list[Path], typer.Argument(help="Photos, or folders to search for them.")],
    as_json: AsJson = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each word's module, region and triplet.")
    ] = False,
    revision: Revision = None,
    device: Device = "auto",
    precision: Precision = "fp32",
    allow_code: AllowCode = False,
) -> None:
    """Caption photos. The exit status is 1 if any could not be read."""
    from PIL import Image
    from tqdm import tqdm

    from cvlnm.captioner import CaptionStream, as_record, open_model_folder, with_progress
    from cvlnm.data.images import UnreadablePhoto, read_image

    paths, faults = _photos_in(images)

    def readable() -> Iterator[tuple[Path, Image.Image]]:
        for path in with_progress(paths):
            try:
                yield path, read_image(path)
            except UnreadablePhoto as fault:
                faults.append(f"{fault}. Replace it, or leave it out.")

    records = []
    with reporting_errors():
        stream = CaptionStream(*open_model_folder(model, revision, device, precision, allow_code))
        for path, result in stream(readable(), explain):
            if as_json:
                records.append({"image": str(path)} | as_record(result))
            else:
                with tqdm.external_write_mode():
                    typer.echo(_as_text(path, result))
    if as_json:
        typer.echo(json.dumps(records, indent=2))
    for fault in faults:
        typer.echo(f"Error: {fault}", err=True)
    raise typer.Exit(1 if faults else 0)


def _photos_in(given: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """And the faults. In a folder, a photo is known by its name or else by its content."""
    from cvlnm.data.images import stated_size
    from cvlnm.data.names import is_photo, names_in

    paths, faults = [], []
    for path in given:
        if not path.is_dir():
            paths.append(path)
            continue
        try:
            files = [path / name for name in names_in(path, broken_links=True)]
        except OSError as error:
            faults.append(f"{error.filename}: {error.strerror}. Give the folders that can be read.")
            continue
        found = [file for file in files if is_photo(file.name) or any(stated_size(file))]
        paths += found
        faults += [f"{path} has no photo in it. Give another folder."] * (not found)
    return paths, faults


def _as_text(path: Path, result: "Caption") -> str:
    lines = [typer.format_filename(path)]
    for label, text, words in (
        ("caption", result.caption, result.words),
        ("draft", result.draft, result.draft_words),
    ):
        lines += [f"  {label + ':':9}{text}", *map(_word_line, words or ())]
    return "\n".join(lines)


def _word_line(word: "Word") -> str:
    box = " ".join(f"{side:4.0f}" for side in word.region or ())
    return (
        f"    {word.text:16}{word.module or '':11}{box}  {', '.join(word.triplet or ())}".rstrip()
    )
