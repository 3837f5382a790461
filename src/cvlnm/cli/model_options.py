"""The options of the commands that open a model folder."""

from typing import Annotated, Literal

import typer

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
    Literal["fp32", "bf16", "auto"], typer.Option(help="auto is bf16 where that is faster.")
]
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Let the model run its own Python files.")
]
