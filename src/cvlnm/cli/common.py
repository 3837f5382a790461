"""The options that several commands share, and how they report errors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cvlnm.errors import CvlnmError
from cvlnm.files.atomic import explaining_refusals

if TYPE_CHECKING:
    from cvlnm.evaluation.records import ColumnChoice

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")]
Model = Annotated[
    str,
    typer.Argument(
        help="A model folder, such as results/cvlnm/model, or with --revision a name on the Hub."
    ),
]
Revision = Annotated[
    str | None,
    typer.Option(help="Download MODEL from the Hugging Face Hub, at this branch, tag or commit."),
]
Device = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option(help="Where networks run. auto takes a GPU if it can."),
]
Precision = Annotated[
    Literal["fp32", "bf16", "auto"] | None,
    typer.Option(help="auto is bf16 where that is faster. By default it is as in evaluation."),
]
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Let the model run its own Python files.")
]
Column = Annotated[
    list[str] | None,
    typer.Option(help="A column of the references with an unusual name, as in caption=refs."),
]
CaptionsColumn = Annotated[
    list[str] | None,
    typer.Option(help="A column of the scored captions with an unusual name, as in caption=hyp."),
]


def chosen_columns(flag: str, pairs: Sequence[str] | None) -> "ColumnChoice":
    from pydantic import ValidationError

    from cvlnm.evaluation.records import ColumnChoice
    from cvlnm.settings.data import ColumnSettings

    roles = ColumnSettings.model_fields
    chosen = {role: name for role, _, name in (pair.partition("=") for pair in pairs or ())}
    for role in (role for role, name in chosen.items() if not (role in roles and name)):
        raise CvlnmError(f"{flag} {role}: write ROLE=NAME, with one of {', '.join(roles)}.")
    try:
        return ColumnChoice(ColumnSettings.model_validate(chosen), flag)
    except ValidationError as error:
        fault = error.errors()[0]
        raise CvlnmError(f"{flag} {fault['loc'][0]}: {fault['msg']}.") from None


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        with explaining_refusals(Path.cwd()):
            yield
    except CvlnmError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
