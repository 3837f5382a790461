"""The stages that decode, score and inspect a model's captions."""

import shutil
from pathlib import Path
from typing import Any

from cvlnm.data.coco import SERVER_SETS
from cvlnm.data.corpus import MOST_TOKENS
from cvlnm.data.prefix import encode_prefix
from cvlnm.data.text import split_words
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.java import INSTALL_JAVA
from cvlnm.evaluation.metric_inputs import asked_in
from cvlnm.evaluation.metrics import versions
from cvlnm.evaluation.metrics.recall import RECALLS
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.metric_sources import optional_files, sources_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources, Stage, json_shards
from cvlnm.plan.stages.data import BLANK
from cvlnm.plan.stages.language import Tags
from cvlnm.settings import Settings
from cvlnm.settings.stored import VOCABULARY
from cvlnm.store.sources import Source, user_file
from cvlnm.store.step import Step

NO_RATINGS = (
    "scoring.ratings is not set. Give a file of people's ratings, such as Flickr8k's "
    "ExpertAnnotations.txt."
)


class Evaluation(Stage):
    """It is about the final model and the test split, unless its view says otherwise."""

    views: tuple[str, ...] = ("val", "xe", "xe/val")

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        # In COCO's official split, only the server has the test captions.
        has_no_test = settings.corpus.split == "official" and view in ("", "xe")
        split = "val" if view.endswith("val") or has_no_test else "test"
        if view in Evaluation.views or not view:
            _check_split_is_drawn(settings, split)
        return super().choices(settings, view) | {"split": split}

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "model":
            return plan["xe" if view.startswith("xe") else "scst"]
        return super().earlier(plan, view, name)

    def uses_device(self, step: Step) -> bool:
        return "model" in step.upstream


class Captions(Evaluation):
    name, rules, target = "captions", ("decode_captions",), "scores"
    sections = ("decoding",)
    after = ("photos", "features", "model", "caption_memory")
    views = (*Evaluation.views, *SERVER_SETS, BLANK)

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices = super().choices(settings, view)
        if not settings.decoding.consensus:
            choices.get("decoding", {}).pop("memory", None)
        if view == BLANK:
            choices["confidence"] = True
        # Version 1 kept a file's marker tokens, and its scores took any language for English.
        return {"split": choices["split"], "version": 2} if settings.captions else choices

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        """A file needs no model, and features only to know which photos an import has skipped."""
        settings = plan.settings
        if name == "caption_memory":
            return plan[name] if settings.memorises_captions else None
        skips = settings.features.skip_damaged and settings.feature_kind == "imported"
        is_needed = not settings.captions or name == "photos" or (name == "features" and skips)
        return super().earlier(plan, view, name) if is_needed else None

    def sources(self, plan: Plan, view: str) -> Sources:
        settings = plan.settings
        if not (file := settings.captions):
            return {}
        remedy = "Give the path of the system's captions from the working folder."
        missing = Source(file, fault=f"captions: there is no file {file}. {remedy}")
        skips = settings.features.skip_damaged and settings.feature_kind != "imported"
        system = user_file("captions", file) if file.is_file() else missing
        return {"system": system} | (inputs_of(plan).photos() if skips else {})

    def check(self, step: Step) -> None:
        if not step.settings.captions:
            _check_constraints(step)


class Samples(Evaluation):
    name, rules, version = "samples", ("sample_captions",), 2
    sections = ("decoding", "samples")
    after = ("photos", "features", "model")

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices, searches = super().choices(settings, view), settings.samples.method != "random"
        for unused in ("consensus", "memory", *(() if searches else ("beam", "length_penalty"))):
            choices.get("decoding", {}).pop(unused, None)
        return choices

    def check(self, step: Step) -> None:
        _check_constraints(step)


class Scores(Evaluation):
    name, rules, target = "scores", ("score_captions", "score_spice_shard"), "scores"
    sections = ("scoring", "modules")
    after = ("photos", "tags", "captions", "samples")
    shard_count = "scoring.spice_shards"

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices = super().choices(settings, view)
        for without_effect in ("samples", "ratings", "spice_shards"):
            choices.get("scoring", {}).pop(without_effect, None)
        if settings.scoring.tokenizer == "ptb" and not settings.text.is_english:
            choices["version"] = 2  # In version 1, PTB dropped the letters of other scripts.
        return choices | {"metrics": versions(asked_in(settings))}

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
        tagger = Tags().sources(plan, "") if tags_drafts else {}
        return optional_files(plan) | tagger | sources_of(plan, asked_in(plan.settings))

    def uses_device(self, step: Step) -> bool:
        return any(metric.model for metric in asked_in(step.settings))

    def check(self, step: Step) -> str | None:
        """Java only gets a warning, since a cluster may have it on its compute nodes alone."""
        if step.settings.scoring.tokenizer != "ptb" or shutil.which("java"):
            return None
        return (
            f"Scoring will fail, because there is no Java. {INSTALL_JAVA}, or set "
            "scoring.tokenizer to simple. No training is lost either way."
        )

    def shards(self, step: Step) -> list[str]:
        has_spice = "corenlp" in step.digests and step.settings.text.is_english
        count = step.settings.scoring.spice_shards if has_spice else 1
        return json_shards(step, count, "scores.json")


class Diagnostics(Evaluation):
    name, rules = "diagnostics", ("diagnose_model",)
    after = ("photos", "corpus", "modules", "features", "model")


class Gallery(Evaluation):
    name, rules = "gallery", ("gather_gallery",)
    after = ("photos", "features", "captions", "scores", "model")

    def sources(self, plan: Plan, view: str) -> Sources:
        return inputs_of(plan).photos() if inputs_of(plan).has_photos else {}

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        is_needed = not (plan.settings.captions and name in ("features", "model"))
        return super().earlier(plan, view, name) if is_needed else None


class Agreement(Stage):
    name, rules, target = "agreement", ("measure_agreement",), "agreement"
    sections = ("scoring",)
    after = ("photos", "tags")
    runs_network = True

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
        ratings = Source(Path(), fault=NO_RATINGS)
        if file := plan.settings.scoring.ratings:
            ratings = inputs_of(plan).named_file("scoring.ratings", file)
        asked = sources_of(plan, asked_in(plan.settings))
        return {"ratings": ratings} | optional_files(plan) | asked


def _check_split_is_drawn(settings: Settings, split: str) -> None:
    if not getattr(settings.splits, split):
        raise CvlnmError(
            f"splits.{split} is 0, so there are no photos to score. Raise it, or ask for an "
            "experiment's model or all_captions.csv."
        )


def _check_constraints(step: Step) -> None:
    """Until the vocabulary has been made, only lengths can be checked."""
    decoding, max_words = step.settings.decoding, step.settings.corpus.max_words or MOST_TOKENS
    if decoding.min_length > max_words:
        raise CvlnmError(f"decoding.min_length is above corpus.max_words, {max_words}. Lower it.")
    if not decoding.prefix:
        return
    if folder := step.settings.trained_model:
        files = [folder / VOCABULARY, folder / "member-0" / VOCABULARY]
    else:
        files = [x.folder / VOCABULARY for x in step.ancestry if x.name == "corpus"]
    made = (Vocabulary.load(file) for file in files if file.exists())
    try:
        vocabulary = next(made, None) or Vocabulary(split_words(decoding.prefix, "simple"))
        encode_prefix(decoding.prefix, vocabulary, max_words)
    except CvlnmError as error:
        raise CvlnmError(f"decoding.prefix: {error}") from None


STAGES = Captions(), Samples(), Scores(), Diagnostics(), Gallery(), Agreement()
