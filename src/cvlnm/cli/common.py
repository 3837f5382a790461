"""What the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from cvlnm.errors import CvlnmError

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")]


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except CvlnmError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
