from collections import Counter
from itertools import batched
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import Photo, all_captions
from cvlnm.data.vocabulary import END, PAD
from cvlnm.models.batches import PhotoSplit, Targets
from cvlnm.models.buckets import BUCKETS, Buckets
from cvlnm.runtime.hardware import Hardware
from cvlnm.vision.store import FeatureStore, Regions, write_index, write_shard
from tests.helpers.gpu import needs_gpu

RANDOM = np.random.default_rng(0)
FEATURES = [RANDOM.random((count, 3)).astype("f2") for count in RANDOM.integers(1, 61, 60)]
PHOTOS = [
    Photo(i, "", "train", [], [[9] * words for words in RANDOM.integers(1, 20, 1 + i % 3)])
    for i in range(60)
]
WORDS = torch.from_numpy(target_rows(all_captions(PHOTOS), END, 16))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    regions = [Regions((1, 1), {"object": x, "attribute": -x}) for x in FEATURES]
    write_shard(folder / "0.h5", ((str(i), own) for i, own in enumerate(regions)))
    write_index(folder / "features.json", [folder / "0.h5"], {})
    return FeatureStore(folder / "features.json")


@pytest.fixture(scope="module")
def epoch(store):
    def batches(fixed=False, workers=1, skip=0, device="cpu"):
        hardware = Hardware(torch.device(device), torch.float32, fixed, given_workers=workers)
        split = PhotoSplit(PHOTOS, "train", store, hardware)
        return list(Targets(WORDS, WORDS % 4).shuffled(split, 3, 2, [0], skip, 0.5))

    return batches


def tensors(batch):
    return *batch.images[:3], batch.words, batch.modules, batch.sampled


def shape(batch):
    return batch.images.mask.shape[1], batch.words.shape[1]


@pytest.mark.parametrize("fixed", [False, True])
def test_a_batch_has_its_photos_features_and_then_zeros(epoch, fixed):
    for batch in epoch(fixed, workers=3):
        for photo, objects, attributes, mask in zip(batch.photos, *batch.images[:3], strict=True):
            assert objects[mask].tolist() == FEATURES[photo].tolist()
            assert not objects[~mask].any()
            assert torch.equal(attributes, -objects)


@pytest.mark.parametrize("fixed", [False, True])
def test_neither_workers_nor_resuming_change_a_batch(epoch, fixed):
    straight, resumed = epoch(fixed)[7:], epoch(fixed, workers=4, skip=7)
    torch.testing.assert_close(
        *(list(map(tensors, x)) for x in (straight, resumed)), rtol=0, atol=0
    )


def test_fixed_shapes_are_a_few_buckets_that_cut_off_only_padding(epoch):
    fixed = epoch(fixed=True)
    regions, lengths = map(set, zip(*map(shape, fixed), strict=True))
    assert 1 < len(regions) <= BUCKETS
    assert 1 < len(lengths) <= BUCKETS
    for bucketed, plain in zip(fixed, epoch(), strict=True):
        longest, length = (plain.words != PAD).sum(1).max(), bucketed.words.shape[1]
        assert length == min(x for x in lengths if x >= longest)
        assert shape(bucketed)[0] == min(x for x in regions if x >= shape(plain)[0])
        for cut, whole in zip(tensors(bucketed)[3:], tensors(plain)[3:], strict=True):
            assert torch.equal(cut, whole[:, :length])


def test_host_buffers_have_one_size_and_wait_for_a_slow_device(store, monkeypatch):
    """torch keeps a pinned buffer for its size alone, and only once the device has copied it."""
    sizes, uncopied, allocate = [], [], PhotoSplit._allocate

    def watched(*arguments):
        buffers = allocate(*arguments)
        sizes.append(buffers.sets[0].untyped_storage().nbytes())
        uncopied.append(len(sizes) - copied.call_count)
        return buffers

    monkeypatch.setattr(PhotoSplit, "_allocate", watched)
    monkeypatch.setattr(torch.cpu.Event, "synchronize", copied := Mock())
    split = PhotoSplit(PHOTOS, "train", store, Hardware(torch.device("cpu"), torch.float32))
    assert len({x.mask.shape for x in split.images(batched(range(60), 2))}) > 10
    assert len(set(sizes)) == 1
    assert max(uncopied) == 4  # One is being read, one is in use, and two are queued.


@needs_gpu
def test_a_gpu_gets_the_same_batches(epoch):
    on_cpu, on_gpu = (list(map(tensors, epoch(True, 4, device=x))) for x in ("cpu", "cuda"))
    assert all(tensor.is_cuda for tensor in on_gpu[0])
    torch.testing.assert_close(on_gpu, on_cpu, rtol=0, atol=0, check_device=False)


def test_processes_meet_the_same_shapes(epoch, monkeypatch):
    alone = list(map(shape, epoch(fixed=True)))
    monkeypatch.setattr("cvlnm.runtime.distributed.world_size", lambda: 4)
    for rank in range(4):
        monkeypatch.setattr("cvlnm.runtime.distributed.rank", lambda rank=rank: rank)
        assert list(map(shape, epoch(fixed=True))) == alone


def test_each_bucket_serves_about_as_many_batches():
    random = np.random.default_rng(0)
    sizes = random.integers(1, 1000, 5000)
    buckets = Buckets(sizes)
    served = Counter(buckets.holding(random.choice(sizes, 10).max(), 10) for _ in range(1000))
    assert list(served.values()) == pytest.approx([1000 / BUCKETS] * BUCKETS, rel=0.2)
    assert Buckets([36] * 9, multiple=8).holding(36, 5) == 36
