"""The feature store. A job extracts each shard, and the last job joins them in an index."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from cvlnm.data.containers import in_stored_order, locate
from cvlnm.data.images import read_or_skip, stated_size
from cvlnm.data.photos import Photo, load_photos
from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.runtime.requirements import DETECTRON2
from cvlnm.settings import Settings
from cvlnm.settings.data import are_own_captions
from cvlnm.stages.extractor import extractor_folder
from cvlnm.stages.shared import feature_reuse as reuse
from cvlnm.stages.shared.inputs import inputs_of
from cvlnm.stages.shared.stage import Sources, Stage
from cvlnm.stages.shared.work import count_photos, head_flops, trunk_flops
from cvlnm.store.job import Job
from cvlnm.store.planner import Plan
from cvlnm.store.sources import user_file, user_folder
from cvlnm.store.step import Step
from cvlnm.vision.extractors import identity_of, load_extractor
from cvlnm.vision.imports import box_folder, import_features
from cvlnm.vision.store import (
    FeatureStore,
    Regions,
    places_in,
    read_index,
    write_index,
    write_shard,
)

RUN = 2_000
"""The most neighbours in a container that go to one job, so that new photos are shared out."""
MOST_SKIPPED = 10
"""A benchmark comes with a few damaged photos. More mean that the copy is incomplete."""

logger = logging.getLogger(__name__)


class Features(Stage):
    rule, target = "index_features", "features"
    sections = ("features",)
    reads = ("photos", "extractor", "detector")
    outputs = {"features": "features.json", "skipped": "skipped.json"}
    code = (
        "vision/grid",
        "vision/backbones",
        "vision/imports",
        "vision/detector/regions",
        "vision/detector/suppression",
        "data/images",
        "data/deep_images",
    )
    views = ("test2014",)  # The corpus has the features of val2014 already.
    watched = {"may_skip": lambda step, _: step.settings.features.skip_damaged}
    runtime = "1h"

    def earlier(self, plan: Plan, view: str, name: str) -> Step | None:
        if name == "photos":
            return plan[f"{view}/photos"]
        step = None if plan.settings.feature_kind == "imported" else plan["extractor"]
        return step if step and step.name == name else None

    def choices(self, settings: Settings, view: str) -> dict[str, Any]:
        """Indexing checks `skip_damaged`, so that finished shards are kept."""
        regions = () if settings.feature_kind == "detector" else settings.features.regions
        given = super().choices(settings, view).get("features", {})
        left_out = {"shards", "skip_damaged", *regions}
        return {"features": {key: value for key, value in given.items() if key not in left_out}}

    def sources(self, plan: Plan, view: str) -> Sources:
        inputs, sources = inputs_of(plan), {}
        for number, path in enumerate(map(inputs.in_data_dir, plan.settings.data.features)):
            read = user_folder if path.is_dir() else user_file
            sources[f"features {number}"] = read("data.features", path)
            if path.is_dir() and (boxes := box_folder(path)):
                sources[f"boxes {number}"] = user_folder("data.features", boxes)
        return sources or (inputs.server_photos() if view else inputs.photos())

    def check_tools(self, step: Step) -> None:
        if step.settings.feature_kind == "detector":
            DETECTRON2.check("The detector")

    def inputs(self, step: Step) -> dict[str, Any]:
        """A finished store keeps the shards that it has, whatever their number is set to now."""
        if (index := step.file("features")).exists():
            names = [name for name in read_index(index).shards if name.startswith("shard-")]
        else:
            count = math.ceil(step.settings.features.shards * reuse.share_to_extract(step))
            names = [f"shard-{n}-of-{count}.h5" for n in range(count)]
        return {
            "shards": [step.folder / name for name in names],
            **self._photos_and_extractor(step),
        }

    def code_behind(self, step: Step) -> dict[str, str]:
        """A shard that is reused keeps the warning about the code that made it."""
        now = super().code_behind(step)
        shards = (x for x in step.folder.glob("*.h5") if x.with_suffix(".json").exists())
        then = (pair for shard in shards for pair in reuse.Contents.of(shard).code.items())
        return now | {name: digest for name, digest in then if now.get(name) != digest}

    def shard_inputs(self, step: Step) -> dict[str, Any]:
        demo: Any = step.upstream["demo"].file("demo") if "demo" in step.upstream else []
        downloads = [each.file("data") for each in step.downloads]
        return {"demo": demo, "downloads": downloads, **self._photos_and_extractor(step)}

    def uses_device(self, step: Step) -> bool:
        return bool(extractor_folder(step))

    def flops(self, step: Step) -> float:
        """Only a detector that is trained here has a known size. A backbone takes far less."""
        if "detector" not in step.upstream:
            return 0
        detector = step.settings.detector
        each = trunk_flops(detector) + head_flops(detector, detector.proposals)
        return each * count_photos(step) * reuse.share_to_extract(step)

    def shard_gpus(self, step: Step) -> int:
        return int(step.settings.runtime.device == "cuda" and self.uses_device(step))

    def _photos_and_extractor(self, step: Step) -> dict[str, Any]:
        photos = step.upstream["photos"].file("photos")
        return {"photos": photos, "extractor": extractor_folder(step) or []}

    def run(self, job: Job) -> None:
        step, photos = job.step, load_photos(job.input.photos)
        own = {photo: place for shard in job.input.shards for photo, place in places_in(shard)}
        digests = reuse.photo_digests(step, photos)
        places = reuse.borrow(step, {x: digests[x] for x in digests if x not in own}) | own
        write_index(job.output.features, job.input.shards, _extractor_identity(job), places)
        skipped = [photo for photo in photos if str(photo.id) not in places]
        _check_skipped(job, skipped, {photo.split for photo in photos if str(photo.id) in places})
        write_json(job.output.skipped, [photo.file for photo in skipped])
        reused = len(places.keys() - own.keys())
        logger.info(
            "Stored %d photos, %d of them reused. Skipped %d.", len(places), reused, len(skipped)
        )
        if len(widths := FeatureStore(job.output.features).widths) > 1:
            raise CvlnmError(
                f"data.features mixes the widths {sorted(widths)}. Give one extractor's files."
            )


def extract_shard(job: Job) -> None:
    """Of its share of the photos, those that no earlier store has."""
    shard, shards = int(job.wildcards.shard), int(job.wildcards.shards)
    photos = load_photos(job.input.photos)
    job.output.shard.with_suffix(".json").unlink(missing_ok=True)
    photos = _share(photos, job.source("images"), shard, shards) if job.input.extractor else photos
    with STAGE.reading_sources(job.step):
        digests = reuse.photo_digests(job.step, photos)
        known = reuse.borrow(job.step, digests)
        new = [photo for photo in photos if str(photo.id) not in known]
        write_shard(job.output.shard, _regions(job, new, photos) if new else [])
    reuse.describe(job.output.shard, job.step, digests)


def _regions(job: Job, new: list[Photo], photos: list[Photo]) -> Iterable[tuple[str, Regions]]:
    from cvlnm.runtime.hardware import Hardware

    shard, shards = int(job.wildcards.shard), int(job.wildcards.shards)
    settings, progress = job.settings.features, partial(tqdm, desc=f"Shard {shard}", mininterval=1)
    if job.input.extractor:
        hardware = Hardware.choose(job.settings.runtime)
        extract = load_extractor(job.input.extractor, settings, hardware)
        return progress(extract(_readable(new, job, hardware.workers)), total=len(new))
    files = [job.source(f"features {n}") for n in range(len(job.settings.data.features))]
    # All photos take part in the matching, or a record that fits two would seem to fit one.
    matched = import_features(files, photos, shard, shards, settings.skip_damaged)
    ids = {str(photo.id) for photo in new}
    return (pair for pair in progress(matched) if pair[0] in ids)


def _share(photos: list[Photo], folder: Path, shard: int, shards: int) -> list[Photo]:
    """Photos in containers are dealt out in runs, or every job would decode every row group."""
    if not _are_packed(photos, folder):
        return photos[shard::shards]
    by_file = {photo.file: photo for photo in photos}
    count = shards * math.ceil(len(photos) / (shards * RUN))
    runs = list(batched(by_file, math.ceil(len(photos) / count)))[shard::shards]
    return [by_file[file] for file in in_stored_order(folder, chain.from_iterable(runs))]


def _are_packed(photos: Sequence[Photo], folder: Path) -> bool:
    return any(locate(f"{folder}/{photo.file}") for photo in photos)


def _readable(photos: Sequence[Photo], job: Job, workers: int) -> Iterator[tuple[str, Image.Image]]:
    """Loose files of one shape come together, so that a detector can batch them."""
    from cvlnm.runtime.feeding import read_ahead

    def read(photo: Photo) -> Image.Image | None:
        return read_or_skip(folder / photo.file, skip, "features.skip_damaged")

    def aspect(photo: Photo) -> float:
        width, height = stated_size(folder / photo.file)
        return width / max(height, 1)

    folder, skip = job.source("images"), job.settings.features.skip_damaged
    if _are_packed(photos, folder):
        workers = 1  # More would read out of order, and a step back decodes a container anew.
    else:
        photos = sorted(photos, key=aspect)
    for photo, image in zip(photos, read_ahead(read, photos, workers), strict=True):
        if image:
            yield str(photo.id), image


def _extractor_identity(job: Job) -> dict[str, Any]:
    settings = job.settings.features
    if job.input.extractor:
        return identity_of(job.input.extractor, settings)
    if settings.imported_as:
        return {"kind": "imported", "name": settings.imported_as}
    files = (digest for name, digest in job.step.digests.items() if name.startswith("features"))
    return {"kind": "imported", "files": sorted(files)}


def _check_skipped(job: Job, skipped: Sequence[Photo], splits_left: set[str]) -> None:
    def why(photos: Sequence[Photo]) -> str:
        if job.input.extractor:
            return f"{job.source('images') / photos[0].file} cannot be read. Replace it"
        return (
            f"data.features has nothing under the id or the file name of {len(photos)} photos, "
            f"such as {photos[0].id}. Add their files, or give the photos the features' ids"
        )

    files: list[Path] = [job.source("images") / x.file for x in skipped if job.input.extractor]
    if any(read_or_skip(file, True, "") for file in files):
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


STAGE = Features()
