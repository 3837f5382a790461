"""Train the attribute head on the true boxes, and score the detector on held-out photos."""

from pathlib import Path

import torch

from cvlnm.data.boxes import BoxSet
from cvlnm.files.folders import copy_folder
from cvlnm.files.text import write_json
from cvlnm.runtime.distributed import is_main
from cvlnm.runtime.usage import lap
from cvlnm.settings.stored import BACKBONE
from cvlnm.store.job import Job, logger
from cvlnm.store.training import run_detector_training
from cvlnm.vision.detector.examples import available
from cvlnm.vision.detector.loading import load_detector
from cvlnm.vision.detector.scoring import score_detector
from cvlnm.vision.detector.training import BranchTrainer
from cvlnm.vision.store import FeatureStore


def main(job: Job, checkpoints: Path) -> None:
    settings, maps = job.settings.attribute_branch, job.input.maps
    photos = FeatureStore(maps) if maps else job.sources["visual_genome_images"]
    boxes, detector = BoxSet.load(job.input.boxes), load_detector(job.input.detector)
    torch.manual_seed(settings.seed)
    trainer = BranchTrainer(detector, photos, settings, checkpoints, job.settings.runtime)
    trainer.train_attributes(available(boxes.train, photos))
    if is_main():
        detector.save(job.output.detector)
        if job.input.backbone:  # So the folder alone turns a photo into regions.
            copy_folder(job.input.backbone, job.output.detector / BACKBONE)
        held_out = available(boxes.held_out, photos)[: (job.step.slice or {}).get("held_out")]
        with lap("held_out", len(held_out)):
            scores = score_detector(detector, photos, held_out, trainer.hardware.workers)
        write_json(job.output.scores, scores)
        logger.info("Detector: %s", scores)


if __name__ == "__main__":  # Further training processes import this file.
    run_detector_training(main, snakemake)
