"""Train the trunk, the proposals and the object head, from a ResNet or on a backbone's maps."""

from pathlib import Path

import torch

from cvlnm.data.boxes import BoxSet
from cvlnm.runtime.distributed import is_main
from cvlnm.store.job import Job
from cvlnm.store.training import run_detector_training
from cvlnm.vision.detector.examples import Photos, available
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.on_backbone import BackboneDetector
from cvlnm.vision.detector.on_resnet import ResNetDetector
from cvlnm.vision.detector.training import BranchTrainer
from cvlnm.vision.store import FeatureStore

MEASURED_PHOTOS = 500


def main(job: Job, checkpoints: Path) -> None:
    settings, boxes, maps = job.settings, BoxSet.load(job.input.boxes), job.input.maps
    photos = FeatureStore(maps) if maps else job.sources["visual_genome_images"]
    boxes.train = available(boxes.train, photos)
    torch.manual_seed(settings.object_branch.seed)
    detector = new_detector(job, boxes, photos)
    trainer = BranchTrainer(detector, photos, settings.object_branch, checkpoints, settings.runtime)
    trainer.train_objects(boxes.train)
    if is_main():
        detector.save(job.output.detector)


def new_detector(job: Job, boxes: BoxSet, photos: Photos) -> Detector:
    settings, labels = job.settings.detector, (boxes.objects, boxes.attributes)
    if isinstance(photos, Path):
        name = None if settings.weights == "random" else settings.weights
        return ResNetDetector(settings, *labels, job.sources.get("weights") or name)
    detector = BackboneDetector(settings, *labels, *photos.widths)
    detector.measure(photos.read(x.file, "object") for x in boxes.train[:MEASURED_PHOTOS])
    return detector


if __name__ == "__main__":  # Further training processes import this file.
    run_detector_training(main, snakemake)
