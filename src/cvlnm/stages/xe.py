"""The captioner after cross-entropy training or, in the view `drafter`, its drafter alone."""

import math
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from cvlnm.data.vocabulary import Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json
from cvlnm.runtime.import_paths import file_of, own_files
from cvlnm.settings import Settings
from cvlnm.stages.shared.inputs import MODEL_FILES, inputs_of
from cvlnm.stages.shared.stage import Sources
from cvlnm.stages.shared.training import CaptionerTraining
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import Source, user_file
from cvlnm.store.step import Step

MOST_MEASURED = 10_000
"""Photos, for the features' means and deviations. More would hardly change them."""


class Xe(CaptionerTraining):
    rule, target = "train_xe", "xe"
    title, section = "XE", "xe"
    sections, length = ("model", "xe", "seed", "training_captions"), "xe.epochs"
    reads = (
        "photos",
        "corpus.vocabulary",
        "corpus.words",
        "modules",
        "features",
        "triplets",
        "language_model",
    )
    views = ("drafter",)

    def plan(self, plan: Plan, view: str) -> Step:
        if file := plan.settings.captions:
            raise CvlnmError(
                f"This experiment scores {file}, and has no model. Ask for its scores."
            )
        if plan.settings.trained_model:
            return plan["trained_model"]
        if plan.members:
            return plan["xe/ensemble"]
        if not plan.settings.trains_passes_in_turn:
            return super().plan(plan, "")
        if not view:
            return plan["deliberator"]
        return replace(super().plan(plan, view), settings=drafter_alone(plan.settings))

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        return super().choices(drafter_alone(settings) if view else settings, view)

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "language_model":
            return plan[name] if plan.settings.model.is_pretrained else None
        mines = plan.settings.model.has_memory and not plan.settings.start_from
        return plan[name] if mines or name != "triplets" else None

    def sources(self, plan: Plan, view: str) -> Sources:
        return own_code(plan.settings.model.own_class) | inputs_of(plan).start(*MODEL_FILES)

    def fit(self, job: Job, folder: Path) -> None:
        import torch

        from cvlnm.decoding.whole_split import BATCH_IMAGES
        from cvlnm.language.ngrams import NgramIdf
        from cvlnm.models.caption_model import CaptionModel
        from cvlnm.models.pretrained import load_pretrained
        from cvlnm.stages.shared.captioner import ModelInputs
        from cvlnm.training.objectives import CrossEntropy

        settings, inputs = job.settings, ModelInputs(job)
        start = inputs.model_to_tune()
        triplets = read_json(job.input.triplets) if job.input.triplets else []
        (width,), words = inputs.store.widths, inputs.targets().words
        try:
            settings.model.check_width(width)
        except ValueError as error:
            raise CvlnmError(f"{error}. Change it.") from None
        torch.manual_seed(settings.seed)
        model = CaptionModel(
            settings.model,
            Vocabulary.load(job.input.vocabulary),
            start.facts if start else [tuple(triplet[:3]) for triplet in triplets],
            width,
            words.shape[1] - 1,
            inputs.store.extractor,
            job.optional_source("own_code"),
            load_pretrained(job.input.language_model) if job.input.language_model else None,
        )
        for source in job.step.sources.values():
            source.confirm()
        train = inputs.split("train")
        captions = words[train.all_rows()]
        model.start_from_frequencies(captions)
        model.idf = NgramIdf.among(captions, [len(rows) for rows in train.caption_rows])
        if start:
            model.take_weights(start)
        model.to(inputs.hardware.device)
        if model.standardiser and not start:
            places = range(0, len(train), math.ceil(len(train) / MOST_MEASURED))
            has_class_token = settings.feature_kind == "grid" and settings.grid.class_token
            model.standardiser.measure(train.images(batched(places, BATCH_IMAGES)), has_class_token)
        del start
        inputs.fit(model, CrossEntropy(settings.xe), folder)


def drafter_alone(settings: Settings) -> Settings:
    """Those of the single-pass model, with which it then shares its training."""
    model = settings.model.model_copy(update={"deliberate": False})
    scst = settings.scst.model_copy(update={"epochs": 0})
    xe = settings.xe.of_drafter()
    return settings.model_copy(update={"model": model, "xe": xe, "scst": scst})


def own_code(import_path: str) -> Sources:
    """The file of the user's drafter or module, and those of theirs that it imports."""
    if not import_path:
        return {}
    if not (file := file_of(import_path)):
        expected = import_path.partition(":")[0].replace(".", "/")
        fault = (
            f"model: there is no {expected}.py for {import_path}. "
            "Put it in the working folder, or install its package."
        )
        return {"own_code": Source(Path(), fault=fault)}
    files = {"own_code": file, **dict(sorted(own_files(import_path).items()))}
    return {name: user_file("model", path) for name, path in files.items()}


STAGE = Xe()
