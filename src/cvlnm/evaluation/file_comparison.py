"""Comparisons in which a side is a plain file of captions, which is scored on the spot."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import FINAL, read_passes, read_references
from cvlnm.evaluation.comparison import Comparison, Side, compare_experiments, compare_sides
from cvlnm.evaluation.corpus import ImageId, References
from cvlnm.evaluation.experiments import REFERENCES, Experiment, is_caption_file
from cvlnm.evaluation.image_scores import (
    FILE_NAME,
    PUBLISH_AGAIN,
    read_image_scores,
    write_image_scores,
)
from cvlnm.evaluation.other_systems import captions_by_id, photo_files, select
from cvlnm.evaluation.reading import Reading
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
) -> Comparison:
    if is_caption_file(a) and is_caption_file(b):
        if not references:
            raise CvlnmError(f"{a} and {b} are both files. Give their --references.")
        return _compare_files(a, b, references, tokenizer, language)
    if references or tokenizer or language:
        raise CvlnmError(
            "An experiment has its own references, tokenizer and language. "
            "Give --references, --tokenizer and --language only with two files of captions."
        )
    if not (is_caption_file(a) or is_caption_file(b)):
        return compare_experiments(a, b)
    file, folder = (a, b) if is_caption_file(a) else (b, a)
    run = Experiment.read(folder)
    sides = {folder: Side.of(run), file: _scored_like(run, file)}
    return compare_sides(sides[a], sides[b], *run.metrics.data)


def _scored_like(run: Experiment, file: Path) -> Side:
    if not (references := run.folder / REFERENCES).is_file():
        raise CvlnmError(f"{references} does not exist. {PUBLISH_AGAIN}")
    read_passes(own := run.folder / "captions.json")
    photos = photo_files(own)
    captions = select(captions_by_id(file, photos), file, photos, run.folder)
    reading = Reading(cast(Tokenizer, run.metrics.tokenizer), run.metrics.language == ENGLISH)
    meteor = "METEOR" in run.metrics.scores
    return _scored(file, captions, read_references(references), reading, meteor)


def _compare_files(
    a: Path, b: Path, references: Path, tokenizer: Tokenizer | None, language: str | None
) -> Comparison:
    known = ReferenceSet.read(references)
    texts = known.texts
    photos = {str(x): known.files.get(str(x), str(x)) for x, own in texts.items() if own}
    found = {file: captions_by_id(file, photos) for file in (a, b)}
    if not (either := {image: image for image in sorted(found[a] | found[b])}):
        raise CvlnmError(
            f"{references} has none of the photos of {a} and {b}. Give references that name "
            f"them alike (its first is {next(iter(texts))!r})."
        )
    reading = Reading.of(texts, [*found[a].values(), *found[b].values()], tokenizer, language)
    first, second = (
        _scored(file, select(found[file], file, either, "the two files"), texts, reading, True)
        for file in (a, b)
    )
    return compare_sides(first, second, str(references), False, "any split")


def _scored(
    file: Path,
    captions: Mapping[str, str],
    references: References,
    reading: Reading,
    meteor: bool,
) -> Side:
    passes = {FINAL: cast(Mapping[ImageId, str], captions)}
    scores = score_passes(passes, references, reading.tokenizer, meteor, english=reading.english)[
        FINAL
    ]
    with TemporaryDirectory() as folder:
        write_image_scores(stored := Path(folder, FILE_NAME), scores)
        remedy = "For every score, make it the `captions` of an experiment."
        return Side(file, read_image_scores(stored), remedy)
