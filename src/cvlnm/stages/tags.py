"""The Penn tag of each word of each caption."""

import logging
from typing import Any

from cvlnm.data.photos import all_captions, load_photos
from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.language.tagging import share_to_tag, tag_captions
from cvlnm.runtime.requirements import SPACY, STANZA
from cvlnm.settings import Settings
from cvlnm.settings.data import TagSettings
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.sharded import Sharded
from cvlnm.stages.shared.stage import Sources
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import Source, user_folder
from cvlnm.store.step import Step

logger = logging.getLogger(__name__)


class Tags(Sharded):
    rule, target = "tag_captions", "tags"
    sections = ("tags",)
    reads = ("demo", "photos")
    outputs = {"tags": "tags.json"}
    code = ("language/tagging", "language/conllu")
    memory_mb, runtime = 8_000, "6h"
    shard_rule, shard_threads = "tag_shard", 2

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
            return {"model": Source(step.file("data"), step.key, made_by=(step,))}
        if tags.tagger == "stanza" and not path.is_dir():
            return {"model": inputs.named_file("tags.model", tags.model)}
        return {"model": user_folder("tags.model", path)} if tags.model and path.is_dir() else {}

    def check_tools(self, step: Step) -> None:
        if tagger := {"spacy": SPACY, "stanza": STANZA}.get(step.settings.tags.tagger):
            tagger.check("The stage tags")

    def shard_count(self, step: Step) -> int:
        return 1 if step.settings.tags.tagger == "conllu" else step.settings.tags.shards

    def compute_shard(self, job: Job, shard: int, shards: int) -> Any:
        share = share_to_tag(all_captions(load_photos(job.input.photos)), shard, shards)
        return list(zip(share, tag_captions(share, tagger_of(job)), strict=True)) if share else []

    def run(self, job: Job) -> None:
        settings, captions = tagger_of(job), all_captions(load_photos(job.input.photos))
        if shards := self.collect_shards(job):
            known = {tuple(caption): tags for shard in shards for caption, tags in shard}
            tags: list[list[str]] = [known[tuple(x)] if x else [] for x in captions]
        else:
            tags = tag_captions(captions, settings, job.optional_source("conllu"))
        write_json(job.output.tags, tags, indent=None)
        logger.info("Tagged %d captions with %s.", len(captions), settings.tagger)


def tagger_of(job: Job) -> TagSettings:
    """The settings, with the model where the plan found it."""
    model = job.optional_source("model") or job.settings.tags.model
    return job.settings.tags.model_copy(update={"model": str(model)})


STAGE = Tags()
