"""The wait for a batch during XE, from a store that is on disk and not in the page cache."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.captioner import XE, learn, scripted_learner
from benchmarks.reading import write_store
from benchmarks.standard import CAPTIONS, IMAGES, REGIONS, Work
from benchmarks.timing import Part, Rounds
from cvlnm.models.batches import Batch, PhotoSplit, Targets
from cvlnm.models.decoder import Images
from cvlnm.training.objectives import CrossEntropy
from cvlnm.vision.store import FEATURE_SETS, FeatureStore

PHOTOS, STEPS_IN_A_ROUND = 1000, 4


def data(work: Work) -> Rounds:
    words = work.targets.flatten(0, 1)
    split = PhotoSplit(work.photos[:PHOTOS], "train", cold_store(work), work.hardware)
    return waits(work, Targets(words, words % 4).shuffled(split, IMAGES, CAPTIONS, [0], skip=0))


def plain_data(work: Work) -> Rounds:
    store, device = cold_store(work), work.hardware.device

    def batches() -> Iterator[Batch]:
        for photos in np.random.default_rng(0).permutation(PHOTOS).reshape(-1, IMAGES):
            sets = np.array([[store.read(i, name) for i in photos] for name in FEATURE_SETS])
            objects, attributes = torch.from_numpy(sets).to(device, torch.float32)
            mask = torch.ones(IMAGES, REGIONS, dtype=torch.bool, device=device)
            words = work.targets[photos].flatten(0, 1).to(device, torch.long)
            yield Batch(photos, Images(objects, attributes, mask), words, words % 4)

    return waits(work, batches())


def waits(work: Work, batches: Iterator[Batch]) -> Rounds:
    learner, endings = scripted_learner(work, CrossEntropy(XE))

    def train() -> Part:
        waited = 0.0
        for _ in range(STEPS_IN_A_ROUND):
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked
            endings.follow(batch)
            learn(learner, batch)
        return Part(waited)

    def prepare(_: int) -> Callable[[], Part]:
        return train

    return prepare


def cold_store(work: Work) -> FeatureStore:
    """Write an uncached store in the working folder, since the temporary one may be in memory."""
    with TemporaryDirectory(dir=".") as folder:
        store = write_store(Path(folder), [REGIONS] * PHOTOS)  # Its shard outlives the folder.
        with next(Path(folder).glob("*.h5")).open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return store
