"""`cvlnm compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from cvlnm.cli.common import AsJson, CaptionsColumn, Column, chosen_columns, reporting_errors


def compare(
    a: Annotated[
        Path,
        typer.Argument(help="An experiment's folder such as results/cvlnm, or a file of captions."),
    ],
    b: Annotated[Path, typer.Argument(help="Another, over the same images.")],
    as_json: AsJson = False,
    references: Annotated[
        Path | None, typer.Option(help="For two files of captions: their references.")
    ] = None,
    tokenizer: Annotated[
        Literal["ptb", "simple", "unicode", "characters"] | None,
        typer.Option(help="For two files of captions. For English, the default is ptb."),
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="For two files of captions: its code, such as de or zh.")
    ] = None,
    column: Column = None,
    captions_column: CaptionsColumn = None,
) -> None:
    """Give each score of B minus that of A, with a paired bootstrap interval."""
    from cvlnm.cli.tables import comparison_table
    from cvlnm.evaluation.file_comparison import compare_any

    with reporting_errors():
        of_references = chosen_columns("--column", column)
        of_captions = chosen_columns("--captions-column", captions_column)
        result = compare_any(a, b, references, tokenizer, language, of_references, of_captions)
    typer.echo(json.dumps(asdict(result), indent=2) if as_json else comparison_table(result))
