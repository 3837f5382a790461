"""`cvlnm export`."""

from pathlib import Path
from typing import Annotated

import typer

from cvlnm.cli.common import AllowCode, Model, Revision, reporting_errors
from cvlnm.runtime.requirements import EXPORT


def export(
    model: Model,
    out: Annotated[Path, typer.Argument(help="The file to write, such as captioner.onnx.")],
    beam: Annotated[
        int | None,
        typer.Option(min=1, help="Search with this beam, not as decoding.json says. 1 is greedy."),
    ] = None,
    revision: Revision = None,
    allow_code: AllowCode = False,
) -> None:
    """Write a grid model, with its backbone and its search, as one ONNX file."""
    with reporting_errors():
        for requirement in EXPORT:
            requirement.check("cvlnm export")
        from cvlnm.export.file import export_model

        export_model(model, revision, out, beam, allow_code)
    typer.echo(f"Wrote {typer.format_filename(out)} ({out.stat().st_size / 1e6:.1f} MB).")
