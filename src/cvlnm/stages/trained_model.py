"""The store's copy of the model that `trained_model` names, which takes the place of a training."""

import shutil
from pathlib import Path

from cvlnm.data.names import names_in
from cvlnm.data.training_photos import TRAINING_PHOTOS
from cvlnm.settings.start import ENSEMBLE
from cvlnm.settings.stored import EXTRACTOR
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.stages.xe import own_code
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import user_files

NOT_THE_CAPTIONER = (
    *("extractor/", EXTRACTOR, "decoding.json"),
    *("provenance.json", TRAINING_PHOTOS, "README.md"),
)


class TrainedModel(Stage):
    rule = "take_trained_model"
    outputs = {"model": "model/"}

    def sources(self, plan: Plan, view: str) -> Sources:
        if not (folder := plan.settings.trained_model):
            return {}
        names = [name for name in names_in(folder) if not name.startswith(NOT_THE_CAPTIONER)]
        return own_code(plan.settings.model.own_class) | {"start": user_files(folder, names)}

    def run(self, job: Job) -> None:
        """Later jobs run the code in the copy, so it is saved with the user's, not the folder's."""
        from cvlnm.models.caption_model import CaptionModel

        folder, copy = job.source("start"), job.output.model
        is_ensemble = (folder / ENSEMBLE).exists()
        for member in [x.name for x in folder.glob("member-*/")] if is_ensemble else [Path()]:
            model = CaptionModel.load(folder / member, own_code=job.optional_source("own_code"))
            model.save(copy / member)
        if is_ensemble:
            shutil.copyfile(folder / ENSEMBLE, copy / ENSEMBLE)


STAGE = TrainedModel()
