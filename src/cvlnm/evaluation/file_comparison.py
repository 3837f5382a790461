"""Comparisons in which a side is a plain file of captions, which is scored on the spot."""

from collections.abc import Mapping
from pathlib import Path
from typing import cast

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import FINAL, read_references
from cvlnm.evaluation.comparison import Comparison, Side, compare_experiments, compare_sides
from cvlnm.evaluation.corpus import ImageId, References
from cvlnm.evaluation.experiments import REFERENCES, Experiment, is_caption_file
from cvlnm.evaluation.image_scores import PUBLISH_AGAIN, scores_by_image
from cvlnm.evaluation.other_systems import captions_by_id, photo_files, select
from cvlnm.evaluation.reading import Reading, matches_english
from cvlnm.evaluation.records import USUAL_COLUMNS, ColumnChoice
from cvlnm.evaluation.reference_files import ReferenceSet
from cvlnm.evaluation.scoring import score_passes
from cvlnm.evaluation.tokenizers import Tokenizer
from cvlnm.settings.text import ENGLISH


def compare_any(
    a: Path,
    b: Path,
    references: Path | None,
    tokenizer: Tokenizer | None,
    language: str | None = None,
    of_references: ColumnChoice = USUAL_COLUMNS,
    of_captions: ColumnChoice = USUAL_COLUMNS,
) -> Comparison:
    if is_caption_file(a) and is_caption_file(b):
        if not references:
            raise CvlnmError(f"{a} and {b} are both files. Give their --references.")
        return _compare_files(a, b, references, tokenizer, language, of_references, of_captions)
    if references or tokenizer or language or of_references.columns != USUAL_COLUMNS.columns:
        raise CvlnmError(
            "An experiment has its own references, tokenizer and language. "
            "Give --references, --column, --tokenizer and --language only with two files."
        )
    if not (is_caption_file(a) or is_caption_file(b)):
        return compare_experiments(a, b)
    file, folder = (a, b) if is_caption_file(a) else (b, a)
    run = Experiment.read(folder)
    sides = {folder: Side.of(run), file: _scored_like(run, file, of_captions)}
    return compare_sides(sides[a], sides[b], *run.metrics.data)


def _scored_like(run: Experiment, file: Path, choice: ColumnChoice) -> Side:
    if not (references := run.folder / REFERENCES).is_file():
        raise CvlnmError(f"{references} does not exist. {PUBLISH_AGAIN}")
    photos, texts = photo_files(run.folder / "captions.json"), read_references(references)
    captions = select(captions_by_id(file, photos, choice), file, photos, run.folder)
    english = run.metrics.language == ENGLISH and matches_english(captions.values(), texts, file)
    tokenizer = cast(Tokenizer, run.metrics.tokenizer)
    return _scored(file, captions, texts, tokenizer, english, "METEOR" in run.metrics.scores)


def _compare_files(
    a: Path,
    b: Path,
    references: Path,
    tokenizer: Tokenizer | None,
    language: str | None,
    of_references: ColumnChoice,
    of_captions: ColumnChoice,
) -> Comparison:
    known = ReferenceSet.read(references, of_references)
    texts = known.texts
    photos = {str(x): known.files.get(str(x), str(x)) for x, own in texts.items() if own}
    found = {file: captions_by_id(file, photos, of_captions) for file in (a, b)}
    if not (either := {image: image for image in sorted(found[a] | found[b])}):
        raise CvlnmError(
            f"{references} has none of the photos of {a} and {b}. Give references that name "
            f"them alike (its first is {next(iter(texts))!r})."
        )
    reading = Reading.of(texts, [*found[a].values(), *found[b].values()], tokenizer, language)

    def side(file: Path) -> Side:
        captions = select(found[file], file, either, "the two files")
        english = reading.english and bool(
            language or matches_english(captions.values(), texts, file)
        )
        return _scored(file, captions, texts, reading.tokenizer, english, meteor=True)

    return compare_sides(side(a), side(b), str(references), False, "any split")


def _scored(
    file: Path,
    captions: Mapping[str, str],
    references: References,
    tokenizer: Tokenizer,
    english: bool,
    meteor: bool,
) -> Side:
    passes = {FINAL: cast(Mapping[ImageId, str], captions)}
    scores = score_passes(passes, references, tokenizer, meteor, english=english)[FINAL]
    remedy = "For every score, make it the `captions` of an experiment."
    return Side(file, scores_by_image(scores), remedy)
