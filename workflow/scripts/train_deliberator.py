"""Add a deliberator to a trained drafter, freeze the drafter, and train by cross-entropy."""

from pathlib import Path

import torch

from cvlnm.files.text import write_json
from cvlnm.models.caption_memory import CaptionMemory
from cvlnm.runtime.distributed import is_main
from cvlnm.store.job import Job
from cvlnm.store.training import run_captioner_training
from cvlnm.training.caption_data import CaptionData, load_targets
from cvlnm.training.fitting import fit
from cvlnm.training.objectives import DeliberatorCrossEntropy


def main(job: Job, checkpoints: Path) -> None:
    data = CaptionData(job.input.photos, job.input.features, job.settings)
    targets = load_targets(job.input.words, job.input.modules)
    model = data.load_model_to_train(job.input.model)
    torch.manual_seed(job.settings.seed)
    captions = targets.words[data.split("train").all_rows()]
    model.add_deliberator(job.settings.model.deliberator, captions)
    if job.input.memory:
        model.caption_memory = CaptionMemory.load(job.input.memory)
    model.drafter.requires_grad_(False)
    model.to(data.hardware.device)

    objective = DeliberatorCrossEntropy(job.settings.xe.of_deliberator())
    record = fit("Deliberator", model, objective, data, targets, checkpoints)
    if is_main():
        model.save(job.output.model)
        write_json(job.output.record, record)


if __name__ == "__main__":  # Further training processes import this file.
    run_captioner_training(main, snakemake)
