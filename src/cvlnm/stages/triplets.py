"""ConceptNet triplets for the drafter's memory."""

import logging

from cvlnm.data.photos import all_captions, load_photos
from cvlnm.data.vocabulary import Vocabulary
from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.language.conceptnet import mine_triplets
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.step import Step

logger = logging.getLogger(__name__)


class Triplets(Stage):
    rule, target = "mine_triplets", "triplets"
    sections = ("triplets",)
    reads = ("demo", "corpus.vocabulary", "photos")
    outputs = {"triplets": "triplets.json"}
    code = ("language/conceptnet",)
    runtime = "30m"

    def plan(self, plan: Plan, view: str) -> Step:
        if not (text := plan.settings.text).is_english:
            raise CvlnmError(
                f"Triplets are for English only, and text.language is {text.language}. Ask for "
                "another target, since the model will do without them."
            )
        return super().plan(plan, view)

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        """Pieces are no words, so with them the words are counted here."""
        return plan[name] if name != "photos" or plan.settings.corpus.subwords else None

    def sources(self, plan: Plan, view: str) -> Sources:
        return inputs_of(plan).file("conceptnet")

    def run(self, job: Job) -> None:
        triplets = mine_triplets(job.source("conceptnet"), _words(job), job.settings.triplets)
        write_json(job.output.triplets, triplets, indent=None)
        logger.info("Kept %d triplets, down to a weight of %g.", len(triplets), triplets[-1].weight)


def _words(job: Job) -> list[str]:
    if not job.input.photos:
        return Vocabulary.load(job.input.vocabulary).words
    settings = job.settings.corpus
    counted = [x for x in load_photos(job.input.photos) if settings.count_in in ("all", x.split)]
    return Vocabulary.count(all_captions(counted), settings.min_count).words


STAGE = Triplets()
