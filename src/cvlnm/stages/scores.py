"""Every metric of a split's captions."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cvlnm.data.photos import load_photos
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import DRAFT, FINAL, Generated, read_passes
from cvlnm.evaluation.corpus import References, make_corpus
from cvlnm.evaluation.image_scores import write_image_scores
from cvlnm.evaluation.java import INSTALL_JAVA
from cvlnm.evaluation.layout import LAYOUT_METRICS, measure_layout, sharpness
from cvlnm.evaluation.measures import Outcome
from cvlnm.evaluation.metrics import versions
from cvlnm.evaluation.reading import matches_english
from cvlnm.evaluation.scoring import Scores, score_passes, summary
from cvlnm.evaluation.spice_shards import Share, join_shares, score_share
from cvlnm.files.text import read_json, write_json
from cvlnm.language.modules import module_of
from cvlnm.language.tagging import tag_captions
from cvlnm.settings import Settings
from cvlnm.stages import tags as tags_stage
from cvlnm.stages.shared.metric_inputs import (
    asked_in,
    models_of,
    optional_files,
    resources_of,
    scoring_version,
    sources_of,
    tokenizer_for,
)
from cvlnm.stages.shared.sharded import Sharded
from cvlnm.stages.shared.stage import Evaluation, Sources
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.step import Step


class Scoring(Sharded, Evaluation):
    rule, target = "score_captions", "scores"
    sections = ("scoring", "modules")
    reads = ("photos", "tags", "captions", "captions.layouts", "samples")
    outputs = {"scores": "scores.json", "image_scores": "image_scores.json"}
    code = (
        "evaluation/metrics/",
        "evaluation/scoring",
        "evaluation/tokenizers",
        "evaluation/encoders",
    )
    watched = {"has_java": lambda _, deploys: bool(shutil.which("java") or deploys)}
    memory_mb = 12_000
    shard_rule, shard_threads = "score_spice_shard", 8  # Its parser has threads, and takes 8 GB.

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices = super().choices(settings, view)
        for without_effect in ("samples", "ratings", "spice_shards"):
            choices.get("scoring", {}).pop(without_effect, None)
        return choices | scoring_version(settings) | {"metrics": versions(asked_in(settings))}

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "samples":
            is_asked = any("mBLEU" in metric.headings for metric in asked_in(plan.settings))
            if not (is_asked and "model" in plan[f"{view}/captions"].upstream):
                return None
        if name == "tags" and not plan.settings.text.is_english:  # Only the recalls read them.
            return None
        return super().earlier(plan, view, name)

    def sources(self, plan: Plan, view: str) -> Sources:
        tags_drafts = plan.settings.model.has_controller and plan.settings.is_tagged
        tagger = tags_stage.STAGE.sources(plan, "") if tags_drafts else {}
        return optional_files(plan) | tagger | sources_of(plan, asked_in(plan.settings))

    def plan(self, plan: Plan, view: str) -> Step:
        step = super().plan(plan, view)
        has_networks = any(metric.model for metric in asked_in(plan.settings))
        return replace(step, stage=_WithNetworks()) if has_networks else step

    def gpus(self, step: Step) -> int:
        return Evaluation.gpus(step.stage, step)

    def check_tools(self, step: Step) -> str | None:
        """Java only gets a warning, since a cluster may have it on its compute nodes alone."""
        if step.settings.scoring.tokenizer != "ptb" or shutil.which("java"):
            return None
        return (
            f"Scoring will fail, because there is no Java. {INSTALL_JAVA}, or set "
            "scoring.tokenizer to simple. No training is lost either way."
        )

    def shard_count(self, step: Step) -> int:
        has_spice = "corenlp" in step.digests and step.settings.text.is_english
        return step.settings.scoring.spice_shards if has_spice else 1

    def compute_shard(self, job: Job, shard: int, shards: int) -> Share:
        passes, photos = read_passes(job.input.captions), load_photos(job.input.photos)
        references: References = {str(photo.id): photo.references for photo in photos}
        tokenizer = tokenizer_for(job, photos, passes[FINAL].values())
        corpora = [make_corpus(captions, references, tokenizer) for captions in passes.values()]
        return score_share(corpora, job.source("corenlp"), shard, shards)

    def run(self, job: Job) -> None:
        passes, photos = read_passes(job.input.captions), load_photos(job.input.photos)
        references: References = {str(photo.id): photo.references for photo in photos}
        settings = job.settings.scoring
        resources = resources_of(job, photos, asked_in(job.settings, models_of(job)))
        if shares := self.collect_shards(job):
            resources = replace(resources, measured={"SPICE": join_shares(shares, len(passes))})
        samples = Generated.stored(job.input.samples, True).samples if job.input.samples else None
        tokenizer, text = tokenizer_for(job, photos, passes[FINAL].values()), job.settings.text
        english, file = text.is_english, job.settings.captions
        if english and file:
            english = matches_english(passes[FINAL].values(), references, file)
        results = score_passes(
            passes, references, tokenizer, settings.meteor, resources, samples, english
        )
        content: dict[str, Any] = {
            "split": job.step.choices["split"],
            "images": len(passes[FINAL]),
            **summary(results[FINAL], results.get(DRAFT)),
            "tokenizer": tokenizer,
            **({} if text.is_english else {"language": text.language}),
        }
        if drafts := [x for x in read_json(job.input.layouts) if x.get("weights")]:
            weights = np.concatenate([draft["weights"] for draft in drafts])
            layout = Scores(judge_layout(job, drafts, weights), [])
            content["layout"] = layout.scores | sharpness(weights)
            content["skipped"] |= layout.skipped
        write_image_scores(job.output.image_scores, results[FINAL], results.get(DRAFT))
        write_json(job.output.scores, content)


class _WithNetworks(Scoring):
    """Only such a step asks for several cores, or for a GPU."""

    threads, on_device = 8, True


def judge_layout(
    job: Job, drafts: Sequence[Mapping[str, Any]], weights: np.ndarray
) -> Mapping[str, Outcome]:
    if not job.settings.is_tagged:
        reason = "The default taggers are for English only. Set tags.model to one for the language."
        return dict.fromkeys(LAYOUT_METRICS, reason)
    if job.settings.tags.tagger == "conllu":
        reason = "data.conllu has no tags for generated captions. Set tags.tagger to a tagger."
        return dict.fromkeys(LAYOUT_METRICS, reason)
    try:
        tags = tag_captions([draft["words"] for draft in drafts], tags_stage.tagger_of(job))
    except CvlnmError as error:
        return dict.fromkeys(LAYOUT_METRICS, str(error))
    labels = [module_of(tag, job.settings.modules) for caption in tags for tag in caption]
    return measure_layout(weights, np.array(labels))


STAGE = Scoring()
