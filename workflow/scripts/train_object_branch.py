"""Start from an ImageNet ResNet, and train the trunk, the proposals and the object head."""

from pathlib import Path

import torch

from cvlnm.data.boxes import BoxSet
from cvlnm.runtime.distributed import is_main
from cvlnm.store.job import Job
from cvlnm.store.training import run_detector_training
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.training import BranchTrainer


def main(job: Job, checkpoints: Path) -> None:
    settings, boxes = job.settings, BoxSet.load(job.input.boxes)
    name = None if settings.detector.weights == "random" else settings.detector.weights
    weights = job.sources.get("weights") or name
    torch.manual_seed(settings.object_branch.seed)
    detector = Detector(settings.detector, boxes.objects, boxes.attributes, weights)
    photos = job.sources["visual_genome_images"]
    trainer = BranchTrainer(detector, photos, settings.object_branch, checkpoints, settings.runtime)
    trainer.train_objects(boxes.train)
    if is_main():
        detector.save(job.output.detector)


if __name__ == "__main__":  # Further training processes import this file.
    run_detector_training(main, snakemake)
