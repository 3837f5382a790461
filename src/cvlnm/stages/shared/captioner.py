"""Opens the files that the captioner's jobs read, and trains a model on them."""

import logging
from dataclasses import replace
from pathlib import Path

from cvlnm.data.photos import load_photos
from cvlnm.decoding.ensemble import AnyModel, load_model
from cvlnm.evaluation.token_scores import Scorer
from cvlnm.files.digests import fingerprint
from cvlnm.files.text import write_json
from cvlnm.files.weights import load_tensors
from cvlnm.models.batches import PhotoSplit, Targets
from cvlnm.models.caption_model import CaptionModel
from cvlnm.runtime import distributed
from cvlnm.runtime.hardware import Hardware
from cvlnm.store.job import Job
from cvlnm.store.provenance import code_digests
from cvlnm.training.loop import Trainer
from cvlnm.training.objectives import CrossEntropy, SelfCritical
from cvlnm.training.optimiser import rates_of
from cvlnm.vision.store import FeatureStore

WORTH_COMPILING = 20_000
"""Steps. Compiling takes minutes, and saves some milliseconds in each."""

logger = logging.getLogger(__name__)


class ModelInputs:
    def __init__(self, job: Job) -> None:
        self._job, self._files, self._settings = job, job.input, job.settings
        self._photos = load_photos(job.input.photos)
        self.store = FeatureStore(job.input.features)
        runtime = job.settings.runtime
        if job.settings.model.own_class and runtime.fixed_shapes == "auto":
            # A graph would silently freeze whatever the user's Python draws or counts.
            runtime = runtime.model_copy(update={"fixed_shapes": False})
        self.hardware = Hardware.choose(runtime)
        logger.info("The loops over words run %s.", self.hardware.path)

    def split(self, name: str) -> PhotoSplit:
        split = PhotoSplit(self._photos, name, self.store, self.hardware)
        if name == "train" and self._settings.training_captions:
            split.keep_captions(self._settings.training_captions, self._settings.seed)
        return split

    def targets(self) -> Targets:
        return Targets(
            load_tensors(self._files.words)["words"], load_tensors(self._files.modules)["modules"]
        )

    def model(self) -> AnyModel:
        model = load_model(self._files.model, allow_code=True)  # The config named that code.
        remedy = (
            f"Give {folder} the features that it knows. If data.features are such, train it and "
            "score it under one features.imported_as."
            if (folder := self._settings.trained_model)
            else "To train on these, add redo=xe to --config."
        )
        model.check_features(self.store.extractor, self._files.features, remedy)
        return model.to(self.hardware.device)

    def model_to_tune(self) -> CaptionModel | None:
        if not (folder := self._job.optional_source("start")):
            return None
        model = CaptionModel.load(folder, own_code=self._job.optional_source("own_code"))
        model.xe_model = None  # It knows only the old captions.
        remedy = (
            f"Give {folder} the features that it knows. If data.features are such, train it and "
            "fine-tune it under one features.imported_as."
        )
        model.check_features(self.store.extractor, self._files.features, remedy)
        return model

    def fit(
        self,
        model: CaptionModel,
        objective: CrossEntropy | SelfCritical,
        run: Path,
        val_reward: Scorer | None = None,
    ) -> None:
        job, settings = self._job, objective.settings
        if job.settings.scst.epochs:
            rates_of(model, job.settings.scst)  # A wrong name should not wait for all of XE.
        steps = settings.epochs * len(self.split("train")) / settings.batch_images
        if job.settings.runtime.compile == "auto" and steps < WORTH_COMPILING:
            self.hardware = replace(self.hardware, compiles=False)
        if self.hardware.compiles:
            logger.info("They are compiled, so the first step of each shape takes a minute or two.")
        data = self.split("train"), self.split("val"), self.targets()
        competes = isinstance(objective, SelfCritical)
        if competes and not job.settings.scst.dropout:
            model.without_dropout()
        trainer = Trainer(
            model, objective, settings, *data, job.settings.seed, competes, val_reward
        )
        if not job.settings.is_tagged:  # Then no module is the right one.
            trainer.unreported = {"module_accuracy", "syntax"}
        record = trainer.fit(
            job.step.stage.title,
            run,
            job.settings.runtime.checkpoint_minutes,
            checkpoints=run.name,
            precision=str(self.hardware.dtype),
            model_source=fingerprint(code_digests(job.step.stage)),
        )
        if distributed.is_main():
            if competes and job.settings.scst.keep_xe_model:
                model.xe_model = CaptionModel.load(self._files.model, allow_code=True)
            model.save(job.output.model)
            write_json(job.output.record, record)
