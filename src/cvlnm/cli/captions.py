"""`cvlnm caption`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cvlnm.cli.common import AllowCode, AsJson, Device, Model, Precision, Revision, reporting_errors

if TYPE_CHECKING:
    from cvlnm.captioner import Caption, Word


def _several(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Several captions of each photo")


def _constraint(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Constraints, in place of the model's own")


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
    count: Annotated[int | None, _several("How many. Any option here alone gives 5.")] = None,
    method: Annotated[
        Literal["random", "beam", "diverse"] | None,
        _several("Random draws (the default), the n best, or diverse beam search."),
    ] = None,
    temperature: Annotated[float | None, _several("Below 1, likely words gain.")] = None,
    top_k: Annotated[int | None, _several("Draw from this many likeliest words.")] = None,
    top_p: Annotated[float | None, _several("Draw from the nucleus of this probability.")] = None,
    seed: Annotated[int | None, _several("Of the draws. It is 0 unless given.")] = None,
    diversity: Annotated[float | None, _several("The penalty of diverse beam search.")] = None,
    prefix: Annotated[str | None, _constraint("Words that begin every caption.")] = None,
    min_length: Annotated[int | None, _constraint("The fewest words, or pieces.")] = None,
    no_repeat: Annotated[int | None, _constraint("No run of this many comes twice.")] = None,
) -> None:
    """Caption photos. The exit status is 1 if any could not be read."""
    from PIL import Image
    from tqdm import tqdm

    from cvlnm.captioner import (
        CaptionStream,
        as_record,
        open_model_folder,
        with_options,
        with_progress,
    )
    from cvlnm.data.images import UnreadablePhoto, read_image
    from cvlnm.settings.decoding import SampleSettings

    paths, faults = _photos_in(images)

    def readable() -> Iterator[tuple[Path, Image.Image]]:
        for path in with_progress(paths):
            try:
                yield path, read_image(path)
            except UnreadablePhoto as fault:
                faults.append(f"{fault}. Replace it, or leave it out.")

    several = {"count": count, "method": method, "seed": seed, "diversity": diversity}
    several |= {"temperature": temperature, "top_k": top_k, "top_p": top_p}
    with reporting_errors():
        settings = with_options(SampleSettings(), several)
        stream = CaptionStream(*open_model_folder(model, revision, device, precision, allow_code))
        stream = stream.constrained(
            {"prefix": prefix, "min_length": min_length, "no_repeat": no_repeat}
        )
        if any(option is not None for option in several.values()):
            results = stream.samples(readable(), explain, settings)
        else:
            results = ((path, [result]) for path, result in stream(readable(), explain))
        if as_json:
            texts = _as_json_list(
                {"image": str(path)} | as_record(result) for path, own in results for result in own
            )
        else:
            texts = (
                "\n".join([typer.format_filename(path), *map(_as_text, own), ""])
                for path, own in results
            )
        for text in texts:
            with tqdm.external_write_mode():
                typer.echo(text, nl=False)  # It flushes, so a kill loses nothing that is finished.
    for fault in faults:
        typer.echo(f"Error: {fault}", err=True)
    raise typer.Exit(1 if faults else 0)


def _photos_in(given: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """Return the photos and any faults. In a folder, a name or the content marks a photo."""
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


def _as_json_list(records: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yield a list's text record by record, so that after any of them it lacks only its `]`."""
    before = "["
    for record in records:
        yield f"{before}\n{indent(json.dumps(record, indent=2), '  ')}"
        before = ","
    yield "[]\n" if before == "[" else "\n]\n"


def _as_text(result: "Caption") -> str:
    lines = []
    total = "" if result.log_probability is None else f"  ({result.log_probability:.2f})"
    for label, text, words in (
        ("caption", result.caption + total, result.words),
        ("draft", result.draft, result.draft_words),
    ):
        lines += [f"  {label + ':':9}{text}", *map(_word_line, words or ())]
    return "\n".join(lines)


def _word_line(word: "Word") -> str:
    box = " ".join(f"{side:4.0f}" for side in word.region or ())
    return (
        f"    {word.text:16}{word.module or '':11}{box}  {', '.join(word.triplet or ())}".rstrip()
    )
