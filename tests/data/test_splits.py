"""Which photos are held out: copies, drawn splits, and the photos that a model has seen."""

import io
import logging
import random
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from cvlnm.data.photos import load_photos
from cvlnm.data.training_photos import TrainingPhotos
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest
from cvlnm.files.text import write_json
from cvlnm.settings.vision import FeatureSettings
from tests.helpers.toys import toy_model
from tests.helpers.workflow import make


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = {"captions": "captions.csv", "images": "photos"}
    write_json(Path("mine.yaml"), {"base": "own.yaml", "data": data})


def collect(contents, splits=None):
    """Save photos, which no stage decodes here. Each has its name for a caption."""
    shutil.rmtree("photos", ignore_errors=True)
    for name, content in contents.items():
        write_json(Path("photos", name), content)
    rows = (f"{name},card {name},{splits[name] if splits else ''}\n" for name in contents)
    Path("captions.csv").write_text("image,caption,split\n" + "".join(rows))


def numbered(numbers):
    return {f"{n}.jpg": n for n in numbers}


def read(**overrides):
    return load_photos(make("photos", "corpus", **overrides).folder / "photos.json")


def splits_of(**overrides):
    return {photo.digest: photo.split for photo in read(**overrides)}


def test_copies_are_one_photo_with_all_their_captions():
    collect(numbered(range(20)) | {f"{n} (1).jpg": n for n in range(20)})
    with Path("captions.csv").open("a") as file:
        file.write("7 (1).jpg,card 7.jpg,\n")
    photos = read()
    assert [photo.file for photo in photos] == list(numbered(range(20)))
    assert photos[7].references == ["card 7.jpg", "card 7 (1).jpg"]
    assert all(len(photo.tokens) == 2 for photo in photos)


def test_a_shard_with_a_sample_for_each_caption_gives_the_splits_of_its_photos():
    collect(numbered(range(20)))
    with tarfile.open("0.tar", "w") as tar:
        for n in range(100):
            sample = {"jpg": Path(f"photos/{n // 5}.jpg").read_bytes(), "txt": b"card %d" % n}
            for ending, content in sample.items():
                info = tarfile.TarInfo(f"{n:09}.{ending}")
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
    packed = read(data={"captions": "0.tar", "images": None})
    assert {photo.digest: photo.split for photo in packed} == splits_of()
    assert [len(photo.references) for photo in packed] == [5] * 20


def test_a_copy_in_the_users_own_splits_stays_only_where_it_is_scored_last(caplog):
    given = dict(zip("abcdefg", ["train"] * 2 + ["val"] * 3 + ["test"] * 2, strict=True))
    contents = dict(zip("abcdefg", [1, 6, 3, 4, 7, 6, 7], strict=True))
    collect(*({f"{name}.jpg": x for name, x in own.items()} for own in (contents, given)))
    photos = read()
    assert {x.file[0]: x.split for x in photos} == {x: given[x] for x in "acdfg"}
    assert photos[-2].references == ["card f.jpg"]
    assert "left out of train, since another split has them. The first is b.jpg" in caplog.text


def test_a_benchmark_keeps_its_published_splits():
    collect(dict.fromkeys(numbered(range(6)), "the same bytes"))
    splits = ["train", "train", "val", "val", "test", "test"]
    images = [
        {"filename": f"{n}.jpg", "split": split, "sentences": [{"raw": "A man's dog"}]}
        for n, split in enumerate(splits)
    ]
    write_json(Path("dataset_flickr8k.json"), {"images": images})
    photos = read(data={"captions": "dataset_flickr8k.json"})
    assert [photo.split for photo in photos] == splits
    assert photos[0].tokens == [["a", "man", "s", "dog"]]


@pytest.mark.parametrize("seed", range(3))
def test_adding_renaming_and_moving_photos_holds_out_no_training_photo(seed):
    chance, trained = random.Random(seed), set()
    for count in (8, 9, 15, 30, 60, 90):
        order = chance.sample(range(count), count)
        collect({f"{chance.randrange(3)}/{place}.jpg": n for place, n in enumerate(order)})
        splits = splits_of(splits={"seed": seed, "limit": 5})
        assert {splits[digest] for digest in trained} <= {"train"}
        trained |= {digest for digest, split in splits.items() if split == "train"}
        sizes = Counter(splits.values())
        assert 2 <= sizes["val"] <= 5
        assert 2 <= sizes["test"] <= 5


def test_the_draw_follows_its_shares_and_its_seed():
    collect(numbered(range(1000)))
    splits = splits_of(splits={"val": 0.3})
    assert Counter(splits.values()) == pytest.approx({"train": 600, "val": 300, "test": 100}, 0.25)
    assert splits != splits_of(splits={"val": 0.3, "seed": 1})


def save_training_photos(model, digests):
    (seen := TrainingPhotos()).add(digests)
    seen.save(model)


@pytest.fixture
def model():
    collect(numbered(range(100)))
    saved = toy_model()
    saved.extractor = {"kind": "detector", "regions": FeatureSettings().regions}
    saved.save(Path("model"))
    write_json(Path("model/extractor/detector.json"), {})
    return Path("model")


@pytest.mark.parametrize("setting", ["start_from", "trained_model"])
def test_a_given_model_is_never_scored_on_its_training_photos(model, setting, caplog):
    before, seen = splits_of(), {file_digest(f"photos/{n}.jpg") for n in range(40)}
    save_training_photos(model, seen)
    with caplog.at_level(logging.WARNING):
        after = splits_of(**{setting: "model"})
    assert after == {x: split for x, split in before.items() if split == "train" or x not in seen}
    assert f"{len(before) - len(after)} held-out photos are left out" in caplog.text
    save_training_photos(model, before)
    with pytest.raises(CvlnmError, match="that model was trained on, leaves no photo in the split"):
        read(**{setting: "model"})


def test_a_model_that_lists_no_photos_gets_no_drawn_split_of_its_own_data_set(model):
    write_json(model / "provenance.json", {"settings": {"dataset": "cards"}})
    with pytest.raises(CvlnmError, match=r"does not list.*data\.val_list.*dataset: birds"):
        read(start_from="model", dataset="cards")
    assert len(read(start_from="model", dataset="birds")) == 100
    Path("val.txt").write_text("1.jpg\n2.jpg")
    Path("test.txt").write_text("3.jpg\n4.jpg")
    lists = {"val_list": "val.txt", "test_list": "test.txt"}
    assert len(read(start_from="model", dataset="cards", data=lists)) == 100
