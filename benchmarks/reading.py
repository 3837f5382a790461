"""How fast workers read for a GPU, from the page cache."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.photos import ATTRIBUTES, OBJECTS, write_photos
from benchmarks.standard import FEATURE_WIDTH, REGIONS
from cvlnm.data.photos import Photo
from cvlnm.models.batches import PhotoSplit
from cvlnm.runtime.feeding import read_ahead
from cvlnm.runtime.hardware import Hardware
from cvlnm.settings.vision import DetectorSettings
from cvlnm.vision.store import FEATURE_SETS, FeatureStore, Regions, write_index, write_shard

BATCH_IMAGES, MEAN_REGIONS, ROUNDS = 100, 32, 5

type Row = dict[str, Any]


def feature_rates(hardware: Hardware, photos: int, batches: int) -> Iterator[Row]:
    """Time the reading and padding of both feature sets, into pinned memory for a GPU."""
    random = np.random.default_rng(0)
    varied = (10 + random.gamma(2, (MEAN_REGIONS - 10) / 2, photos)).clip(max=100).astype(int)
    places = random.integers(photos, size=(batches, BATCH_IMAGES)).tolist()
    listed = [Photo(number, "", "train", [], []) for number in range(photos)]

    def read(store: FeatureStore, workers: int) -> Iterable[Any]:
        split = PhotoSplit(listed, "train", store, replace(hardware, given_workers=workers))
        return split.on_host(places)

    for name, counts in ((REGIONS, [REGIONS] * photos), ("10 to 100", varied)):
        with TemporaryDirectory() as folder:
            reading = partial(read, write_store(Path(folder), counts))
            yield from rates(f"features, {name} regions", reading, batches * BATCH_IMAGES)


def photo_rates(photos: int) -> Iterator[Row]:
    """Time the decoding and scaling of photos for the detector."""
    from cvlnm.vision.detector.examples import load_example
    from cvlnm.vision.detector.on_resnet import ResNetDetector

    thin = DetectorSettings(depth=10, width=8)  # Only its photos' size counts.
    detector = ResNetDetector(thin, ["object"] * OBJECTS, ["attribute"] * ATTRIBUTES)
    with TemporaryDirectory() as name:
        load, images = partial(load_example, detector, Path(name)), write_photos(Path(name), photos)
        yield from rates("photos for the detector", partial(read_ahead, load, images), photos)


def rates(work: str, read: Callable[[int], Iterable[Any]], photos: int) -> Iterator[Row]:
    """Time `read` with each number of workers in turn, after one round to warm up."""

    def seconds_with(workers: int) -> float:
        start = time.perf_counter()
        for _ in read(workers):
            pass
        return time.perf_counter() - start

    teams = [workers for workers in (1, 2, 4, 8) if workers <= len(os.sched_getaffinity(0))]
    _, *turns = (list(map(seconds_with, teams)) for _ in range(1 + ROUNDS))
    medians = list(map(median, zip(*turns, strict=True)))
    for workers, seconds in zip(teams, medians, strict=True):
        yield {
            "work": work,
            "workers": workers,
            "ms_per_100_photos": 1000 * seconds * 100 / photos,
            "photos_per_second_per_worker": photos / seconds / workers,
            "gain": medians[0] / seconds,
        }


def write_store(folder: Path, counts: Iterable[int]) -> FeatureStore:
    """Write a store whose photos have `counts` regions, and their numbers as ids."""
    features = np.random.default_rng(0).random((100, FEATURE_WIDTH), np.float32).astype(np.float16)
    photos = (Regions((1, 1), dict.fromkeys(FEATURE_SETS, features[:count])) for count in counts)
    write_shard(shard := folder / "shard.h5", ((str(n), own) for n, own in enumerate(photos)))
    write_index(index := folder / "features.json", [shard], {})
    with shard.open("rb") as file:
        os.fsync(file.fileno())
    return FeatureStore(index)
