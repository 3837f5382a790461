"""What metrics read beside the captions, for the stages that score, reward or check them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cvlnm.data.photos import Photo, all_captions
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.corpus import ImageId
from cvlnm.evaluation.measures import Metric
from cvlnm.evaluation.metric_names import Locate, asked_metrics
from cvlnm.evaluation.metrics.recall import ReferenceTags
from cvlnm.evaluation.own_metrics import OWN_NAME, source_files
from cvlnm.evaluation.resources import Resources
from cvlnm.evaluation.tokenizers import SEGMENTED, Tokenizer, fitting_tokenizer
from cvlnm.files.text import read_json
from cvlnm.settings import Settings
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Sources
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import absent, user_file, user_folder

_FILES = ("word_vectors", "stop_words", "synonyms")
_ELSEWHERE = {"training_captions": "cvlnm score --training-captions"}

logger = logging.getLogger(__name__)


def asked_in(settings: Settings, locate: Locate = str) -> list[Metric]:
    try:
        return asked_metrics(settings.scoring.metrics, locate)
    except CvlnmError as error:
        raise CvlnmError(f"scoring.metrics: {error}") from None


def scoring_version(settings: Settings) -> dict[str, int]:
    """Return a part of the key that retires scores for which PTB may have dropped letters."""
    is_at_risk = settings.scoring.tokenizer == "ptb" and not settings.text.is_english
    return {"version": 2} if is_at_risk else {}


def optional_files(plan: Plan) -> Sources:
    """A missing file is no fault: its metric is skipped, and scored once the file is there."""
    return {name: replace(source, fault="") for name, source in _files(plan).items()}


def sources_of(plan: Plan, metrics: Sequence[Metric]) -> Sources:
    """All that these cannot do without: photos, files, models in folders, and the user's code."""
    inputs, needs = inputs_of(plan), {need for metric in metrics for need in metric.needs}
    sources = inputs.photos() if "images" in needs else {}
    for need in sorted(needs & {*_FILES, "instances", "corenlp"}):
        given = {name: x for name, x in _files(plan).items() if name.startswith(need)}
        sources |= given or {need: absent(f"data.{need}", None, "file")}
    for metric in metrics:
        folder = inputs.in_data_dir(metric.model)
        if metric.model and (metric.model.startswith((".", "/", "~")) or folder.is_dir()):
            sources[f"model {metric.model}"] = user_folder(next(iter(metric.headings)), folder)
        if OWN_NAME.fullmatch(name := metric.on_request):
            files = source_files(name).items()
            sources |= {f"{name} {key}": user_file(name, file) for key, file in files}
    return sources


def models_of(job: Job) -> Locate:
    return lambda name: job.optional_source(f"model {name}") or name


def resources_of(job: Job, photos: Sequence[Photo], asked: Sequence[Metric] = ()) -> Resources:
    """`photos` are those of all splits."""

    def reference_tags() -> ReferenceTags:
        tokens: Mapping[ImageId, Any] = {str(photo.id): photo.tokens for photo in photos}
        return ReferenceTags.of(tokens, read_json(job.input.tags), job.settings.tags)

    folder = job.optional_source("images")
    trained_on = [x for x in photos if x.split == "train" and not job.settings.trained_model]
    return Resources(
        option_for=lambda name: _ELSEWHERE.get(name, f"data.{name}"),
        corenlp=job.optional_source("corenlp"),
        word_vectors=job.optional_source("word_vectors"),
        stop_words=job.optional_source("stop_words"),
        instances=[x.path for name, x in job.step.sources.items() if name.startswith("instances ")],
        synonyms=job.optional_source("synonyms"),
        tagger=reference_tags,
        images={str(photo.id): folder / photo.file for photo in photos} if folder else {},
        training_captions=all_captions(trained_on),
        splitting=job.settings.text.words,
        runtime=job.settings.runtime,
        asked=asked,
    )


def tokenizer_for(job: Job, photos: Sequence[Photo], captions: Iterable[str]) -> Tokenizer:
    """That of the settings, unless it cannot split these captions or their references."""
    asked, references = job.settings.scoring.tokenizer, (x for p in photos for x in p.references)
    if (fitting := fitting_tokenizer(asked, references, captions)) == asked:
        return asked
    if job.settings.text.words == "simple":  # The first release stored its zeros under this key.
        raise CvlnmError(
            f"The scored texts have no spaces between their words, which the tokenizer {asked} "
            "needs. Set scoring.tokenizer to unicode or characters."
        )
    logger.warning(SEGMENTED)
    return fitting


def _files(plan: Plan) -> Sources:
    inputs, data = inputs_of(plan), plan.settings.data
    files = {name: (name, getattr(data, name)) for name in _FILES}
    files |= {f"instances {n}": ("instances", path) for n, path in enumerate(data.instances)}
    sources = {
        name: inputs.named_file(f"data.{key}", path) for name, (key, path) in files.items() if path
    }
    if data.corenlp:
        sources["corenlp"] = inputs.named_folder("data.corenlp", data.corenlp)
    return sources
