"""The stages that tag the captions and mine ConceptNet."""

from typing import Any

from cvlnm.errors import CvlnmError
from cvlnm.plan.inputs import inputs_of
from cvlnm.plan.planner import Plan
from cvlnm.plan.stage import Sources, Stage, json_shards
from cvlnm.runtime.requirements import SPACY, STANZA
from cvlnm.settings import Settings
from cvlnm.store.sources import Source, user_folder
from cvlnm.store.step import Step


class Tags(Stage):
    name, rules, target = "tags", ("tag_captions", "tag_shard"), "tags"
    sections = ("tags",)
    after = ("photos",)
    takes_slice, shard_count = True, "tags.shards"

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        choices = super().choices(settings, view)
        choices.get("tags", {}).pop("shards", None)
        return choices

    def plan(self, plan: Plan, view: str) -> Step:
        if not plan.settings.is_tagged:
            raise CvlnmError(
                "The default taggers are for English only. Set tags.model to a spaCy pipeline for "
                f"{plan.settings.text.language}, or give the tags in data.conllu."
            )
        return super().plan(plan, view)

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, tags = inputs_of(plan), plan.settings.tags
        path = inputs.in_data_dir(tags.model)
        if tags.tagger == "conllu":
            return inputs.file("conllu")
        if tags.tagger == "stanza" and not tags.model:
            step = inputs.downloads.stanza
            return {"model": Source(step.folder / "data", step.key, made_by=(step,))}
        if tags.tagger == "stanza" and not path.is_dir():
            return {"model": inputs.named_file("tags.model", tags.model)}
        return {"model": user_folder("tags.model", path)} if tags.model and path.is_dir() else {}

    def check(self, step: Step) -> None:
        if tagger := {"spacy": SPACY, "stanza": STANZA}.get(step.settings.tags.tagger):
            tagger.check("The stage tags")

    def shards(self, step: Step) -> list[str]:
        tags = step.settings.tags
        return json_shards(step, 1 if tags.tagger == "conllu" else tags.shards, "tags.json")


class Modules(Stage):
    name, rules, target = "modules", ("label_modules",), "tags"
    sections = ("modules",)
    after = ("photos", "corpus", "tags")

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        reads_tags = plan.settings.is_tagged and not plan.settings.model.is_captioner
        return plan[name] if name != "tags" or reads_tags else None

    def check(self, step: Step) -> str | None:
        settings, model = step.settings, step.settings.model
        if settings.text.is_english or model.drafter != "cvlnm":
            return None
        skipped = {
            "its memory of triplets": not model.has_memory,
            "its tags and syntax loss": model.has_controller and not settings.is_tagged,
        }
        parts = " and ".join(part for part, is_skipped in skipped.items() if is_skipped)
        note = f"For {settings.text.language}, CVLNM does without {parts}, which are English only."
        return note if parts else None


class Triplets(Stage):
    name, rules, target = "triplets", ("mine_triplets",), "triplets"
    sections = ("triplets",)
    after = ("corpus", "photos")

    def plan(self, plan: Plan, view: str) -> Step:
        if not (text := plan.settings.text).is_english:
            raise CvlnmError(
                f"Triplets are for English only, and text.language is {text.language}. Ask for "
                "another target, since the model will do without them."
            )
        return super().plan(plan, view)

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        """Pieces are no words, so with them the words are counted from the captions."""
        return plan[name] if name != "photos" or plan.settings.corpus.subwords else None

    def sources(self, plan: Plan, view: str) -> Sources:
        return inputs_of(plan).file("conceptnet")


STAGES = Tags(), Modules(), Triplets()
