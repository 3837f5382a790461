"""A split's captions from a model or a file. A model's layouts have their ids and modules."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from cvlnm.data.coco import SERVER_SETS
from cvlnm.data.images import read_or_skip
from cvlnm.data.photos import Photo, load_photos
from cvlnm.data.vocabulary import Vocabulary, before_end
from cvlnm.evaluation.other_systems import captions_by_id, select
from cvlnm.files.text import write_json
from cvlnm.settings import Settings
from cvlnm.stages.shared.decoding import check_constraints, entry_of
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Evaluation, Sources
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import Source, user_file
from cvlnm.store.step import Step
from cvlnm.vision.store import FeatureStore

logger = logging.getLogger(__name__)


class Captions(Evaluation):
    rule, target = "decode_captions", "scores"
    sections = ("decoding",)
    reads = ("photos", "features", "model")
    outputs = {"captions": "captions.json", "layouts": "layouts.json"}
    code = ("decoding/", "evaluation/other_systems")
    views = (*Evaluation.views, *SERVER_SETS)
    threads, on_device = 8, True

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices = super().choices(settings, view)
        # Version 1 kept a file's marker tokens, and its scores took any language for English.
        return {"split": choices["split"], "version": 2} if settings.captions else choices

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        """A file needs no model, and features only to know which photos an import has skipped."""
        settings = plan.settings
        skips = settings.features.skip_damaged and settings.feature_kind == "imported"
        is_needed = not settings.captions or name == "photos" or (name == "features" and skips)
        return super().earlier(plan, view, name) if is_needed else None

    def sources(self, plan: Plan, view: str) -> Sources:
        settings = plan.settings
        if not (file := settings.captions):
            return {}
        skips = settings.features.skip_damaged and settings.feature_kind != "imported"
        return {"system": _system_file(file)} | (inputs_of(plan).photos() if skips else {})

    def uses_device(self, step: Step) -> bool:
        return not step.settings.captions

    def check_tools(self, step: Step) -> None:
        if not step.settings.captions:
            check_constraints(step)

    def run(self, job: Job) -> None:
        entries, layouts = (_read(job), []) if job.settings.captions else self._decode(job)
        write_json(job.output.layouts, layouts, indent=None)
        write_json(job.output.captions, entries)
        logger.info("Stored the captions of %d photos.", len(entries))

    def _decode(self, job: Job) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        from cvlnm.decoding.passes import search_for
        from cvlnm.decoding.whole_split import describe_all, module_weights
        from cvlnm.models.products import one_pass
        from cvlnm.stages.shared.captioner import ModelInputs

        inputs = ModelInputs(job)
        model, split = inputs.model(), inputs.split(job.step.choices["split"])
        search = search_for(model, job.settings.decoding)
        with one_pass(model, inputs.hardware.dtype):
            places = tqdm(range(len(split)), "Decoding", mininterval=1)
            captions = describe_all(model, split, places, search)
            weights = module_weights(model, split, captions.draft)
        entries, layouts = [], []
        for photo, draft, final in zip(split.photos, *(x.tolist() for x in captions), strict=True):
            first = {"draft": model.vocabulary.decode(draft)} if model.deliberator else {}
            entries.append(entry_of(photo, caption=model.vocabulary.decode(final), **first))
            layouts.append({"ids": [before_end(draft), before_end(final)]})
        for layout, own in zip(layouts, weights, strict=bool(weights)):
            layout |= _weights_by_word(model.vocabulary, layout["ids"][0], own)
        return entries, layouts


def _weights_by_word(vocabulary: Vocabulary, ids: list[int], weights: Any) -> dict[str, Any]:
    spelling = [(word, at) for word, at in vocabulary.spelling(ids, vocabulary.words_of(ids)) if at]
    means = [weights[places].mean(0).tolist() for _, places in spelling]
    return {"words": [word for word, _ in spelling], "weights": means}


def _system_file(file: Path) -> Source:
    if file.is_file():
        return user_file("captions", file)
    remedy = "Give the path of the system's captions from the working folder."
    return Source(file, fault=f"captions: there is no file {file}. {remedy}")


def _read(job: Job) -> list[dict[str, Any]]:
    photos = load_photos(job.input.photos)
    file, split = job.source("system"), job.step.choices["split"]
    scored = _not_skipped(job, [photo for photo in photos if photo.split == split])
    everywhere, wanted = ({str(x.id): x.file for x in some} for some in (photos, scored))
    captions = select(captions_by_id(file, everywhere), file, wanted, f"the {split} split")
    return [entry_of(photo, caption=captions[str(photo.id)]) for photo in scored]


def _not_skipped(job: Job, photos: Sequence[Photo]) -> Sequence[Photo]:
    """The ones that a model is scored on, found without extracting their features."""
    if job.input.features:
        store = FeatureStore(job.input.features)
        return [photo for photo in photos if photo.id in store]
    if folder := job.optional_source("images"):
        return [photo for photo in photos if read_or_skip(folder / photo.file, True, "")]
    return photos


STAGE = Captions()
