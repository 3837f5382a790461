"""The stages that turn photos into features."""

import math
from typing import Any

from cvlnm.plan.flops import count_photos, head_flops, trunk_flops
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources, Stage
from cvlnm.plan.stages.data import BLANK
from cvlnm.runtime.requirements import DETECTRON2
from cvlnm.settings import Settings
from cvlnm.store.feature_reuse import share_to_extract
from cvlnm.store.sources import user_file, user_folder
from cvlnm.store.step import Step, extractor_folder
from cvlnm.vision.imports import box_folder
from cvlnm.vision.store import read_index


class Extractor(Stage):
    """A backbone, or a given model's own extractor. Otherwise the detector takes its place."""

    name, rules = "extractor", ("provide_extractor",)
    sections = ("grid",)

    def plan(self, plan: Plan, view: str) -> Step:
        trains = plan.settings.feature_kind == "detector" and not plan.settings.given_model
        return plan["detector"] if trains else super().plan(plan, view)

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        return {} if settings.given_model else super().choices(settings, view)

    def sources(self, plan: Plan, view: str) -> Sources:
        if folder := plan.settings.given_model:
            setting = "trained_model" if plan.settings.trained_model else "start_from"
            return {"start": user_folder(setting, folder / "extractor")}
        return inputs_of(plan).pretrained("backbone", "grid.backbone", plan.settings.grid.backbone)


class Features(Stage):
    name, rules, target = "features", ("index_features", "extract_features"), "features"
    sections = ("features",)
    after = ("photos", "extractor", "detector")
    views = ("test2014", BLANK)  # The corpus has the features of val2014 already.
    takes_slice, shard_count = True, "features.shards"

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "photos":
            return plan[f"{view}/photos"]
        step = None if plan.settings.feature_kind == "imported" else plan["extractor"]
        return step if step and step.name == name else None

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """Indexing checks `skip_damaged`, so that finished shards are kept."""
        regions = () if settings.feature_kind == "detector" else settings.features.regions
        given = super().choices(settings, view).get("features", {})
        left_out = {"shards", "skip_damaged", *regions}
        return {"features": {key: value for key, value in given.items() if key not in left_out}}

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, sources = inputs_of(plan), {}
        if view == BLANK:
            return {"images": inputs.blank_photos}
        for number, path in enumerate(map(inputs.in_data_dir, plan.settings.data.features)):
            read = user_folder if path.is_dir() else user_file
            sources[f"features {number}"] = read("data.features", path)
            if path.is_dir() and (boxes := box_folder(path)):
                sources[f"boxes {number}"] = user_folder("data.features", boxes)
        return sources or (inputs.server_photos() if view else inputs.photos())

    def check(self, step: Step) -> None:
        if step.settings.feature_kind == "detector":
            DETECTRON2.check("The detector")

    def shards(self, step: Step) -> list[str]:
        """A finished store keeps the shards that it has, whatever their number is set to now."""
        if (index := step.folder / "features.json").exists():
            return [name for name in read_index(index).shards if name.startswith("shard-")]
        count = math.ceil(step.settings.features.shards * share_to_extract(step))
        return [f"shard-{n}-of-{count}.h5" for n in range(count)]

    def uses_device(self, step: Step) -> bool:
        return bool(extractor_folder(step))

    def flops(self, step: Step) -> float:
        """Only a detector that is trained here has a known size. A backbone takes far less."""
        if "detector" not in step.upstream:
            return 0
        detector = step.settings.detector
        each = trunk_flops(detector) + head_flops(detector, detector.proposals)
        return each * count_photos(step) * share_to_extract(step)

    def least_bytes(self, step: Step) -> int:
        """A region has two vectors in half precision. A preflight counts for its real run."""
        if "detector" not in step.upstream:
            return 0
        each = step.settings.features.min_regions * 2 * 2 * step.settings.detector.feature_width
        return round(each * count_photos(step) * share_to_extract(step))


STAGES = Extractor(), Features()
