"""Finds the metrics that the settings ask for or reward, and what they read beside the captions."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cvlnm.data.photos import Photo, all_captions
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import ImageId
from cvlnm.evaluation.measures import Metric, not_english
from cvlnm.evaluation.metric_names import asked_metrics, metric_of_score
from cvlnm.evaluation.metrics.recall import ReferenceTags
from cvlnm.evaluation.resources import Resources
from cvlnm.evaluation.tokenizers import SEGMENTED, Tokenizer, fitting_tokenizer
from cvlnm.files.text import read_json
from cvlnm.settings import Settings

type Files = Mapping[str, Path]
"""The files that metrics need, by the need's name, or as `model NAME` for a network's folder."""
NO_FILES: Files = {}

_ELSEWHERE = {"training_captions": "cvlnm score --training-captions"}

logger = logging.getLogger(__name__)


def asked_in(settings: Settings, files: Files = NO_FILES) -> list[Metric]:
    try:
        return asked_metrics(settings.scoring.metrics, lambda x: files.get(f"model {x}", x))
    except CvlnmError as error:
        raise CvlnmError(f"scoring.metrics: {error}") from None


def rewarded_metrics(settings: Settings, files: Files = NO_FILES) -> list[Metric]:
    """Return each once, and without CIDEr-D, which is scored on the model's own tokens."""
    metrics = {}
    for name in (name for name in settings.scst.reward if name != "CIDEr"):
        try:
            metric = metric_of_score(name, lambda x: files.get(f"model {x}", x))
        except CvlnmError as error:
            raise CvlnmError(f"scst.reward: {error}") from None
        if not metric.of_one_caption:
            raise CvlnmError(
                f"scst.reward: {name} is a score of many captions together. "
                "Choose a metric of one caption."
            )
        if metric.english_only and not settings.text.is_english:
            raise CvlnmError(f"scst.reward: {name} cannot be used. {not_english(metric)}")
        metrics[tuple(metric.headings)] = metric
    return list(metrics.values())


def resources_of(
    settings: Settings, files: Files, photos: Sequence[Photo], tags: Path, asked: Sequence[Metric]
) -> Resources:
    """`photos` are those of all splits, and `tags` has the tags of their captions."""

    def reference_tags() -> ReferenceTags:
        tokens: Mapping[ImageId, Any] = {str(photo.id): photo.tokens for photo in photos}
        return ReferenceTags.of(tokens, read_json(tags), settings.tags)

    folder = files.get("images")
    trained_on = [x for x in photos if x.split == "train" and not settings.trained_model]
    return Resources(
        option_for=lambda name: _ELSEWHERE.get(name, f"data.{name}"),
        corenlp=files.get("corenlp"),
        word_vectors=files.get("word_vectors"),
        stop_words=files.get("stop_words"),
        instances=[path for name, path in files.items() if name.startswith("instances ")],
        synonyms=files.get("synonyms"),
        tagger=reference_tags,
        images={str(photo.id): folder / photo.file for photo in photos} if folder else {},
        training_captions=all_captions(trained_on),
        splitting=settings.text.words,
        runtime=settings.runtime,
        asked=asked,
    )


def tokenizer_for(
    settings: Settings, photos: Sequence[Photo], captions: Iterable[str]
) -> Tokenizer:
    """Return the settings' tokenizer, unless it cannot split these captions or the references."""
    asked, references = settings.scoring.tokenizer, (x for p in photos for x in p.references)
    if (fitting := fitting_tokenizer(asked, references, captions)) == asked:
        return asked
    if settings.text.words == "simple":
        raise CvlnmError(
            f"The scored texts have no spaces between their words, which the tokenizer {asked} "
            "needs. Set scoring.tokenizer to unicode or characters."
        )
    logger.warning(SEGMENTED)
    return fitting
