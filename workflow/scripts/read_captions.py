"""Read the caption file, split the photos, and keep a given model from its training photos."""

from collections import Counter

from cvlnm.data.captions import photos_of, read_entries
from cvlnm.data.captions.splits import HELD_OUT, LEAST_SCORED, lacking_splits, subset_of
from cvlnm.data.captions.words import in_words
from cvlnm.data.coco import OFFICIAL_SPLIT, read_coco_captions
from cvlnm.data.names import find_renamed
from cvlnm.data.photos import Photo, save_photos
from cvlnm.data.training_photos import TrainingPhotos
from cvlnm.errors import CvlnmError
from cvlnm.settings.data import are_own_captions
from cvlnm.store.job import Job, logger, run_step
from cvlnm.store.sources import file_digests


def main(job: Job) -> None:
    if job.settings.corpus.split == "karpathy":
        photos = split_photos(job)
    else:
        photos = [
            photo
            for split, (file, subfolder) in OFFICIAL_SPLIT.items()
            for photo in read_coco_captions(job.sources[file], split, subfolder)
        ]
    photos = in_words(subset_of(photos, job.settings.splits), job.settings.text)
    splits, cause = {photo.split for photo in photos}, "data.captions"
    if model := job.sources.get("start"):
        digests = digests_by_file(job, [photo.file for photo in photos if photo.split != "train"])
        photos = TrainingPhotos.load(model).keep_from_scoring(photos, digests)
        cause += f", without the photos that {model} was trained on,"
    sizes = Counter(photo.split for photo in photos)
    for split in HELD_OUT:
        if split in splits and sizes[split] < LEAST_SCORED:
            raise CvlnmError(
                f"{cause} leaves {'one' if sizes[split] else 'no'} photo in the split {split}, "
                f"which CIDEr cannot score. Give that split {LEAST_SCORED} or more."
            )
    save_photos(job.output.photos, photos)
    logger.info("Photos by split: %s", dict(sizes))


def split_photos(job: Job) -> list[Photo]:
    path, folder = job.sources["captions"], job.sources.get("renamed")
    entries = read_entries(path, job.settings.columns)
    renamed = find_renamed({entry.file for entry in entries}, folder) if folder else {}
    lists = {x: file for x in ("train", *HELD_OUT) if (file := job.sources.get(f"{x}_list"))}
    model = job.sources.get("start")
    is_unlisted = model and job.settings.dataset in TrainingPhotos.load(model).unlisted_datasets
    if is_unlisted and not lists and lacking_splits(entries):
        raise CvlnmError(
            f"{model} does not list the photos that it was trained on, so a drawn split could "
            "score it on them. Name photos that it has not seen in data.val_list and "
            "data.test_list. If it has seen none of these photos, give them a name of their own, "
            "as in `dataset: birds`."
        )

    def digests_of(files: list[str]) -> dict[str, str]:
        return digests_by_file(job, files) if are_own_captions(job.settings.data.captions) else {}

    placed = photos_of(entries, path, job.settings.splits, lists, renamed, digests_of)
    if "train" in lists and (unlisted := len({x.file for x in entries}) - len(placed)):
        logger.info("Left out %d photos that no list names, or that are copies.", unlisted)
    return [photo for _, photo in placed]


def digests_by_file(job: Job, files: list[str]) -> dict[str, str]:
    return file_digests(folder, files) if (folder := job.sources.get("images")) else {}


run_step(main, snakemake)
