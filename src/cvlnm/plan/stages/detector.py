"""The stages that train the detector."""

from pathlib import Path

from cvlnm.data.visual_genome import FILES
from cvlnm.plan.flops import WITH_BACKWARD, head_flops, trunk_flops
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources, Stage
from cvlnm.runtime.requirements import DETECTRON2
from cvlnm.store.sources import Source
from cvlnm.store.step import Step

NO_BOXES = (
    "data.visual_genome is not set, and a detector needs boxes. Set it or data.boxes, "
    "or do without a detector by grid.backbone or data.features."
)
WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
BOXES_WITH_ATTRIBUTES = 10
"""About how many a photo has."""


class VisualGenome(Stage):
    name, rules, target = "visual_genome", ("filter_visual_genome",), "visual_genome"
    sections = ("visual_genome",)
    after = ("photos",)

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, data = inputs_of(plan), plan.settings.data
        if data.boxes:
            boxes = inputs.file("boxes")
        elif data.visual_genome or plan.settings.demo:
            boxes = {file: inputs.source("visual_genome", file) for file in FILES}
        else:
            boxes = {"boxes": Source(Path(), fault=NO_BOXES)}
        return inputs.box_photos() | boxes | (inputs.file("aliases") if data.aliases else {})


class Branch(Stage):
    target, runs_network, takes_slice = "detector", True, True

    def sources(self, plan: Plan, view: str) -> Sources:
        return inputs_of(plan).box_photos()

    def check(self, step: Step) -> None:
        DETECTRON2.check("The detector")


class ObjectBranch(Branch):
    name, rules = "object_branch", ("train_object_branch",)
    sections, length = ("detector", "object_branch"), "object_branch.iterations"
    after = ("visual_genome",)

    def sources(self, plan: Plan, view: str) -> Sources:
        sources, weights = super().sources(plan, view), plan.settings.detector.weights
        if weights.endswith(WEIGHT_SUFFIXES):
            sources["weights"] = inputs_of(plan).named_file("detector.weights", weights)
        return sources

    def flops(self, step: Step) -> float:
        detector, branch = step.settings.detector, step.settings.object_branch
        trunk = trunk_flops(detector) * (1 if detector.frozen_stages == 4 else WITH_BACKWARD)
        each = trunk + WITH_BACKWARD * head_flops(detector, detector.rois)
        return each * branch.batch_images * branch.iterations


class AttributeBranch(Branch):
    name, rules = "detector", ("train_attribute_branch",)
    sections, length = ("attribute_branch",), "attribute_branch.iterations"
    after = ("visual_genome", "object_branch")

    def flops(self, step: Step) -> float:
        detector, branch = step.settings.detector, step.settings.attribute_branch
        each = trunk_flops(detector) + WITH_BACKWARD * head_flops(detector, BOXES_WITH_ATTRIBUTES)
        return each * branch.batch_images * branch.iterations


STAGES = VisualGenome(), ObjectBranch(), AttributeBranch()
