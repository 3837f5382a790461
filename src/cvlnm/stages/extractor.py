"""What turns a photo into features: a backbone, a given model's own, or else the detector."""

from pathlib import Path
from typing import Any

from cvlnm.files.folders import copy_folder
from cvlnm.settings import Settings
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import user_folder
from cvlnm.store.step import Step


class Extractor(Stage):
    rule = "provide_extractor"
    sections = ("grid",)
    outputs = {"extractor": "extractor/"}
    code = ("vision/backbone_configs", "vision/preparation")
    local = True

    def plan(self, plan: Plan, view: str) -> Step:
        trains = plan.settings.feature_kind == "detector" and not plan.settings.given_model
        return plan["detector"] if trains else super().plan(plan, view)

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        return {} if settings.given_model else super().choices(settings, view)

    def sources(self, plan: Plan, view: str) -> Sources:
        if folder := plan.settings.given_model:
            setting = "trained_model" if plan.settings.trained_model else "start_from"
            return {"start": user_folder(setting, folder / "extractor")}
        path = inputs_of(plan).in_data_dir(name := plan.settings.grid.backbone)
        is_folder = name.startswith((".", "/", "~")) or path.is_dir()
        return {"backbone": user_folder("grid.backbone", path)} if is_folder else {}

    def run(self, job: Job) -> None:
        from cvlnm.vision.grid import store_backbone

        if start := job.optional_source("start"):
            copy_folder(start, job.output.extractor)
        else:
            store_backbone(job.settings.grid, job.optional_source("backbone"), job.output.extractor)


def extractor_folder(features: Step) -> Path | None:
    """Of the detector or the backbone behind a feature store. Imported features have none."""
    step = features.upstream.get("detector") or features.upstream.get("extractor")
    return step.file(step.name) if step else None


STAGE = Extractor()
