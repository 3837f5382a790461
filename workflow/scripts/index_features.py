"""List where each photo's features are, and check which photos have none."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cvlnm.data.images import read_or_skip
from cvlnm.data.photos import Photo, in_slice, load_photos
from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.settings.data import MOST_SKIPPED, are_own_captions
from cvlnm.store import feature_reuse as reuse
from cvlnm.store.job import Job, logger, run_step
from cvlnm.vision.extractors import identity_of
from cvlnm.vision.store import FeatureStore, places_in, write_index


def main(job: Job) -> None:
    step, photos = job.step, in_slice(load_photos(job.input.photos), job.step.slice)
    own = {photo: place for shard in job.input.shards for photo, place in places_in(shard)}
    digests = reuse.photo_digests(step, photos)
    places = reuse.borrow(step, {x: digests[x] for x in digests if x not in own}) | own
    write_index(job.output.features, job.input.shards, extractor_identity(job), places)
    skipped = [photo for photo in photos if str(photo.id) not in places]
    check_skipped(job, skipped, {photo.split for photo in photos if str(photo.id) in places})
    write_json(job.output.skipped, [photo.file for photo in skipped])
    reused = len(places.keys() - own.keys())
    logger.info(
        "Stored %d photos, %d of them reused. Skipped %d.", len(places), reused, len(skipped)
    )
    if len(widths := FeatureStore(job.output.features).widths) > 1:
        raise CvlnmError(
            f"data.features mixes the widths {sorted(widths)}. Give one extractor's files."
        )


def extractor_identity(job: Job) -> dict[str, Any]:
    settings = job.settings.features
    if job.input.extractor:
        return identity_of(job.input.extractor, settings)
    if settings.imported_as:
        return {"kind": "imported", "name": settings.imported_as}
    files = (digest for name, digest in job.step.digests.items() if name.startswith("features"))
    return {"kind": "imported", "files": sorted(files)}


def check_skipped(job: Job, skipped: Sequence[Photo], splits_left: set[str]) -> None:
    def why(photos: Sequence[Photo]) -> str:
        if job.input.extractor:
            return f"{job.sources['images'] / photos[0].file} cannot be read. Replace it"
        return (
            f"data.features has nothing under the id or the file name of {len(photos)} photos, "
            f"such as {photos[0].id}. Add their files, or give the photos the features' ids"
        )

    files: list[Path] = [job.sources["images"] / x.file for x in skipped if job.input.extractor]
    if any(read_or_skip(file) for file in files):
        raise CvlnmError(
            f"A store that {job.step.folder} was to reuse is gone. Delete this one, and run again."
        )
    if skipped and not job.settings.features.skip_damaged:
        raise CvlnmError(f"{why(skipped)}, or set features.skip_damaged to true.")
    if len(skipped) > MOST_SKIPPED and not are_own_captions(job.settings.data.captions):
        raise CvlnmError(
            f"{len(skipped):,} of the benchmark's photos are missing or damaged, so its scores "
            f"would not be comparable, and at most {MOST_SKIPPED} are skipped. {why(skipped)}."
        )
    if lost := [photo for photo in skipped if photo.split not in splits_left]:
        raise CvlnmError(f"No photo of the split {lost[0].split} is left. {why(lost)}.")


run_step(main, snakemake)
