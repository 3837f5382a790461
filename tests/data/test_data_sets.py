"""Published formats, written by their makers' libraries."""

import json
import os
import shutil
import tarfile
from collections import Counter
from io import BytesIO
from pathlib import Path

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset
from PIL import Image

from benchmarks.data_sets.formats import WRITERS, Sample, as_dataset, write_side_files
from cvlnm.data.captions import read_entries
from cvlnm.data.images import UnreadablePhoto, photo_exists, read_image, stated_size
from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.settings.data import ColumnSettings
from tests.helpers.caption_files import read_photos
from tests.helpers.loopback import zipped


def png(shade):
    Image.new("L", (3, 2), shade).save(encoded := BytesIO(), "PNG")
    return encoded.getvalue()


SAMPLES = [Sample(f"{n}.png", png(n), [f"card {n}", "a card"]) for n in range(30)]
TURNS = [{"from": "human", "value": "<image>\nDescribe it."}, {"from": "gpt", "value": "A card."}]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def entries(path, **columns):
    return read_entries(Path(path), ColumnSettings(**columns))


def shade_at(path):
    return read_image(Path(path)).getpixel((0, 0))[0]


def shown(path, folder=".", **columns):
    return [(shade_at(Path(folder, x.file)), x.references) for x in entries(path, **columns)]


def table(name="a.parquet", **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), name)
    return name


def shard(*samples, name="a.tar"):
    with webdataset.TarWriter(name) as writer:
        for number, sample in enumerate(samples):
            writer.write({"__key__": str(number), **sample})
    return name


def files(contents):
    for name, content in contents.items():
        (path := Path("set", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return "set"


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_photos_ids_and_drawn_splits(name):
    expected = read_photos(Path(WRITERS["csv"](SAMPLES, Path("csv"))["captions"]))
    photos = read_photos(Path((data := WRITERS[name](SAMPLES, Path("set")))["captions"]))
    photos.sort(key=lambda photo: int(photo.id.removesuffix(".png")))
    assert [x._replace(file="") for x in photos] == [x._replace(file="") for x in expected]
    paths = [Path(data.get("images", "set"), photo.file) for photo in photos]
    order = [29, 3, 3, 4, 17, 0, 10, 9]
    assert [shade_at(paths[n]) for n in order] == order
    assert (stated_size(paths[5]), photo_exists(paths[5])) == ((3, 2), True)


@pytest.mark.parametrize("layout", ["data/{}-00000-of-00001.parquet", "default/{}/0.parquet", ""])
def test_a_repository_or_a_saved_data_set_has_its_splits(layout):
    parts = {"train": SAMPLES[:20], "validation": SAMPLES[20:24], "test": SAMPLES[24:]}
    whole = datasets.DatasetDict({name: as_dataset(part) for name, part in parts.items()})
    if layout:
        for name, part in whole.items():
            part.to_parquet(Path("set", layout.format(name)))
        files({"README.md": b"---\nconfigs:\n- config_name: default\n---", "teaser.png": png(0)})
    else:
        whole.save_to_disk("set", num_shards={"train": 2})
        datasets.load_from_disk("set")["train"].map(lambda _: {"caption": ["a cache"]})
        assert list(Path("set/train").glob("cache-*.arrow"))
    photos = read_photos(Path("set"))
    assert {shade_at(f"set/{x.file}"): x.split for x in photos} == dict(
        enumerate(["train"] * 20 + ["val"] * 4 + ["test"] * 6)
    )
    assert Counter(len(photo.references) for photo in photos) == {2: 30}


def test_a_split_that_is_lacking_or_has_no_captions_is_drawn_from_train(caplog):
    hidden = [sample._replace(captions=[]) for sample in SAMPLES[24:]]
    for name, part in {"train": SAMPLES[:20], "val": SAMPLES[20:24], "test": hidden}.items():
        as_dataset(part).to_parquet(f"set/{name}.parquet")
    found = Counter((x.file.split(".")[0], x.split) for x in read_photos(Path("set")))
    assert found == {("train", "train"): 18, ("train", "test"): 2, ("val", "val"): 4}
    assert "empty caption are left out: 6, the first being test.parquet, row 0" in caplog.text
    assert "has no split test" in caplog.text


def test_a_shard_of_no_known_split_is_not_trained_on_unnoticed():
    as_dataset(SAMPLES[:20]).to_parquet("set/train.parquet")
    as_dataset(SAMPLES[20:]).to_parquet("set/holdout.parquet")
    with pytest.raises(CvlnmError, match=r"holdout\.parquet, row 0: .* has no split"):
        read_photos(Path("set"))


def test_a_column_of_splits_outranks_the_files_name():
    splits = ["train", "val", "test"]
    table("test.parquet", image=[png(n) for n in range(3)], text=["x"] * 3, split=splits)
    assert [photo.split for photo in read_photos(Path("test.parquet"))] == splits


def test_a_photo_that_is_repeated_for_each_caption_is_one_photo():
    for part in range(2):
        rows = range(part * 10, part * 10 + 10)
        table(f"set/{part}.parquet", id=rows, image=[png(n) for n in range(10)], text=["x"] * 10)
    assert [len(photo.references) for photo in read_photos(Path("set"))] == [2] * 10


def test_different_photos_of_one_name_stay_apart():
    as_dataset([x._replace(name="image.png") for x in SAMPLES]).to_parquet("a.parquet")
    photos = read_photos(Path("a.parquet"))
    assert [shade_at(photo.id) for photo in photos] == list(range(30))


PHOTO = {"bytes": png(7), "path": None}
CHAT = [{"role": "assistant", "content": [{"type": "text", "text": "A card."}]}]


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"image": PHOTO, "filename": "a.png", "caption": ["A card."], "clip": [0.5]}, {}),
        ({"image": PHOTO, "mask": {"bytes": png(9)}, "sentences": {"raw": "A card."}}, {}),
        ({"jpg": png(7), "txt": "A card.", "__key__": "a", "hash": b"12"}, {}),
        ({"picture": PHOTO, "text": "A card."}, {}),
        ({"image": PHOTO, "b": png(9), "x": "A card."}, {"caption": "x"}),
        ({"image": png(9), "b": png(7), "text": "A card."}, {"image": "b"}),
        ({"id": "1", "image": PHOTO, "conversations": TURNS}, {}),
        ({"image": PHOTO, "conversations": {"from": ["gpt"], "value": ["A card."]}}, {}),
        ({"images": [PHOTO], "messages": CHAT}, {}),
        ({"file_name": "loose.png", "text": "A card."}, {}),
        ({"image": {"bytes": None, "path": "loose.png"}, "text": "A card."}, {}),
    ],
)
def test_the_usual_shapes_of_a_table(columns, settings):
    Path("loose.png").write_bytes(png(7))
    path = table(**{name: [value] for name, value in columns.items()})
    assert shown(path, **settings) == [(7, ["A card."])]


