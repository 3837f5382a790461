from base64 import b64decode, b64encode

import h5py
import numpy as np
import pytest
from PIL import Image

from cvlnm.data.photos import Photo
from cvlnm.errors import CvlnmError
from cvlnm.vision.imports import import_features
from cvlnm.vision.store import FeatureStore, write_index, write_shard

RANDOM = np.random.default_rng(0)
REGIONS = {
    number: (RANDOM.random((count, 6), "f4"), RANDOM.random((count, 4), "f4"))
    for number, count in ((9, 3), (25, 1), (30, 5), (77, 2))
}
PHOTOS = [Photo(n, f"val2014/COCO_val2014_{n:012}.jpg", "train", [], []) for n in (9, 25, 30)]


def row(number, lxmert=False):
    features, boxes = REGIONS[number]
    start = [f"COCO_val2014_{number:012}", 48, 64, *"abcd"] if lxmert else [number, 64, 48]
    encoded = (b64encode(array).decode() for array in (boxes, features))
    return "\t".join(map(str, [*start, len(boxes), *encoded]))


def bottom_up(folder):
    (folder / "a.tsv.0").write_text(f"\ufeff{row(9)}\r\n\r\n{row(77)}\r\n")
    (folder / "a.tsv.1").write_text(f"{row(25)}\n{row(30)}")
    return [folder / "a.tsv.0", folder / "a.tsv.1"]


def lxmert(folder):
    (folder / "a.tsv").write_text("".join(f"{row(n, lxmert=True)}\n" for n in REGIONS))
    return [folder / "a.tsv"]


def cocobu(folder):
    for name in ("cocobu_att", "cocobu_box"):
        (folder / name).mkdir()
    for number, (features, boxes) in REGIONS.items():
        np.savez_compressed(folder / f"cocobu_att/{number}.npz", feat=features)
        np.save(folder / f"cocobu_box/{number}.npy", boxes)
    return [folder / "cocobu_att"]


def meshed_memory(folder):
    with h5py.File(folder / "a.hdf5", "w") as file:
        for number, (features, boxes) in REGIONS.items():
            file[f"{number}_features"], file[f"{number}_boxes"] = features, boxes
    return [folder / "a.hdf5"]


def imported(folder, paths, photos=PHOTOS, shards=1, skip=False):
    files = [folder / f"{shard}.h5" for shard in range(shards)]
    for shard, file in enumerate(files):
        write_shard(file, import_features(paths, photos, shard, shards, skip))
    write_index(folder / "features.json", files, {})
    return FeatureStore(folder / "features.json")


@pytest.mark.parametrize("shards", [1, 3, 40])
@pytest.mark.parametrize("write", [bottom_up, lxmert, cocobu, meshed_memory])
def test_each_format_ends_in_the_same_store(tmp_path, write, shards):
    paths = write(tmp_path)
    store = imported(tmp_path, paths, shards=shards)
    for photo in PHOTOS:
        features, boxes = REGIONS[photo.id]
        for name in ("object", "attribute"):
            np.testing.assert_array_equal(
                store.read(photo.id, name), features.astype("f2"), strict=True
            )
        np.testing.assert_array_equal(store.read(photo.id, "boxes"), boxes)
    assert store.size(9) == ((64, 48) if write in (bottom_up, lxmert) else (0, 0))
    parts = [i for n in range(shards) for i, _ in import_features(paths, PHOTOS, n, shards, False)]
    assert sorted(parts) == ["25", "30", "9"]


def test_boxes_are_optional(tmp_path):
    paths = meshed_memory(tmp_path)
    with h5py.File(paths[0], "r+") as file:
        del file["25_boxes"]
    assert np.isnan(imported(tmp_path, paths).read(25, "boxes")).all()


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:-9], lambda text: text.rpartition("\t")[0], lambda text: text + "\tx"],
)
def test_a_damaged_row_is_named_and_can_be_skipped(tmp_path, damage):
    (path := tmp_path / "a.tsv").write_text(f"{row(9)}\n\n{damage(row(25))}\n{row(30)}\n")
    with pytest.raises(CvlnmError, match=r"a\.tsv, row 3: the features of 25 .*skip_damaged"):
        imported(tmp_path, [path], shards=2)
    store = imported(tmp_path, [path], shards=2, skip=True)
    assert [photo.id in store for photo in PHOTOS] == [True, False, True]


@pytest.mark.parametrize("features", [np.full((1, 6), 1e6), np.ones((1, 7)), np.ones((0, 6))])
def test_features_that_no_model_could_use_are_named(tmp_path, features):
    paths = cocobu(tmp_path)
    np.savez(paths[0] / "9.npz", feat=features)
    (tmp_path / "cocobu_box/9.npy").unlink()
    with pytest.raises(CvlnmError, match=r"9\.npz: the features of 9 are damaged"):
        imported(tmp_path, paths)


def test_the_real_lxmert_file_has_its_photos_sizes_and_boxes(tmp_path, shared_data):
    folder = shared_data / "bottom_up"
    photos = [Photo(file.name, file.name, "train", [], []) for file in folder.glob("*.jpg")]
    store = imported(tmp_path, [folder / "lxmert_obj36.tsv"], photos, shards=2)
    rows = [line.split("\t") for line in (folder / "lxmert_obj36.tsv").read_text().splitlines()]
    assert len(rows) == len(photos) == 4
    for name, *_, encoded, _ in rows:
        size, boxes = Image.open(folder / f"{name}.jpg").size, store.read(f"{name}.jpg", "boxes")
        assert store.size(f"{name}.jpg") == size
        assert store.read(f"{name}.jpg", "object").shape == (36, 2048)
        assert boxes.tobytes() == b64decode(encoded)
        assert boxes[:, 2:].max(0) == pytest.approx(size, rel=0.02)
