"""The stages that train the detector."""

from pathlib import Path
from typing import Any

from cvlnm.data.visual_genome import FILES
from cvlnm.plan.flops import WITH_BACKWARD, head_flops, trunk_flops
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources, Stage
from cvlnm.plan.stages.data import BOXES
from cvlnm.runtime.requirements import DETECTRON2
from cvlnm.settings import Settings
from cvlnm.settings.vision import OF_A_RESNET, WEIGHT_SUFFIXES
from cvlnm.store.sources import Source
from cvlnm.store.step import Step

NO_BOXES = (
    "data.visual_genome is not set, and a detector needs boxes. Set it or data.boxes, "
    "or do without a detector by grid.backbone or data.features."
)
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


class BoxPhotos(Stage):
    name, rules = "box_photos", ("list_box_photos",)
    after = ("visual_genome",)


class Branch(Stage):
    target, runs_network, takes_slice = "detector", True, True

    def sources(self, plan: Plan, view: str) -> Sources:
        return inputs_of(plan).box_photos()

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """The key of a backbone's maps stands for `weights`, which may be the name of a folder."""
        unused = ("weights", *OF_A_RESNET) if settings.detector.has_backbone else ()
        sections = super().choices(settings, view).items()
        return {name: {k: x for k, x in own.items() if k not in unused} for name, own in sections}

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name != "maps":
            return plan[name]
        return plan[f"{BOXES}/features"] if plan.settings.detector.has_backbone else None

    def check(self, step: Step) -> None:
        DETECTRON2.check("The detector")


class ObjectBranch(Branch):
    name, rules = "object_branch", ("train_object_branch",)
    sections, length = ("detector", "object_branch"), "object_branch.iterations"
    after = ("visual_genome", "maps")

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
    after = ("visual_genome", "object_branch", "maps")

    def flops(self, step: Step) -> float:
        detector, branch = step.settings.detector, step.settings.attribute_branch
        each = trunk_flops(detector) + WITH_BACKWARD * head_flops(detector, BOXES_WITH_ATTRIBUTES)
        return each * branch.batch_images * branch.iterations


STAGES = VisualGenome(), BoxPhotos(), ObjectBranch(), AttributeBranch()