def test_arrows_file_format_is_read_too():
    content = pa.table({"image": [png(7)], "text": ["x"]})
    with pa.ipc.new_file("a.arrow", content.schema) as writer:
        writer.write_table(content)
    assert shown("a.arrow") == [(7, ["x"])]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"image": [png(1)], "label": [1]}, "no columns for .* Its columns are image, label"),
        ({"left": [PHOTO], "right": [PHOTO], "text": ["x"]}, "could each be the photo"),
        ({"images": [[PHOTO] * 2], "text": ["x"]}, "row 0: it has 2 photos"),
        ({"image": [png(1), png(2)], "text": ["x", "#N/A"]}, r"a\.parquet, row 1: #N/A"),
    ],
)
def test_an_unclear_table_is_refused(columns, message):
    with pytest.raises(CvlnmError, match=message):
        entries(table(**columns))


@pytest.mark.parametrize(
    ("sample", "settings"),
    [
        ({"png": png(7), "txt": "A card.", "json": {"caption": "other", "url": "x"}}, {}),
        ({"png": png(7), "json": {"caption": "A card.", "image": "elsewhere.png"}}, {}),
        ({"png": png(7), "json": {"conversations": TURNS}}, {}),
        ({"png": png(7), "txt": "other", "json": {"blip": "A card."}}, {"caption": "blip"}),
        ({"png": png(7), "txt": "other", "long.txt": "A card."}, {"caption": "long.txt"}),
        ({"rgb.png": png(7), "mask.png": png(9), "txt": "A card."}, {"image": "rgb.png"}),
    ],
)
@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_the_usual_shapes_of_a_webdataset_sample(sample, settings, name):
    assert shown(shard(sample, name=name), **settings) == [(7, ["A card."])]


def test_two_photos_of_one_sample_are_refused():
    with pytest.raises(CvlnmError, match=r"0\.mask\.png or 0\.png\. Set columns\.image"):
        entries(shard({"png": png(7), "mask.png": png(9), "txt": "x"}))


def test_shards_may_use_the_same_keys_and_have_tables_beside_them():
    table("set/train-0.parquet", key=["0"], caption=["without a photo"])
    for shade, split in enumerate(("test", "train", "val")):
        shard({"png": png(shade), "txt": split}, name=f"set/{split}-0.tar")
    found = [(shade_at(f"set/{x.id}"), x.split) for x in read_photos(Path("set"))]
    assert found == [(0, "test"), (1, "train"), (2, "val")]


def test_a_tar_of_a_folder_is_read_as_the_folder_is():
    files({"a.b.PNG": png(7), "a.b.txt": b"x", "._a.b.PNG": b"junk", "c.txt": b"y"})
    os.link("set/a.b.PNG", "set/c.png")
    with tarfile.open("a.tgz", "w:gz") as tar:
        tar.add("set", ".")
        tar.add("set/c.png", "../outside.png")
    assert shown("a.tgz") == shown("set", "set") == [(7, ["x"]), (7, ["y"])]


