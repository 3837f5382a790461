"""Write one shard of the feature store, without the photos that an earlier store has."""

from collections.abc import Iterator

from cvlnm.data.photos import Photo, load_photos
from cvlnm.files.progress import progress
from cvlnm.runtime.hardware import Hardware
from cvlnm.store import feature_reuse as reuse
from cvlnm.store.job import Job, run_shard
from cvlnm.vision.extraction import read_photos, share_of
from cvlnm.vision.extractors import load_extractor
from cvlnm.vision.imports import import_features
from cvlnm.vision.store import (
    Regions,
    write_shard,
)


def main(job: Job) -> None:
    shard, shards = int(job.wildcards.shard), int(job.wildcards.shards)
    photos = load_photos(job.input.photos)
    job.output.shard.with_suffix(".json").unlink(missing_ok=True)
    if job.input.extractor:
        photos = share_of(photos, job.sources["images"], shard, shards)
    with job.unchanged_sources():  # Or else the shard could be reused under wrong digests.
        digests = reuse.photo_digests(job.step, photos)
        known = reuse.borrow(job.step, digests)
        new = [photo for photo in photos if str(photo.id) not in known]
        find = extracted if job.input.extractor else imported
        regions = find(job, new, photos) if new else iter([])
        write_shard(job.output.shard, progress(regions, f"Shard {shard}", len(new)))
    reuse.describe(job.output.shard, job.step, digests)


def extracted(job: Job, new: list[Photo], photos: list[Photo]) -> Iterator[tuple[str, Regions]]:
    settings, hardware = job.settings.features, Hardware.choose(job.settings.runtime)
    extract = load_extractor(job.input.extractor, settings, hardware)
    return extract(read_photos(new, job.sources["images"], settings.skip_damaged, hardware.workers))


def imported(job: Job, new: list[Photo], photos: list[Photo]) -> Iterator[tuple[str, Regions]]:
    """All photos take part in the matching, or a record that fits two would seem to fit one."""
    shard, shards = int(job.wildcards.shard), int(job.wildcards.shards)
    files = [job.sources[f"features {n}"] for n in range(len(job.settings.data.features))]
    matched = import_features(files, photos, shard, shards, job.settings.features.skip_damaged)
    ids = {str(photo.id) for photo in new}
    return (pair for pair in matched if pair[0] in ids)


run_shard(main, snakemake, watches_sources=False)
