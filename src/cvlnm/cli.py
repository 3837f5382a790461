"""The `cvlnm` command."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import read_scoring_files
from cvlnm.evaluation.coco import Scores, score_captions
from cvlnm.evaluation.tokenizers import Tokenizer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Image captioning with collocated neural modules and deliberation."""


@app.command()
def score(
    captions: Annotated[Path, typer.Argument(help="Captions in COCO's result format.")],
    references: Annotated[
        Path, typer.Option(help="References in COCO's annotation format, or a Karpathy split file.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")] = False,
    tokenizer: Annotated[
        Tokenizer,
        typer.Option(
            help="ptb is what papers use. simple needs no Java and is not tied to English."
        ),
    ] = "ptb",
) -> None:
    """Score captions with BLEU, METEOR, ROUGE-L and CIDEr-D."""
    with _reporting_errors():
        scores = score_captions(*read_scoring_files(captions, references), tokenizer)
    typer.echo(json.dumps(asdict(scores), indent=2) if as_json else _score_table(scores))


def _score_table(scores: Scores) -> str:
    rows = [f"{'Metric':<8} {'x 100':>6}"]
    rows += [f"{metric:<8} {100 * value:6.1f}" for metric, value in scores.scores.items()]
    rows += [f"{metric:<8} skipped. {reason}" for metric, reason in scores.skipped.items()]
    return "\n".join(rows)


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except CvlnmError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
