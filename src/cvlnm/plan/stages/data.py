"""The stages that read photos and captions."""

from typing import Any

from cvlnm.data.coco import OFFICIAL_SPLIT, SERVER_SETS
from cvlnm.data.containers import is_container
from cvlnm.data.training_photos import TrainingPhotos
from cvlnm.files.digests import fingerprint
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources, Stage
from cvlnm.settings import Settings
from cvlnm.settings.data import are_own_captions
from cvlnm.store.sources import Source
from cvlnm.store.step import Step

BLANK = "blank"
"""The view of the photos whose caption the user has left blank."""
BOXES = "boxes"
"""The view of the photos that the detector trains and is scored on."""


class Demo(Stage):
    name, rules = "demo", ("draw_demo",)
    sections = ("demo",)


class Photos(Stage):
    name, rules = "photos", ("read_captions",)
    sections = ("columns", "splits", "text")
    views = (*SERVER_SETS, BLANK, BOXES)

    def plan(self, plan: Plan, view: str) -> Step:
        if view in (BLANK, BOXES):
            return plan["blank_photos" if view == BLANK else "box_photos"]
        return plan[f"{view}/photo_list"] if view else super().plan(plan, view)

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """Version 1 read the benchmarks rightly, but could misread or split other files."""
        is_own = are_own_captions(settings.data.captions)
        return super().choices(settings, view) | ({"version": 2} if is_own else {})

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, settings = inputs_of(plan), plan.settings
        if settings.corpus.split == "official":
            sources = {file: inputs.coco_file(file) for file, _ in OFFICIAL_SPLIT.values()}
        else:
            sources = inputs.file("captions") | {f"{x}_list": file for x, file in inputs.lists}
            if is_container(path := sources["captions"].path):  # Its photos' paths have its name.
                sources["container"] = Source(path, fingerprint(path.name))
            if renamed := inputs.named_photos and inputs.named_photos.renamed:
                sources["renamed"] = renamed
        sources |= _given_model(settings)
        # Imported features and another system's captions can do without the photos themselves.
        goes_by_content = are_own_captions(settings.data.captions) or "start" in sources
        if goes_by_content and inputs.has_photos and not inputs.photos()["images"].fault:
            sources |= inputs.photos()
        return sources


def _given_model(settings: Settings) -> Sources:
    """Return the model to score or fine-tune, if it has to be kept from its training photos."""
    if not (folder := settings.given_model):
        return {}
    seen, is_own = TrainingPhotos.load(folder), are_own_captions(settings.data.captions)
    may_know_them = seen.digests or (is_own and settings.dataset in seen.unlisted_datasets)
    return {"start": Source(folder, fingerprint(seen.record()))} if may_know_them else {}


class PhotoList(Stage):
    name, rules = "photo_list", ("list_photos",)
    views = tuple(SERVER_SETS)

    def sources(self, plan: Plan, view: str) -> Sources:
        return {"photo_list": inputs_of(plan).coco_file(SERVER_SETS[view or "val2014"])}


class BlankPhotos(Stage):
    name, rules = "blank_photos", ("list_blank_photos",)
    sections = ("columns",)

    def sources(self, plan: Plan, view: str) -> Sources:
        return inputs_of(plan).file("captions") | {"images": inputs_of(plan).blank_photos}


class Corpus(Stage):
    name, rules, target = "corpus", ("encode_corpus",), "corpus"
    sections = ("corpus",)
    after = ("photos",)

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, name = inputs_of(plan), plan.settings.corpus.subwords
        if plan.settings.start_from or not isinstance(name, str):
            return inputs.start("vocabulary.json")
        return inputs.pretrained("subwords", "corpus.subwords", name)


STAGES = Demo(), Photos(), PhotoList(), BlankPhotos(), Corpus()
