"""The detector's trunk, RPN and object head."""

from pathlib import Path

from cvlnm.data.boxes import BoxSet
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Sources
from cvlnm.stages.shared.training import BranchTraining
from cvlnm.stages.shared.work import WITH_BACKWARD, head_flops, trunk_flops
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.step import Step

WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")


class ObjectBranch(BranchTraining):
    rule, target = "train_object_branch", "detector"
    sections, length = ("detector", "object_branch"), "object_branch.iterations"
    reads = ("demo", "visual_genome.boxes")
    outputs = {"detector": "detector/"}

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, weights = inputs_of(plan), plan.settings.detector.weights
        if not weights.endswith(WEIGHT_SUFFIXES):
            return inputs.box_photos()
        return inputs.box_photos() | {"weights": inputs.named_file("detector.weights", weights)}

    def flops(self, step: Step) -> float:
        detector, branch = step.settings.detector, step.settings.object_branch
        trunk = trunk_flops(detector) * (1 if detector.frozen_stages == 4 else WITH_BACKWARD)
        each = trunk + WITH_BACKWARD * head_flops(detector, detector.rois)
        return each * branch.batch_images * branch.iterations

    def fit(self, job: Job, folder: Path) -> None:
        import torch

        from cvlnm.runtime.distributed import is_main
        from cvlnm.vision.detector.network import Detector
        from cvlnm.vision.detector.training import BranchTrainer

        settings, boxes = job.settings, BoxSet.load(job.input.boxes)
        name = None if settings.detector.weights == "random" else settings.detector.weights
        weights = job.optional_source("weights") or name
        torch.manual_seed(settings.object_branch.seed)
        detector = Detector(settings.detector, boxes.objects, boxes.attributes, weights)
        photos = job.source("visual_genome_images")
        trainer = BranchTrainer(detector, photos, settings.object_branch, folder, settings.runtime)
        trainer.train_objects(boxes.train)
        if is_main():
            detector.save(job.output.detector)


STAGE = ObjectBranch()
