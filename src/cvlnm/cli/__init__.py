"""The `cvlnm` command. Each command imports what it needs itself, so that help comes at once."""

from importlib.metadata import version
from typing import Annotated

import typer

from cvlnm.cli import captions, compare, export, scores, serve, study, workspace
from cvlnm.files.progress import hide_library_bars

app = typer.Typer(
    help="Image captioning with collocated neural modules and deliberation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"cvlnm {version('cvlnm')}")
        raise typer.Exit


VERSION = typer.Option("--version", help="Print the version.", callback=print_version)


@app.callback()
def before_any_command(_: Annotated[bool, VERSION] = False) -> None:
    hide_library_bars()


for command in (
    workspace.init,
    captions.caption,
    export.export,
    serve.serve,
    scores.score,
    compare.compare,
    workspace.runs,
):
    app.command()(command)

study_app = typer.Typer(no_args_is_help=True, help="Have people judge pairs of captions.")
study_app.command()(study.page)
study_app.command()(study.tally)
app.add_typer(study_app, name="study")
