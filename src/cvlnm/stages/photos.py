"""The captioned photos, each with its split and its references."""

import logging
from collections import Counter
from functools import partial

from cvlnm.data.captions import photos_of, read_entries
from cvlnm.data.captions.splits import HELD_OUT, LEAST_SCORED, lacking_splits
from cvlnm.data.coco import OFFICIAL_SPLIT, SERVER_SETS, read_coco_captions
from cvlnm.data.containers import is_container
from cvlnm.data.english import is_english
from cvlnm.data.names import find_renamed
from cvlnm.data.photos import Photo, all_captions, save_photos
from cvlnm.data.text import lacks_spaces, split_words
from cvlnm.data.training_photos import TrainingPhotos
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import fingerprint
from cvlnm.settings import Settings
from cvlnm.settings.data import are_own_captions
from cvlnm.settings.text import TextSettings
from cvlnm.stages.shared.inputs import SPLIT_LISTS, inputs_of
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import Source, file_digests
from cvlnm.store.step import Step

logger = logging.getLogger(__name__)


class Photos(Stage):
    rule = "read_captions"
    sections = ("columns", "splits", "text")
    reads = ("demo",)
    outputs = {"photos": "photos.json"}
    code = ("data/captions/", "data/text")
    views = tuple(SERVER_SETS)
    runtime = "1h"  # It may be the first to read photos that were downloaded.

    def plan(self, plan: Plan, view: str) -> Step:
        return plan[f"{view}/photo_list"] if view else super().plan(plan, view)

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, settings = inputs_of(plan), plan.settings
        if settings.corpus.split == "official":
            sources = {file: inputs.coco_file(file) for file, _ in OFFICIAL_SPLIT.values()}
        else:
            sources = inputs.file("captions") | {SPLIT_LISTS[x]: file for x, file in inputs.lists}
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

    def run(self, job: Job) -> None:
        if job.settings.corpus.split == "karpathy":
            photos = read_captions(job)
        else:
            photos = [
                photo
                for split, (file, subfolder) in OFFICIAL_SPLIT.items()
                for photo in read_coco_captions(job.source(file), split, subfolder)
            ]
        photos = _in_words(photos, job.settings.text)
        splits, cause = {photo.split for photo in photos}, "data.captions"
        if model := job.optional_source("start"):
            digests = _digests(job, [photo.file for photo in photos if photo.split != "train"])
            photos = TrainingPhotos.load(model).keep_from_scoring(photos, digests)
            cause += f", without the photos that {model} was trained on,"
        sizes = Counter(photo.split for photo in photos)
        for split in (x for x in HELD_OUT if x in splits and sizes[x] < LEAST_SCORED):
            raise CvlnmError(
                f"{cause} leaves {'one' if sizes[split] else 'no'} photo in the split {split}, "
                f"which CIDEr cannot score. Give that split {LEAST_SCORED} or more."
            )
        save_photos(job.output.photos, photos)
        logger.info("Photos by split: %s", dict(sizes))


def _given_model(settings: Settings) -> Sources:
    """Return the model to score or fine-tune, if it has to be kept from its training photos."""
    if not (folder := settings.given_model):
        return {}
    seen, is_own = TrainingPhotos.load(folder), are_own_captions(settings.data.captions)
    may_know_them = seen.digests or (is_own and settings.dataset in seen.unlisted_datasets)
    return {"start": Source(folder, fingerprint(seen.record()))} if may_know_them else {}


def _digests(job: Job, files: list[str]) -> dict[str, str]:
    return file_digests(folder, files) if (folder := job.optional_source("images")) else {}


def _in_words(photos: list[Photo], text: TextSettings) -> list[Photo]:
    """Split the captions as `text` says. The readers gave them simple words, or the file's own."""
    references = [reference for photo in photos for reference in photo.references]
    if "language" not in text.model_fields_set and not is_english(references):
        raise CvlnmError(
            f"data.captions does not look English, as in {references[0]!r:.80}, and would be "
            "tagged and scored wrongly. Give its language, as in `text: {language: de}`. If it is "
            "English, give `en`."
        )
    if text.words != "simple":
        split = partial(split_words, splitting=text.words)
        return [photo._replace(tokens=list(map(split, photo.references))) for photo in photos]
    if lacks_spaces(map(" ".join, all_captions(photos))):
        raise CvlnmError(
            "data.captions has no spaces between its words, so they need a segmenter. Leave "
            "text.words out, or set it to characters."
        )
    return photos


def read_captions(job: Job) -> list[Photo]:
    path, folder = job.source("captions"), job.optional_source("renamed")
    entries = read_entries(path, job.settings.columns)
    renamed = find_renamed({entry.file for entry in entries}, folder) if folder else {}
    lists = {s: file for s, name in SPLIT_LISTS.items() if (file := job.optional_source(name))}
    model = job.optional_source("start")
    is_unlisted = model and job.settings.dataset in TrainingPhotos.load(model).unlisted_datasets
    if is_unlisted and not lists and lacking_splits(entries):
        raise CvlnmError(
            f"{model} does not list the photos that it was trained on, so a drawn split could "
            "score it on them. Name photos that it has not seen in data.val_list and "
            "data.test_list. If it has seen none of these photos, give them a name of their own, "
            "as in `dataset: birds`."
        )

    def digests_of(files: list[str]) -> dict[str, str]:
        return _digests(job, files) if are_own_captions(job.settings.data.captions) else {}

    placed = photos_of(entries, path, job.settings.splits, lists, renamed, digests_of)
    if "train" in lists and (unlisted := len({x.file for x in entries}) - len(placed)):
        logger.info("Left out %d photos that no list names, or that are copies.", unlisted)
    return [photo for _, photo in placed]


STAGE = Photos()
