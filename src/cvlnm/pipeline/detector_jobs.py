"""The jobs that train the detector and extract its features."""

import logging
from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from pathlib import Path

import torch
from PIL import Image
from tqdm import tqdm

from cvlnm import team
from cvlnm.data.boxes import BoxSet
from cvlnm.data.photos import Photo, load_photos
from cvlnm.files import write_json
from cvlnm.hardware import Hardware
from cvlnm.pipeline.job import Job
from cvlnm.pipeline.trainers import start_training
from cvlnm.settings.vision import BranchSettings
from cvlnm.vision.detector.fusion import fuse
from cvlnm.vision.detector.network import Detector
from cvlnm.vision.detector.regions import batch_size, extract_regions
from cvlnm.vision.detector.scoring import score_detector
from cvlnm.vision.detector.training import BranchTrainer
from cvlnm.vision.images import read_or_skip, stated_size
from cvlnm.vision.store import Regions, write_shard

logger = logging.getLogger(__name__)


def train_object_branch(job: Job) -> None:
    start = filter(None, [job.optional_source("weights")])
    start_training(fit_object_branch, job, job.input.boxes, *start)


def train_attribute_branch(job: Job) -> None:
    start_training(fit_attribute_branch, job, job.input.boxes, job.input.detector)


def fit_object_branch(job: Job, folder: Path) -> None:
    settings, boxes = job.settings.detector, BoxSet.load(job.input.boxes)
    file = job.optional_source("weights")
    weights = file or (None if settings.weights == "random" else settings.weights)
    torch.manual_seed(job.settings.object_branch.seed)
    detector = Detector(settings, boxes.objects, boxes.attributes, weights)
    trainer(job, folder, detector, job.settings.object_branch).train_objects(boxes.train)
    if team.leads():
        detector.save(job.output.detector)


def fit_attribute_branch(job: Job, folder: Path) -> None:
    boxes, detector = BoxSet.load(job.input.boxes), Detector.load(job.input.detector)
    torch.manual_seed(job.settings.attribute_branch.seed)
    trainer(job, folder, detector, job.settings.attribute_branch).train_attributes(boxes.train)
    if team.leads():
        detector.save(job.output.detector)
        scores = score_detector(detector, job.source("visual_genome_images"), boxes.held_out)
        write_json(job.output.scores, scores)
        logger.info("Detector: %s", scores)


def trainer(job: Job, folder: Path, detector: Detector, settings: BranchSettings) -> BranchTrainer:
    runtime, photos = job.settings.runtime, job.source("visual_genome_images")
    detector = detector.place(Hardware.choose(runtime))
    return BranchTrainer(detector, photos, settings, folder, runtime.checkpoint_minutes)


def extract_features(job: Job) -> None:
    shard, shards = int(job.wildcards.shard), int(job.wildcards.shards)
    photos = load_photos(job.input.photos)[shard::shards]
    regions = regions_of(photos, job)
    write_shard(job.output.shard, tqdm(regions, f"Shard {shard}", len(photos), mininterval=1))


def regions_of(photos: Sequence[Photo], job: Job) -> Iterator[tuple[str, Regions]]:
    settings, hardware = job.settings.features, Hardware.choose(job.settings.runtime)
    detector, folder = fuse(Detector.load(job.input.detector), hardware), job.source("images")

    def readable() -> Iterator[tuple[str, Image.Image]]:
        for photo in sorted(photos, key=lambda photo: stated_size(folder / photo.file)):
            path = folder / photo.file
            if image := read_or_skip(path, settings.skip_damaged, "features.skip_damaged"):
                yield str(photo.id), image

    for _, same_size in groupby(readable(), key=lambda pair: pair[1].size):
        for batch in batched(same_size, batch_size(detector.settings, hardware)):
            ids, images = zip(*batch, strict=True)
            yield from zip(ids, extract_regions(detector, images, settings), strict=True)
