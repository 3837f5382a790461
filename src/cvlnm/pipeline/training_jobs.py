"""The jobs that train the captioner."""

import logging
from pathlib import Path

import torch
from safetensors.torch import load_file

from cvlnm.data.vocabulary import Vocabulary
from cvlnm.decoding.ensemble import save_ensemble
from cvlnm.evaluation.token_scores import TokenScorer
from cvlnm.files import read_json, write_json
from cvlnm.models.caption_model import CaptionModel
from cvlnm.pipeline.job import Job
from cvlnm.pipeline.model_inputs import ModelInputs
from cvlnm.pipeline.provenance import model_source_digest
from cvlnm.settings.model import TrainingSettings
from cvlnm.training.loop import Trainer
from cvlnm.training.objectives import CrossEntropy, Objective, SelfCritical

logger = logging.getLogger(__name__)


def train_xe(job: Job) -> None:
    settings, inputs = job.settings, ModelInputs(job)
    triplets = read_json(job.input.triplets) if job.input.triplets else []
    torch.manual_seed(settings.seed)
    model = CaptionModel(
        settings.model,
        Vocabulary.load(job.input.vocabulary),
        [(subject, predicate, object_) for subject, predicate, object_, _ in triplets],
        settings.detector.feature_width,
        settings.corpus.max_words,
        inputs.store.extractor,
    ).to(inputs.hardware.device)
    model.start_from_frequencies(inputs.targets().words[inputs.split("train").all_rows()])
    train(job, inputs, model, CrossEntropy(settings.xe), settings.xe)


def train_scst(job: Job) -> None:
    inputs = ModelInputs(job)
    model = inputs.model()
    assert isinstance(model, CaptionModel), "an ensemble's members are trained, not the ensemble"
    reward = TokenScorer(inputs.split("train").photos, model.vocabulary, count_end=True)
    usual_modules = load_file(job.input.modules)["usual_modules"].to(inputs.hardware.device)
    torch.manual_seed(job.settings.seed)
    objective = SelfCritical(job.settings.scst, reward, usual_modules)
    train(job, inputs, model, objective, job.settings.scst)


def join_ensemble(job: Job) -> None:
    save_ensemble(job.output.model, job.input.members)


def train(
    job: Job,
    inputs: ModelInputs,
    model: CaptionModel,
    objective: Objective,
    settings: TrainingSettings,
) -> None:
    folder = job.step.run_folder(*(p for p in vars(job.input).values() if isinstance(p, Path)))
    logger.info("Checkpoints and TensorBoard logs are in %s", folder)
    splits = inputs.split("train"), inputs.split("val")
    trainer = Trainer(
        model,
        objective,
        settings,
        *splits,
        inputs.targets(),
        job.settings.seed,
        start_competes=isinstance(objective, SelfCritical),
    )
    record = trainer.fit(
        job.step.name.upper(),
        folder,
        job.settings.runtime.checkpoint_minutes,
        checkpoints=folder.name,
        precision=str(inputs.hardware.dtype),
        model_source=model_source_digest(),
    )
    model.save(job.output.model)
    write_json(job.output.record, record)
