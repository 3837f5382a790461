"""Build the captioner, or take one to fine-tune, and train it by cross-entropy."""

from pathlib import Path

import torch

from cvlnm.data.chat import LONGEST_ANSWER
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.models.caption_memory import CaptionMemory
from cvlnm.models.caption_model import CaptionModel
from cvlnm.models.pretrained import load_pretrained
from cvlnm.runtime.distributed import is_main
from cvlnm.store.job import Job
from cvlnm.store.training import run_captioner_training
from cvlnm.training.caption_data import CaptionData, load_targets
from cvlnm.training.fitting import fit, initialise
from cvlnm.training.objectives import CrossEntropy


def main(job: Job, checkpoints: Path) -> None:
    settings, own_code = job.settings, job.sources.get("own_code")
    data = CaptionData(job.input.photos, job.input.features, settings)
    targets = load_targets(job.input.words, job.input.modules)
    start = data.load_model_to_tune(job.sources["start"], own_code) if settings.start_from else None
    triplets = read_json(job.input.triplets) if job.input.triplets else []
    (width,) = data.store.widths
    try:
        settings.model.check_width(width)
    except ValueError as error:
        raise CvlnmError(f"{error}. Change it.") from None

    is_uncut_chat = settings.model.is_captioner and not settings.corpus.max_words
    torch.manual_seed(settings.seed)
    model = CaptionModel(
        settings.model,
        Vocabulary.load(job.input.vocabulary),
        start.facts if start else [tuple(triplet[:3]) for triplet in triplets],
        width,
        max(targets.words.shape[1] - 1, LONGEST_ANSWER * is_uncut_chat),
        data.store.extractor,
        own_code,
        load_pretrained(job.input.language_model) if job.input.language_model else None,
    )
    if job.input.memory:
        model.caption_memory = CaptionMemory.load(job.input.memory)
    job.confirm_sources()
    initialise(model, data, targets, start)
    del start

    record = fit("XE", model, CrossEntropy(settings.xe), data, targets, checkpoints)
    if is_main():
        model.save(job.output.model)
        write_json(job.output.record, record)


if __name__ == "__main__":  # Further training processes import this file.
    run_captioner_training(main, snakemake)
