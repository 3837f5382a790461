"""`cvlnm caption`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cvlnm.cli.common import AllowCode, AsJson, Device, Model, Precision, Revision, reporting_errors
from cvlnm.errors import CvlnmError

if TYPE_CHECKING:
    from cvlnm.captioner import Caption, Word


def _several(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Several captions of each photo")


def _writing(help: str, *flags: str) -> Any:
    return typer.Option(*flags, help=help, rich_help_panel="Writing files")


def _constraint(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Constraints, in place of the model's own")


def caption(
    model: Model,
    images: Annotated[list[Path], typer.Argument(help="Photos, or folders to search for them.")],
    as_json: AsJson = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each word's module, region and triplet.")
    ] = False,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Add the CIDEr-D that the model expects to score.")
    ] = False,
    prompt: Annotated[str | None, typer.Option(help="What an untuned captioner is asked.")] = None,
    output: Annotated[
        str | None, _writing("A .csv, .jsonl or .parquet file, or txt or xmp beside each photo.")
    ] = None,
    given: Annotated[
        Path | None, _writing("A file of captions to write in place of new ones.")
    ] = None,
    overwrite: Annotated[
        bool, _writing("Replace the captions that are there already.", "--overwrite")
    ] = False,
    revision: Revision = None,
    device: Device = "auto",
    precision: Precision = None,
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

    from cvlnm.captioner import CaptionStream, with_options, with_progress
    from cvlnm.data.images import UnreadablePhoto, read_image
    from cvlnm.opening import open_model
    from cvlnm.settings.decoding import SampleSettings

    paths, faults = _photos_in(images)

    def readable(some: Sequence[Path]) -> Iterator[tuple[Path, Image.Image]]:
        for path in with_progress(some):
            try:
                yield path, read_image(path)
            except UnreadablePhoto as fault:
                faults.append(f"{fault}. Replace it, or leave it out.")

    def stream() -> CaptionStream:
        opened = CaptionStream(*open_model(model, revision, device, precision, allow_code, prompt))
        return opened.constrained(
            {"prefix": prefix, "min_length": min_length, "no_repeat": no_repeat}
        )

    def captioned(some: Sequence[Path], is_rated: bool) -> Iterator[tuple[Path, "Caption"]]:
        return stream()(readable(some), explain, is_rated)

    several = {"count": count, "method": method, "seed": seed, "diversity": diversity}
    several |= {"temperature": temperature, "top_k": top_k, "top_p": top_p}
    samples = any(option is not None for option in several.values())
    with reporting_errors():
        if (given or overwrite) and not output:
            raise CvlnmError("--given and --overwrite are for writing files. Add --output.")
        if (output and (as_json or explain or samples)) or (confidence and samples):
            raise CvlnmError(
                "--output and --confidence are for one caption of each photo, and --output prints "
                "nothing. Remove them, or the options for printing and for several captions."
            )
        if output:
            from cvlnm.cli.caption_output import write_captions

            write_captions(output, paths, captioned, given, overwrite)
        elif samples:
            settings = with_options(SampleSettings(), several)
            _print(stream().samples(readable(paths), explain, settings), as_json)
        else:
            _print(((path, [x]) for path, x in captioned(paths, confidence)), as_json)
    for fault in faults:
        typer.echo(f"Error: {fault}", err=True)
    raise typer.Exit(1 if faults else 0)


def _print(results: Iterable[tuple[Path, Sequence["Caption"]]], as_json: bool) -> None:
    from tqdm import tqdm

    from cvlnm.captioner import as_record

    if as_json:
        records = ({"image": str(path)} | as_record(x) for path, own in results for x in own)
        texts = _as_json_list(records)
    else:
        texts = (
            "\n".join([typer.format_filename(x), *map(_as_text, own), ""]) for x, own in results
        )
    for text in texts:
        with tqdm.external_write_mode():
            typer.echo(text, nl=False)  # It flushes, so a kill loses nothing that is finished.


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
    figure = result.confidence if result.log_probability is None else result.log_probability
    total = "" if figure is None else f"  ({figure:.2f})"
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
