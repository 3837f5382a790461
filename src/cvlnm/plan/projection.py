"""Projects the time and disk space of a real run's jobs from those of a preflight."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from pathlib import Path

from cvlnm.data.boxes import BoxSet
from cvlnm.data.photos import Photo, all_captions, in_slice, load_photos
from cvlnm.plan.stages import STAGES
from cvlnm.reporting.preflight import Projection
from cvlnm.runtime.usage import Usage, Work
from cvlnm.settings import Settings
from cvlnm.store.feature_reuse import photo_digests
from cvlnm.store.step import Step, checkpoints_of
from cvlnm.vision.store import places_in


def project(step: Step, real: Settings, experiments: list[str]) -> Iterator[Projection]:
    """Yield a row for each rule of a finished step. `real` has the settings of the real run."""
    stage, usages = STAGES[step.name], list(Usage.of_jobs_in(step.folder))
    for rule in dict.fromkeys(usage.rule for usage in usages):
        own = [usage for usage in usages if usage.rule == rule]
        job = max(own, key=attrgetter("seconds"))
        is_shard = rule != stage.rules[0]
        jobs = attrgetter(stage.shard_count)(real) if is_shard else 1
        seconds, is_bound = (None if step.is_sliced else job.seconds), False
        if step.name == "scores":  # Starting Java takes most of it, and cannot be told apart.
            seconds, is_bound = job.seconds * _growth(step) * len(own) / jobs, True
        elif job.laps and step.is_sliced:
            seconds = job.seconds_for({x: _count(step, real, x) / jobs for x, _, _ in job.laps})
        disk = 0 if is_shard or not step.is_sliced else _disk_bytes(step)
        yield Projection(job, experiments, jobs, seconds, is_bound, bool(stage.length), disk)


def _count(step: Step, real: Settings, work: Work) -> float:
    """Return how much of one kind of work the real step does."""
    stage, photos = STAGES[step.name], _photos_of(step)
    sizes = Counter(x.split for x in photos)
    length = attrgetter(stage.length)(real) if stage.length else 0
    match work:
        case "steps" if "visual_genome" in step.upstream:
            return length
        case "steps":
            training = real.scst if step.name == "scst" else real.xe
            return length * training.epoch_steps(sizes["train"])
        case "validation":  # SCST also validates the model that it starts from.
            return (length + (step.name == "scst")) * sizes["val"]
        case "held_out":
            return len(BoxSet.load(step.upstream["visual_genome"].folder / "boxes.json").held_out)
        case "photos":
            return _new_photos(step, photos) if step.name == "features" else sizes["train"]
        case "captions":
            return len(set(map(tuple, all_captions(photos))))
        case "decoded":
            return sizes[step.choices["split"]]


def _new_photos(features: Step, photos: list[Photo]) -> int:
    """Count the photos to extract. A backbone has seen those that the detector trains on."""
    if not (earlier := features.upstream.get("box_maps")):
        return len(photos)
    seen = set(photo_digests(earlier, _photos_of(earlier)).values())
    return sum(digest not in seen for digest in photo_digests(features, photos).values())


def _growth(step: Step) -> float:
    """Return how many times as many photos the real step has, of its split if it has one."""
    photos = [x for x in _photos_of(step) if step.choices.get("split", x.split) == x.split]
    sizes = next((x.slice for x in step.ancestry if x.name == "features"), None)
    return len(photos) / len(in_slice(photos, sizes))


def _disk_bytes(step: Step) -> float:
    if step.name == "features":
        shards = list(step.folder.glob("*.h5"))
        each = sum(x.stat().st_size for x in shards) / sum(len(places_in(x)) for x in shards)
        return each * _new_photos(step, _photos_of(step))
    folders = filter(None, (step.folder, checkpoints_of(step.folder)))
    return sum(x.stat().st_size for folder in folders for x in folder.rglob("*") if x.is_file())


def _photos_of(step: Step) -> list[Photo]:
    while "photos" not in step.upstream:
        step = next(iter(step.upstream.values()))
    return _load_photos(step.upstream["photos"].folder / "photos.json")


@cache
def _load_photos(file: Path) -> list[Photo]:
    return load_photos(file)
