"""Train the attribute head on the true boxes, and score the detector on held-out photos."""

from pathlib import Path

import torch

from cvlnm.data.boxes import BoxSet
from cvlnm.files.text import write_json
from cvlnm.runtime.distributed import is_main
from cvlnm.runtime.usage import lap
from cvlnm.store.job import Job, logger
from cvlnm.store.training import run_detector_training
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.scoring import score_detector
from cvlnm.vision.detector.training import BranchTrainer


def main(job: Job, checkpoints: Path) -> None:
    settings, photos = job.settings.attribute_branch, job.sources["visual_genome_images"]
    boxes, detector = BoxSet.load(job.input.boxes), Detector.load(job.input.detector)
    torch.manual_seed(settings.seed)
    trainer = BranchTrainer(detector, photos, settings, checkpoints, job.settings.runtime)
    trainer.train_attributes(boxes.train)
    if is_main():
        detector.save(job.output.detector)
        held_out = boxes.held_out[: job.step.slice["held_out"] if job.step.slice else None]
        with lap("held_out", len(held_out)):
            scores = score_detector(detector, photos, held_out, trainer.hardware.workers)
        write_json(job.output.scores, scores)
        logger.info("Detector: %s", scores)


if __name__ == "__main__":  # Further training processes import this file.
    run_detector_training(main, snakemake)
