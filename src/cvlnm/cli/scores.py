"""`cvlnm score`."""

import json
import os
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cvlnm.cli.common import (
    AsJson,
    CaptionsColumn,
    Column,
    Device,
    Precision,
    chosen_columns,
    reporting_errors,
)
from cvlnm.errors import CvlnmError

if TYPE_CHECKING:
    from cvlnm.evaluation.corpus import ImageId

_FIRST_COUNTS = "Div-n, mBLEU and Self-CIDEr take them all, and the other metrics the first."


def score(
    captions: Annotated[
        Path, typer.Argument(help="A system's captions, as JSON, JSON Lines, CSV or TSV.")
    ],
    references: Annotated[
        Path, typer.Option(help="Their references, in any format that training takes.")
    ],
    as_json: AsJson = False,
    per_caption: Annotated[
        Path | None, typer.Option(help="Also write each caption's scores to this .csv or .json.")
    ] = None,
    tokenizer: Annotated[
        Literal["ptb", "simple", "unicode", "characters"] | None,
        typer.Option(
            help="ptb is what papers use, and the default for English. The others need no Java, "
            "and unicode is the default for other languages."
        ),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(help="The captions' language, such as de or zh, if it is not English."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            help="Add CLIPScore or BERTScore (either with @MODEL), diversity, or your own "
            "file:function. Repeat it for several."
        ),
    ] = None,
    images: Annotated[Path | None, typer.Option(help="For CLIPScore: the photos' folder.")] = None,
    training_captions: Annotated[
        Path | None, typer.Option(help="For diversity: the captions that were trained on.")
    ] = None,
    agreement: Annotated[
        bool,
        typer.Option(
            "--agreement", help="CAPTIONS holds people's ratings: measure how each metric agrees."
        ),
    ] = False,
    column: Column = None,
    captions_column: CaptionsColumn = None,
    device: Device = "auto",
    precision: Precision = None,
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
    from cvlnm.cli.caption_scores import check_destination, write_caption_scores
    from cvlnm.cli.tables import agreement_report, score_table
    from cvlnm.evaluation.agreement import measure_agreement
    from cvlnm.evaluation.caption_files import DRAFT, FINAL, Generated
    from cvlnm.evaluation.metric_names import asked_metrics
    from cvlnm.evaluation.metrics.recall import tag_references
    from cvlnm.evaluation.ratings import read_ratings
    from cvlnm.evaluation.reading import Reading, matches_english
    from cvlnm.evaluation.reference_files import ReferenceSet, read_training_captions
    from cvlnm.evaluation.resources import Resources
    from cvlnm.evaluation.scoring import score_passes, summary
    from cvlnm.settings import RuntimeSettings
    from cvlnm.settings.data import TagSettings

    with reporting_errors():
        if per_caption:
            if agreement:
                raise CvlnmError("--per-caption does not go with --agreement. Give one of them.")
            check_destination(per_caption, [captions, references])
        names, columns = list(metric or ()), chosen_columns("--column", column)
        own_columns = chosen_columns("--captions-column", captions_column)
        generated = None if agreement else Generated.read(captions, own_columns)
        known = ReferenceSet.read(references, columns)
        if generated:
            generated = generated.matched(captions, known, references)
            texts = {image: known.texts[image] for image in generated.samples[FINAL]}
            judged = list(generated.passes[FINAL].values())
            if generated.has_several:
                typer.echo(f"{captions} has several captions an image. {_FIRST_COUNTS}", err=True)
                names.append("diversity")
        else:
            rated = read_ratings(captions, known, own_columns)
            texts = {pair.image: known.texts[pair.image] for pair in rated}
            judged = [pair.caption for pair in rated]
        tokenizer, english = reading = Reading.of(texts, judged, tokenizer, language)
        english = english and bool(language or matches_english(judged, texts, captions))
        resources = Resources(
            option_for=lambda name: f"--{name.replace('_', '-')}",
            corenlp=corenlp,
            word_vectors=word_vectors,
            stop_words=stop_words,
            instances=instances or (),
            synonyms=synonyms,
            tagger=partial(tag_references, texts, TagSettings(tagger=tagger)) if tagger else None,
            images=_photos(texts, images, known.files, generated.files if generated else {}),
            training_captions=(
                read_training_captions(training_captions, columns, known, texts, reading.splitting)
                if training_captions
                else ()
            ),
            splitting=reading.splitting,
            runtime=RuntimeSettings(device=device, precision=precision or "auto"),
            asked=asked_metrics(names + ["diversity"] * bool(training_captions), _expanded),
        )
        if generated:
            samples = generated.samples if generated.has_several else None
            results = score_passes(
                generated.passes, texts, tokenizer, True, resources, samples, english
            )
            content, table = summary(results[FINAL], results.get(DRAFT)), score_table
            if per_caption:
                write_caption_scores(per_caption, results, resources.asked)
        else:
            content = measure_agreement(rated, texts, tokenizer, True, resources, english)
            table = agreement_report
    typer.echo(json.dumps(content, indent=2) if as_json else table(content))


def _photos(
    scored: Collection["ImageId"],
    folder: Path | None,
    of_references: Mapping[str, str],
    of_captions: Mapping["ImageId", str],
) -> dict["ImageId", Path]:
    """Find the photos in the folder or, without one, where `cvlnm caption` found them."""
    from cvlnm.data.names import find_renamed, photo_root

    if not folder:
        paths = {image: Path(file) for image, file in of_captions.items()}
        return paths if len(paths) == len(scored) and all(map(Path.is_file, paths.values())) else {}
    names = {x: of_references.get(str(x)) or of_captions.get(x, str(x)) for x in scored}
    folder = photo_root(folder, names.values())
    renamed = find_renamed(names.values(), folder) if folder.exists() else {}
    only = {name: files[0] for name, files in renamed.items() if len(files) == 1}
    return {image: folder / only.get(name, name) for image, name in names.items()}


def _expanded(model: str) -> str:
    """The shell leaves a ~ after an @ alone."""
    return os.path.expanduser(model)  # noqa: PTH111
