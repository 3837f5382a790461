"""The `cvlnm` command."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import DRAFT, FINAL, read_scoring_files
from cvlnm.evaluation.comparison import compare_experiments
from cvlnm.evaluation.recall import tag_references
from cvlnm.evaluation.resources import Resources
from cvlnm.evaluation.scoring import score_passes, summary
from cvlnm.evaluation.tokenizers import Tokenizer
from cvlnm.pipeline import inventory
from cvlnm.reporting.study import Paper, design_study
from cvlnm.reporting.study_page import write_study
from cvlnm.reporting.tally import tally_answers
from cvlnm.reporting.terminal import comparison_table, score_table, store_table, tally_table
from cvlnm.settings.data import TagSettings

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
study_app = typer.Typer(no_args_is_help=True, help="Have people judge pairs of captions.")
app.add_typer(study_app, name="study")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, not a table.")]


@app.callback()
def main() -> None:
    """Image captioning with collocated neural modules and deliberation."""


@app.command()
def score(
    captions: Annotated[Path, typer.Argument(help="Captions in COCO's result format.")],
    references: Annotated[
        Path, typer.Option(help="References in COCO's annotation format, or a Karpathy split file.")
    ],
    as_json: AsJson = False,
    tokenizer: Annotated[
        Tokenizer,
        typer.Option(
            help="ptb is what papers use. simple needs no Java and is not tied to English."
        ),
    ] = "ptb",
    corenlp: Annotated[
        Path | None, typer.Option(help="For SPICE: the folder of CoreNLP 3.6.0's two jars.")
    ] = None,
    word_vectors: Annotated[Path | None, typer.Option(help="For WMD: a word2vec file.")] = None,
    stop_words: Annotated[Path | None, typer.Option(help="For WMD: the words to ignore.")] = None,
    instances: Annotated[
        list[Path] | None,
        typer.Option(help="For CHAIR: COCO's instance annotations. Repeat it for several files."),
    ] = None,
    synonyms: Annotated[Path | None, typer.Option(help="For CHAIR: its synonym table.")] = None,
    tagger: Annotated[
        Literal["spacy", "stanza"] | None, typer.Option(help="For recall by part of speech.")
    ] = None,
) -> None:
    """Score captions with BLEU, METEOR, ROUGE-L, CIDEr-D and, given what they need, more."""
    with _reporting_errors():
        passes, texts = read_scoring_files(captions, references)
        resources = Resources(
            option_for=lambda name: f"--{name.replace('_', '-')}",
            corenlp=corenlp,
            word_vectors=word_vectors,
            stop_words=stop_words,
            instances=instances or (),
            synonyms=synonyms,
            tagger=partial(tag_references, texts, TagSettings(tagger=tagger)) if tagger else None,
        )
        results = score_passes(passes, texts, tokenizer, resources=resources)
    content = summary(results[FINAL], results.get(DRAFT))
    typer.echo(json.dumps(content, indent=2) if as_json else score_table(content))


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="An experiment's folder, such as results/cvlnm.")],
    b: Annotated[Path, typer.Argument(help="Another, over the same images.")],
    as_json: AsJson = False,
) -> None:
    """Give each score of B minus that of A, with a paired bootstrap interval."""
    with _reporting_errors():
        result = compare_experiments(a, b)
    typer.echo(json.dumps(asdict(result), indent=2) if as_json else comparison_table(result))


@app.command()
def runs(
    ids: Annotated[
        list[str] | None, typer.Argument(help="Only these, as the first column names them.")
    ] = None,
    results: Annotated[Path, typer.Option(help="What results_dir names.")] = Path("results"),
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete those named, or else all that nothing uses.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Prune without asking.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what is stored, with its state, its size, its settings and who uses it."""
    with _reporting_errors():
        stored = inventory.inventory(results)
        if ids:
            stored = inventory.named(stored, ids)
        elif prune:
            stored = inventory.superseded(stored)
        typer.echo(
            json.dumps(list(map(asdict, stored)), indent=2) if as_json else store_table(stored)
        )
        if prune and stored:
            if not yes:
                typer.confirm("Delete these for good?", abort=True, err=True)
            inventory.prune(results, stored)
            typer.echo("Deleted.", err=True)


@study_app.command()
def page(
    experiments: Annotated[
        list[Path],
        typer.Argument(help="Experiments' folders. One alone is paired with its own drafts."),
    ],
    images: Annotated[Path, typer.Option(help="The folder of the photos.")],
    out: Annotated[Path, typer.Option(help="The page. Its key is written beside it.")],
    paper: Annotated[Paper, typer.Option(help="Whose questions and tally to use.")] = "cvlnm",
    count: Annotated[
        int | None, typer.Option(min=1, help="Images to draw, in place of the paper's number.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides the images and their order.")] = 0,
) -> None:
    """Write one page of blind, shuffled caption pairs for raters."""
    with _reporting_errors():
        study = design_study(experiments, paper, count, seed)
        key = write_study(study, images, out)
    typer.echo(f"Send {out} to the raters. Pairs to judge: {len(study.shown)}.")
    typer.echo(f"Keep {key} from them. The tally needs it.")


@study_app.command()
def tally(
    key: Annotated[Path, typer.Argument(help="The .key.json file written beside the page.")],
    answers: Annotated[list[Path], typer.Argument(help="The files that the raters saved.")],
    plot: Annotated[Path | None, typer.Option(help="Also draw pie charts, as this PNG.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count the raters' answers as the study's paper does."""
    with _reporting_errors():
        result = tally_answers(key, answers)
    if plot:
        from cvlnm.reporting.plots import plot_tally  # Importing it takes a second.

        plot_tally(result, plot)
    typer.echo(json.dumps(asdict(result), indent=2) if as_json else tally_table(result))


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except CvlnmError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
