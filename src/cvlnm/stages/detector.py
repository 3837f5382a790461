"""The whole detector, once its attribute head has trained too, and its scores."""

import logging
from pathlib import Path

from cvlnm.data.boxes import BoxSet
from cvlnm.files.text import write_json
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Sources
from cvlnm.stages.shared.training import BranchTraining
from cvlnm.stages.shared.work import WITH_BACKWARD, head_flops, trunk_flops
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.step import Step

BOXES = 10
"""About how many boxes of a photo have attributes."""

logger = logging.getLogger(__name__)


class AttributeBranch(BranchTraining):
    rule, target = "train_attribute_branch", "detector"
    sections, length = ("attribute_branch",), "attribute_branch.iterations"
    reads = ("demo", "visual_genome.boxes", "object_branch.detector")
    outputs = {"detector": "detector/", "scores": "scores.json"}
    runtime = "1d"

    def sources(self, plan: Plan, view: str) -> Sources:
        return inputs_of(plan).box_photos()

    def flops(self, step: Step) -> float:
        detector, branch = step.settings.detector, step.settings.attribute_branch
        each = trunk_flops(detector) + WITH_BACKWARD * head_flops(detector, BOXES)
        return each * branch.batch_images * branch.iterations

    def fit(self, job: Job, folder: Path) -> None:
        import torch

        from cvlnm.runtime.distributed import is_main
        from cvlnm.vision.detector.network import Detector
        from cvlnm.vision.detector.scoring import score_detector
        from cvlnm.vision.detector.training import BranchTrainer

        settings, photos = job.settings.attribute_branch, job.source("visual_genome_images")
        boxes, detector = BoxSet.load(job.input.boxes), Detector.load(job.input.detector)
        torch.manual_seed(settings.seed)
        trainer = BranchTrainer(detector, photos, settings, folder, job.settings.runtime)
        trainer.train_attributes(boxes.train)
        if is_main():
            detector.save(job.output.detector)
            scores = score_detector(detector, photos, boxes.held_out, trainer.hardware.workers)
            write_json(job.output.scores, scores)
            logger.info("Detector: %s", scores)


STAGE = AttributeBranch()
