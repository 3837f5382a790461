"""How well each metric agrees with people's ratings. It needs no model."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from cvlnm.data.photos import load_photos
from cvlnm.evaluation.metrics import versions
from cvlnm.evaluation.metrics.recall import RECALLS
from cvlnm.evaluation.ratings import read_ratings
from cvlnm.evaluation.reading import matches_english
from cvlnm.evaluation.reference_files import ReferenceSet
from cvlnm.files.text import write_json
from cvlnm.settings import Settings
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.metric_inputs import (
    asked_in,
    models_of,
    optional_files,
    resources_of,
    sources_of,
    tokenizer_for,
)
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import Source
from cvlnm.store.step import Step

_NO_RATINGS = (
    "scoring.ratings is not set. Give a file of people's ratings, such as Flickr8k's "
    "ExpertAnnotations.txt."
)
_ASK_FOR_TAGS = "by listing a recall in scoring.metrics"

logger = logging.getLogger(__name__)


class Agreement(Stage):
    rule, target = "measure_agreement", "agreement"
    sections = ("scoring",)
    reads = ("photos", "tags")
    outputs = {"agreement": "agreement.json"}
    code = ("evaluation/metrics/", "evaluation/agreement", "evaluation/encoders")
    memory_mb, runtime, threads, on_device = 12_000, "2h", 8, True

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices = super().choices(settings, view)
        for without_effect in ("samples", "spice_shards"):
            choices.get("scoring", {}).pop(without_effect, None)
        return choices | {"metrics": versions(asked_in(settings)), "version": 2}

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        """Tagging the whole corpus takes long, and only the recalls need it."""
        settings = plan.settings
        recalls = settings.text.is_english and RECALLS.keys() & settings.scoring.metrics
        return plan[name] if name != "tags" or recalls else None

    def sources(self, plan: Plan, view: str) -> Sources:
        ratings = Source(Path(), fault=_NO_RATINGS)
        if file := plan.settings.scoring.ratings:
            ratings = inputs_of(plan).named_file("scoring.ratings", file)
        asked = sources_of(plan, asked_in(plan.settings))
        return {"ratings": ratings} | optional_files(plan) | asked

    def run(self, job: Job) -> None:
        from cvlnm.evaluation.agreement import agreement_table, measure_agreement

        settings, photos = job.settings.scoring, load_photos(job.input.photos)
        references = ReferenceSet.of(photos)
        rated = read_ratings(job.source("ratings"), references)
        resources = resources_of(job, photos, asked_in(job.settings, models_of(job)))
        if not job.input.tags:
            resources = replace(resources, tagger=None, option_for=_option_for)
        captions = [pair.caption for pair in rated]
        content = measure_agreement(
            rated,
            references.texts,
            tokenizer_for(job, photos, captions),
            settings.meteor,
            resources,
            job.settings.text.is_english
            and matches_english(captions, references.texts, job.source("ratings")),
        )
        write_json(job.output.agreement, content | {"dataset": job.settings.dataset})
        logger.info("%s\nThe figures are in %s", agreement_table(content), job.output.agreement)


def _option_for(need: str) -> str:
    return _ASK_FOR_TAGS if need == "tagger" else f"data.{need}"


STAGE = Agreement()
