"""Write one shard of the feature store, without the photos that an earlier store has."""

from collections.abc import Iterable
from typing import Any

from cvlnm.data.photos import Photo, in_slice, load_photos
from cvlnm.files.progress import progress
from cvlnm.runtime.hardware import Hardware
from cvlnm.runtime.usage import lap
from cvlnm.store import feature_reuse as reuse
from cvlnm.store.job import Job, run_shard
from cvlnm.vision.extraction import read_photos, share_of
from cvlnm.vision.extractors import load_extractor
from cvlnm.vision.imports import import_features
from cvlnm.vision.store import FeatureStore, Regions, write_shard


def main(job: Job) -> None:
    shard, shards = int(job.wildcards.shard), int(job.wildcards.shards)
    photos = in_slice(load_photos(job.input.photos), job.step.slice)
    job.output.shard.with_suffix(".json").unlink(missing_ok=True)
    if job.input.extractor:
        photos = share_of(photos, job.sources["images"], shard, shards)
    with job.unchanged_sources():  # Or else the shard could be reused under wrong digests.
        digests = reuse.photo_digests(job.step, photos)
        known = reuse.borrow(job.step, digests)
        new = [photo for photo in photos if str(photo.id) not in known]
        regions = regions_of(job, new, photos) if new else []
        write_shard(job.output.shard, progress(regions, f"Shard {shard}", len(new)))
    reuse.describe(job.output.shard, job.step, digests)


def regions_of(job: Job, new: list[Photo], photos: list[Photo]) -> Iterable[tuple[str, Regions]]:
    """Run the extractor on the new photos or, without one, find them in `data.features`."""
    settings = job.settings.features
    if job.input.extractor:
        hardware = Hardware.choose(job.settings.runtime)
        extract: Any = load_extractor(job.input.extractor, settings, hardware)
        folder, maps = job.sources["images"], job.input.maps
        with lap("photos", len(new)):
            yield from (
                extract.of_maps(stored_maps(FeatureStore(maps), new))
                if maps
                else extract(read_photos(new, folder, settings.skip_damaged, hardware.workers))
            )
        return
    shard, shards = int(job.wildcards.shard), int(job.wildcards.shards)
    files = [job.sources[f"features {n}"] for n in range(len(job.settings.data.features))]
    # All photos take part in the matching, or a record that fits two would seem to fit one.
    matched = import_features(files, photos, shard, shards, settings.skip_damaged)
    ids = {str(photo.id) for photo in new}
    yield from (pair for pair in matched if pair[0] in ids)


def stored_maps(store: FeatureStore, photos: list[Photo]) -> Iterable[tuple[str, Regions]]:
    """A damaged photo that was skipped has none."""
    for name in (str(photo.id) for photo in photos if photo.id in store):
        yield name, Regions(store.size(name), {"object": store.read(name, "object")})


run_shard(main, snakemake, watches_sources=False)
