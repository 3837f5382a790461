"""Prepares a new captioner for its data, and fits a captioner to an objective."""

import logging
import math
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

from cvlnm.decoding.whole_split import BATCH_IMAGES
from cvlnm.evaluation.token_scores import Scorer
from cvlnm.language.ngrams import NgramIdf
from cvlnm.models.batches import Targets
from cvlnm.models.caption_model import CaptionModel
from cvlnm.training.caption_data import CaptionData
from cvlnm.training.loop import Trainer
from cvlnm.training.objectives import CrossEntropy, SelfCritical
from cvlnm.training.optimiser import rates_of

WORTH_COMPILING = 20_000
"""Steps. Compiling takes minutes, and saves some milliseconds in each."""
MOST_MEASURED = 10_000
"""Photos, for the features' means and deviations. More would hardly change them."""

logger = logging.getLogger(__name__)


def initialise(
    model: CaptionModel, data: CaptionData, targets: Targets, start: CaptionModel | None
) -> None:
    """Give a new model its training data's statistics, and the weights of any model to tune."""
    train, settings = data.split("train"), data.settings
    captions = targets.words[train.all_rows()]
    model.start_from_frequencies(captions)
    model.idf = NgramIdf.among(captions, [len(rows) for rows in train.caption_rows])
    if start:
        model.take_weights(start)
    model.to(data.hardware.device)
    if model.standardiser and not start:
        places = range(0, len(train), math.ceil(len(train) / MOST_MEASURED))
        has_class_token = settings.whole_photo_place == -1
        model.standardiser.measure(train.images(batched(places, BATCH_IMAGES)), has_class_token)


def fit(
    title: str,
    model: CaptionModel,
    objective: CrossEntropy | SelfCritical,
    data: CaptionData,
    targets: Targets,
    checkpoints: Path,
    val_reward: Scorer | None = None,
) -> dict[str, Any]:
    """Leave the model at the epoch that is kept, and return the record of its training."""
    settings, own = data.settings, objective.settings
    if not own.epochs:
        return {"best_epoch": 0, "validation": [], "training": []}
    if settings.scst.epochs:
        rates_of(model, settings.scst)  # A wrong name should not wait for all of XE.
    steps = own.epochs * own.epoch_steps(len(data.split("train")))
    if settings.runtime.compile == "auto" and steps < WORTH_COMPILING:
        data.hardware = replace(data.hardware, compiles=False)
    if data.hardware.compiles:
        logger.info("They are compiled, so the first step of each shape takes a minute or two.")
    splits, competes = (data.split("train"), data.split("val")), isinstance(objective, SelfCritical)
    trainer = Trainer(model, objective, own, *splits, targets, settings.seed, competes, val_reward)
    if not settings.is_tagged:  # Then no module is the right one.
        trainer.unreported = {"module_accuracy", "syntax"}
    origin = {"checkpoints": checkpoints.name, "precision": str(data.hardware.dtype)}
    return trainer.fit(title, checkpoints, settings.runtime.checkpoint_minutes, **origin)
