"""The captioned photos, each with its split and its references."""

import logging
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from cvlnm.data.captions import photos_of, read_entries
from cvlnm.data.captions.splits import LEAST_SCORED
from cvlnm.data.coco import OFFICIAL_SPLIT, SERVER_SETS, read_coco_captions
from cvlnm.data.containers import is_container
from cvlnm.data.names import find_renamed
from cvlnm.data.photos import Photo, all_captions, load_photos, save_photos
from cvlnm.data.text import is_mostly_latin, lacks_spaces, split_words
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import fingerprint
from cvlnm.files.folders import blaming
from cvlnm.settings.text import TextSettings
from cvlnm.stages.shared.inputs import SPLIT_LISTS, inputs_of
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import Source, remembered
from cvlnm.store.step import Step

NO_SPACES = (
    "data.captions has no spaces between its words, so they need a segmenter. Give its language, "
    "as in `text: {language: zh}`, and leave text.words out or set it to characters."
)
NOT_ENGLISH = (
    "The captions are not in Latin letters, but are split, tagged and scored as English. Give "
    "their language, as in `text: {language: hi}`."
)

logger = logging.getLogger(__name__)


class Photos(Stage):
    rule = "read_captions"
    sections = ("columns", "splits", "text")
    reads = ("demo",)
    outputs = {"photos": "photos.json"}
    code = ("data/captions/", "data/text")
    views = tuple(SERVER_SETS)

    def plan(self, plan: Plan, view: str) -> Step:
        if view:
            return plan[f"{view}/photo_list"]
        step = super().plan(plan, view)
        if not _was_stored_unsplit(step):
            return step
        return replace(step, sources={**step.sources, "words": Source(Path(), fault=NO_SPACES)})

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs = inputs_of(plan)
        if plan.settings.corpus.split == "official":
            return {file: inputs.coco_file(file) for file, _ in OFFICIAL_SPLIT.values()}
        sources = inputs.file("captions") | {SPLIT_LISTS[x]: file for x, file in inputs.lists}
        if is_container(path := sources["captions"].path):  # Its photos' paths have its name.
            sources["container"] = Source(path, fingerprint(path.name))
        renamed = inputs.named_photos and inputs.named_photos.renamed
        return sources | ({"renamed": renamed} if renamed else {})

    def run(self, job: Job) -> None:
        if job.settings.corpus.split == "karpathy":
            photos = read_own_captions(job)
        else:
            photos = [
                photo
                for split, (file, subfolder) in OFFICIAL_SPLIT.items()
                for photo in read_coco_captions(job.source(file), split, subfolder)
            ]
        photos = _in_words(photos, job.settings.text)
        sizes = Counter(photo.split for photo in photos)
        for split in ("val", "test"):
            if 0 < sizes[split] < LEAST_SCORED:
                raise CvlnmError(
                    f"data.captions leaves one photo in the split {split}, which CIDEr cannot "
                    f"score. Give that split {LEAST_SCORED} or more."
                )
        save_photos(job.output.photos, photos)
        logger.info("Photos by split: %s", dict(sizes))


def _in_words(photos: list[Photo], text: TextSettings) -> list[Photo]:
    """The readers have split them the simple way, or have taken the file's own tokens."""
    if text.words != "simple":
        split = partial(split_words, splitting=text.words)
        return [photo._replace(tokens=list(map(split, photo.references))) for photo in photos]
    if _run_together(photos):
        raise CvlnmError(NO_SPACES)
    if text.is_english and not is_mostly_latin(x for photo in photos for x in photo.references):
        logger.warning(NOT_ENGLISH)
    return photos


def _run_together(photos: list[Photo]) -> bool:
    return lacks_spaces(map(" ".join, all_captions(photos)))


def _was_stored_unsplit(step: Step) -> bool:
    """The first release took a whole clause for a word, and stored that under today's key."""
    if step.settings.text.words != "simple" or step.settings.demo or not step.is_finished:
        return False
    with suppress(CvlnmError), blaming(file := step.file("photos")):  # A job reports any damage.
        return remembered(["run together", step.key], lambda: _run_together(load_photos(file)))
    return False


def read_own_captions(job: Job) -> list[Photo]:
    path, folder = job.source("captions"), job.optional_source("renamed")
    entries = read_entries(path, job.settings.columns)
    renamed = find_renamed({entry.file for entry in entries}, folder) if folder else {}
    lists = {s: file for s, name in SPLIT_LISTS.items() if (file := job.optional_source(name))}
    photos = [photo for _, photo in photos_of(entries, path, job.settings.splits, lists, renamed)]
    read = sum(len(entry.references) for entry in entries)
    if unlisted := read - len(all_captions(photos)):
        logger.info("Ignored %d captions of photos that no list names.", unlisted)
    return photos


STAGE = Photos()
