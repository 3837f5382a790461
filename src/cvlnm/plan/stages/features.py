"""The stages that turn photos into features."""

import math
from typing import Any

from cvlnm.plan.flops import count_photos, head_flops, trunk_flops
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources, Stage
from cvlnm.plan.stages.data import BLANK, BOXES
from cvlnm.runtime.requirements import DETECTRON2
from cvlnm.settings import Settings
from cvlnm.store.feature_reuse import share_to_extract
from cvlnm.store.sources import user_file, user_folder
from cvlnm.store.step import Step, extractor_folder
from cvlnm.vision.imports import box_folder
from cvlnm.vision.store import read_index

MAPS = "maps"
"""The view of the frozen backbone under a detector, and of its maps of the captioned photos."""


class Extractor(Stage):
    """A backbone, or a given model's own extractor. Otherwise the detector takes its place."""

    name, rules = "extractor", ("provide_extractor",)
    sections = ("grid",)
    views = (MAPS,)

    def plan(self, plan: Plan, view: str) -> Step:
        trains = plan.settings.trains_detector and not view
        return plan["detector"] if trains else super().plan(plan, view)

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        if view:
            grid = settings.grid.for_detector(settings.detector)
            return {"grid": grid.model_dump(exclude_defaults=True), "for_detector": True}
        return {} if settings.given_model else super().choices(settings, view)

    def sources(self, plan: Plan, view: str) -> Sources:
        if view:
            name = plan.settings.detector.weights
            return inputs_of(plan).pretrained("backbone", "detector.weights", name)
        if folder := plan.settings.given_model:
            setting = "trained_model" if plan.settings.trained_model else "start_from"
            return {"start": user_folder(setting, folder / "extractor")}
        return inputs_of(plan).pretrained("backbone", "grid.backbone", plan.settings.grid.backbone)


class Features(Stage):
    """Photos' regions or, in the views `boxes` and `maps`, the maps that a detector reads."""

    name, rules, target = "features", ("index_features", "extract_features"), "features"
    sections = ("features",)
    after = ("photos", "extractor", "detector", "maps", "box_maps")
    views = ("test2014", BLANK, BOXES, MAPS)  # The corpus has the features of val2014 already.
    takes_slice, shard_count = True, "features.shards"

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "photos":
            return plan[f"{view}/photos"]
        if name == "box_maps":  # They come first, so that a photo of both sets is seen once.
            return plan[f"{BOXES}/features"] if view == MAPS else None
        if view in (BOXES, MAPS):
            return plan[f"{MAPS}/extractor"] if name == "extractor" else None
        settings = plan.settings
        if name == "maps":
            has_maps = settings.trains_detector and settings.detector.has_backbone and not view
            return plan[f"{MAPS}/features"] if has_maps else None
        step = None if settings.feature_kind == "imported" else plan["extractor"]
        return step if step and step.name == name else None

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """Indexing checks `skip_damaged`, so that finished shards are kept."""
        if view in (BOXES, MAPS):
            return {}
        regions = () if settings.feature_kind == "detector" else settings.features.regions
        given = super().choices(settings, view).get("features", {})
        left_out = {"shards", "skip_damaged", *regions}
        return {"features": {key: value for key, value in given.items() if key not in left_out}}

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, sources = inputs_of(plan), {}
        if view == BLANK:
            return {"images": inputs.blank_photos}
        if view == BOXES:
            return dict(zip(["images"], inputs.box_photos().values(), strict=False))
        if view == MAPS:
            return inputs.photos()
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
        each = step.settings.features.min_regions * 2 * 2 * step.settings.detector.head_width
        return round(each * count_photos(step) * share_to_extract(step))


STAGES = Extractor(), Features()
