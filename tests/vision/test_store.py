import os

import h5py
import numpy as np
import pytest

from cvlnm.errors import CvlnmError
from cvlnm.vision.store import FeatureStore, Regions, write_index, write_shard


def regions(count):
    features = np.random.default_rng(count).random((count, 6)).astype(np.float16)
    return Regions((4, 3), {"object": features, "attribute": -features, "scores": np.ones(count)})


@pytest.fixture
def index(tmp_path):
    shards = {"a.h5": {"7": 40, "é/b.jpg": 1}, "empty.h5": {}, "c.h5": {"c": 3}}
    for name, counts in shards.items():
        write_shard(tmp_path / name, ((i, regions(count)) for i, count in counts.items()))
    write_index(tmp_path / "features.json", [tmp_path / name for name in shards], {"kind": "toy"})
    return tmp_path / "features.json"


def test_photos_come_back_from_any_shard(index):
    store = FeatureStore(index)
    for photo_id, count in ((7, 40), ("é/b.jpg", 1), ("c", 3)):
        for name, rows in regions(count).columns.items():
            np.testing.assert_array_equal(store.read(photo_id, name), rows, strict=True)
    assert "d" not in store
    assert store.extractor == {"kind": "toy"}


def read_padded(store, ids, name):
    store.read_padded(ids, name, out := np.full((len(ids), 41, 6), np.nan, store.dtype))
    return out


@pytest.mark.parametrize("layout", [None, {}, {"compression": "gzip"}, {"chunks": (4, 2)}])
def test_padded_reading_gives_the_same_rows_even_of_a_repacked_shard(index, layout):
    if layout is not None:
        with h5py.File(index.parent / "a.h5", "r+") as shard:
            shard.create_dataset("object", data=shard.pop("object")[:], **layout)
    store, ids = FeatureStore(index), ["c", "é/b.jpg", 7]
    for name in ("object", "attribute"):
        for photo_id, padded in zip(ids, read_padded(store, ids, name), strict=True):
            rows = store.read(photo_id, name)
            np.testing.assert_array_equal(padded, np.pad(rows, [(0, 41 - len(rows)), (0, 0)]))


def test_padded_reading_does_without_h5py(index, monkeypatch):
    store = FeatureStore(index)
    monkeypatch.delattr(h5py.Dataset, "__getitem__")
    assert (read_padded(store, [7], "object")[0, :40] == regions(40).columns["object"]).all()


def test_a_shard_that_is_cut_while_in_use_is_named(index):
    read_padded(store := FeatureStore(index), [7], "object")
    os.truncate(index.parent / "a.h5", 2000)
    with pytest.raises(CvlnmError, match=r"a\.h5 is missing or damaged"):
        read_padded(store, [7], "object")


def test_a_cut_shard_is_named(index):
    shard = index.parent / "c.h5"
    shard.write_bytes(shard.read_bytes()[:2000])
    with pytest.raises(CvlnmError, match=r"c\.h5 is missing or damaged"):
        FeatureStore(index)
