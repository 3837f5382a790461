import numpy as np
import pytest
from PIL import Image

from cvlnm.errors import CvlnmError
from cvlnm.vision.images import read_image, read_or_skip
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


@pytest.mark.parametrize(("mode", "kind"), [("L", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG")])
def test_photos_are_read_upright_in_rgb_whatever_their_name(tmp_path, mode, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4), "white").convert(mode).save(tmp_path / "a.jpg", kind, exif=exif)
    image = read_image(tmp_path / "a.jpg")
    assert (image.size, image.getpixel((0, 0))) == ((4, 8), (255, 255, 255))


def test_sixteen_bits_are_scaled_to_eight(tmp_path):
    Image.fromarray(np.array([[0, 100 * 257, 65535]], dtype=np.uint16)).save(tmp_path / "a.png")
    assert np.array(read_image(tmp_path / "a.png"))[0, :, 0].tolist() == [0, 100, 255]


def test_a_cut_photo_is_damaged(tmp_path):
    Image.effect_noise((64, 64), 50).save(path := tmp_path / "a.jpg")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(CvlnmError, match=r"a\.jpg.*set skip to true"):
        read_or_skip(path, False, "skip")
    assert read_or_skip(path, True, "skip") is None
