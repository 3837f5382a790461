"""Finds switches that other settings leave without effect, which would only repeat a run."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from cvlnm.settings import Settings
from cvlnm.settings.dotted import leaves
from cvlnm.settings.transformers import EncoderSettings
from cvlnm.settings.vision import OF_A_RESNET


def ineffective_switches(switches: Mapping[str, Any], settings: Settings) -> dict[str, str]:
    """The reason for each, under its dotted key."""
    rules = list(_patterns(settings))
    return {
        key: reason
        for key, _ in leaves(switches)
        for patterns, reason in rules[::-1]
        if any(fnmatchcase(key, pattern) for pattern in patterns.split())
    }


def _patterns(settings: Settings) -> Iterator[tuple[str, str]]:
    model, training = settings.model, "xe.* scst.* triplets.* seed seeds training_captions"
    if settings.captions:
        extraction = "grid.* visual_genome.* detector.* object_branch.* attribute_branch.*"
        yield (
            f"{training} {extraction} model.* decoding.* samples.*",
            "captions names a file to score",
        )
    if settings.trained_model:
        yield training, "trained_model is scored as it is"
    if settings.corpus.subwords is None:
        yield "corpus.as_written corpus.seen_pieces", "corpus.subwords is not set"
    if not model.deliberate:
        patterns = "model.deliberator.* *.trade_off *.drafts xe.deliberator_epochs"
        yield patterns, "model.deliberate is false"
    if settings.start_from:
        yield "xe.deliberator_epochs", "start_from tunes both passes together"
    if settings.trains_passes_in_turn:
        yield "xe.trade_off", "xe.deliberator_epochs is set"
    if not model.own_class:
        yield "model.options.*", "the model has no class of your own"
    if settings.detector.has_backbone:
        patterns = " ".join(f"detector.{name} *_branch.{name}" for name in OF_A_RESNET)
        yield patterns, "detector.weights names no ResNet"
        if settings.trains_detector:
            yield "grid.side grid.class_token", "the detector reads its backbone's whole map"
    if not settings.trains_detector:
        patterns = "visual_genome.* detector.* object_branch.* attribute_branch.*"
        yield patterns, "no detector is trained"
    for section in sorted(model.unused_sections - {"deliberator", "options"}):
        yield f"model.{section}.*", f"the drafter is {model.drafter}"
    if model.language_model.tuning != "lora":
        yield "model.language_model.lora_*", "model.language_model.tuning is not lora"
    if model.language_model.join != "prefix":
        yield "model.language_model.prefix_length", "the language model has no prefix"
    if model.is_captioner:
        added = " ".join(f"model.language_model.{name}" for name in EncoderSettings.model_fields)
        yield f"grid.* {added}", "a pretrained captioner brings its own tower and connector"
    else:
        yield "model.language_model.prompt", "model.language_model.join is not chat"
    if model.cvlnm.modules != "all":
        yield "model.cvlnm.fusion model.cvlnm.context", "there is one module"
    if not model.has_controller:
        patterns = "*.syntax_weight model.cvlnm.controller* model.cvlnm.layout"
        yield patterns, "the model has no controller"
    if not model.has_memory:
        patterns = "triplets.* model.cvlnm.memory_width model.cvlnm.scale_memory"
        yield patterns, "the model has no memory"
    if not settings.is_tagged:
        yield "*.syntax_weight modules.*", "the default taggers are for English only"
    if not (settings.text.is_english or settings.given_model):
        yield "model.cvlnm.memory", "the memory's triplets are for English only"
    for stage in ("xe", "scst"):
        if getattr(settings, stage).patience:
            yield f"{stage}.decay_every", f"{stage}.patience is set"
        if (schedule := getattr(settings, stage).schedule) != "steps":
            yield f"{stage}.decay* {stage}.patience", f"{stage}.schedule is {schedule}"
        if getattr(settings, stage).clip_norm:
            yield f"{stage}.gradient_clip", f"{stage}.clip_norm is set"
        if not getattr(settings, stage).average_over:
            yield f"{stage}.average_share", f"{stage}.average_over is 0"
    if not settings.decoding.consensus:
        yield "decoding.memory", "decoding.consensus is 0"
    if settings.seeds:
        yield "seed", "seeds is set"