@pytest.mark.parametrize(
    "beside",
    [
        {"a.txt": b"\xef\xbb\xbfone\r\n\r\n two \r\n"},
        {"a.TXT": b"one\rtwo"},
        {"a.png.txt": b"one\ntwo"},
        {"a.caption": b"one\ntwo"},
        {"a.json": b'["one", "two"]'},
        {"a.txt": b"one\ntwo", "notes.txt": b"\xff"},
    ],
)
def test_side_files_as_people_save_them(beside):
    assert shown(files({"a.png": png(7), **beside}), "set") == [(7, ["one", "two"])]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"b.png": b""}, r"set: b\.png: it has no caption, as there is no \.txt"),
        ({"a.txt": b" \n"}, r"set: a\.txt: the caption of a\.png is empty"),
        ({"a.txt": "x".encode("utf-16")}, r"a\.txt is not saved as UTF-8"),
        ({"a.json": b"{"}, r"a\.json is not JSON"),
        ({"README.md": b"---\n- config_name: en\n- config_name: de\n---"}, "subsets: en, de"),
    ],
)
def test_faults_in_a_folder_are_named(contents, message):
    with pytest.raises(CvlnmError, match=message):
        entries(files({"a.png": b"", "a.txt": b"x"} | contents))


def test_a_folder_without_captions_says_what_was_looked_for():
    with pytest.raises(CvlnmError, match=r"no Parquet.*\.txt"):
        entries(files({"a.png": b""}))


def test_subfolders_name_the_splits_but_a_folder_of_trains_does_not():
    write_side_files(SAMPLES[:10], Path("set/train"))
    write_side_files(SAMPLES[10:20], Path("set/bus"))
    assert {entry.split for entry in entries("set")} == {None}
    Path("set/bus").rename("set/test")
    assert Counter(entry.split for entry in entries("set")) == {"train": 10, "test": 10}


def test_an_image_folder_has_a_metadata_file_for_each_split():
    files({"train/a.png": png(1), "train/metadata.csv": b"file_name,text\na.png,one"})
    files({"test/a.png": png(2), "test/metadata.jsonl": b'{"file_name": "a.png", "text": "two"}'})
    files({"val/a.png": png(3)})
    table("set/val/metadata.parquet", file_name=["a.png"], text=["three"])
    assert shown("set", "set") == [(2, ["two"]), (1, ["one"]), (3, ["three"])]
    assert [entry.split for entry in entries("set")] == ["test", "train", "val"]


def test_of_conversations_only_first_answers_about_photos_count(caplog):
    more = [{"from": "human", "value": "Is it red?"}, {"from": "gpt", "value": "No."}]
    records = [
        {"id": "1", "conversations": TURNS},
        {"id": "2", "image": "a.png", "conversations": TURNS + more},
        {"id": "2", "images": ["b.png"], "messages": CHAT},
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    found = [(entry.name, entry.references) for entry in entries("a.jsonl")]
    assert found == [("a.png", ["A card."]), ("b.png", ["A card."])]
    assert "without a photo are left out: 1, the first being line 1" in caplog.text
    assert "only the first is read: 1, the first being line 2" in caplog.text
    Path("a.json").write_text(json.dumps([{"image": "a.png", "conversations": TURNS[:1]}]))
    with pytest.raises(CvlnmError, match=r"record 1: .* no answer"):
        entries("a.json")


@pytest.mark.parametrize("name", ["parquet", "arrow", "webdataset"])
@pytest.mark.parametrize("kept", [0, 130, 0.5])
def test_a_container_that_is_cut_short_is_named(name, kept):
    WRITERS[name](SAMPLES, Path("set"))
    photo = Path("set", entries("set")[-1].file)
    path = max(Path("set").iterdir(), key=lambda file: file.stat().st_size)
    os.truncate(path, kept if kept != 0.5 else path.stat().st_size // 1024 * 512)
    with pytest.raises(CvlnmError, match=f"{path} cannot be read: .* Download or write it again"):
        entries("set")
    with pytest.raises(UnreadablePhoto, match="missing or damaged"):
        read_image(photo)


@pytest.mark.parametrize(
    "path", ["a.tar/1.png", "a.parquet/image-1/x", "a.parquet/text-0/x", "a.parquet/x", "b.tar/x"]
)
def test_a_member_that_is_not_there_is_a_missing_photo(path):
    shard({"png": png(1)})
    table(image=[png(1)], text=["x"])
    assert (photo_exists(Path(path)), stated_size(Path(path))) == (False, (0, 0))
    with pytest.raises(UnreadablePhoto, match=f"{path} is missing"):
        read_image(Path(path))


def test_a_member_that_would_fill_the_memory_is_refused(monkeypatch):
    Path("a.zip").write_bytes(zipped({"a.png": png(1)}))
    monkeypatch.setattr(limits, "MEMBER_BYTES", 10)
    with pytest.raises(UnreadablePhoto, match="and the limit is"):
        read_image(Path("a.zip/a.png"))


def test_a_folder_may_be_named_as_a_container_is():
    Path("spark.parquet").mkdir()
    shutil.move(table(image=[png(7)], text=["x"]), "spark.parquet")
    assert shown("spark.parquet", "spark.parquet") == [(7, ["x"])]
