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


def test_a_cut_shard_is_named(index):
    shard = index.parent / "c.h5"
    shard.write_bytes(shard.read_bytes()[:2000])
    with pytest.raises(CvlnmError, match=r"c\.h5 is missing or damaged"):
        FeatureStore(index)
