"""A data set is read whole and in its own splits, or is refused."""

import gzip
import json
import tarfile
import zipfile
from io import BytesIO
from pathlib import Path

import datasets
import pytest

from benchmarks.data_sets.formats import as_dataset
from cvlnm.data.names import find_renamed
from cvlnm.errors import CvlnmError
from tests.data.test_data_sets import (  # noqa: F401
    SAMPLES,
    entries,
    files,
    png,
    shown,
    table,
    workspace,
)
from tests.helpers.loopback import zipped

pytestmark = pytest.mark.filterwarnings("ignore:Duplicate name")


def packed(*members, kind="tar"):
    """A member is a name with its bytes, or with a kind of link and its target."""
    file = BytesIO()
    with zipfile.ZipFile(file, "w") if kind == "zip" else tarfile.open(None, "w", file) as archive:
        for name, content, *target in members:
            if kind == "zip":
                archive.writestr(name, content)
                continue
            info = tarfile.TarInfo(name)
            if target:
                info.type, (info.linkname,), content = content, target, b""
            info.size = len(content)
            archive.addfile(info, BytesIO(content))
    return file.getvalue()


def sample(shade, key="0", photo="png"):
    return [(f"{key}.{photo}", png(shade)), (f"{key}.txt", f"card {shade}".encode())]


def cards(*shades):
    return [(shade, [f"card {shade}"]) for shade in shades]


def shards(*names):
    for shade, name in enumerate(names):
        if name.endswith(".parquet"):
            table(f"set/{name}", image=[png(shade)], text=[f"card {shade}"])
        else:
            files({name: packed(*sample(shade), kind=name[-3:])})
    return "set"


@pytest.mark.parametrize(
    "splits",
    [
        {"train/dog": "train", "train/test tube": "train", "test/train": "test", "val/dog": "val"},
        {"train/train": "train", "train/test": "train", "test/train": "test", "test/test": "test"},
        {"train/train": "train", "train/test_tube": "train", "train/dog": "train"}
        | {"val/train": "val"},
        {"dog/train": "train", "dog/test": "test", "train/train": "train", "train/test": "test"},
        {"training_data/train": "train", "training_data/val": "val"},
        {"images/coco_train": "train", "images/Test Set": "test", "images/val_unseen": "val"},
        {"a": None, "b": None, "c": None, "test_images": "test"},
        dict.fromkeys(["dog", "train", "test tube"]),
        dict.fromkeys(["dog", "cat", "bullet_train", "test_tube", "bus"]),
    ],
)
@pytest.mark.parametrize("layout", ["side files", "metadata", "tar"])
def test_a_class_is_not_taken_for_a_split(splits, layout):
    members = [member for folder in splits for member in sample(1, f"{folder}/a")]
    if layout == "metadata":
        rows = "file_name,text\n" + "".join(f"{folder}/a.png,x\n" for folder in splits)
        members = [*members[::2], ("metadata.csv", rows.encode())]
    found = entries(files({"all.tar": packed(*members)} if layout == "tar" else dict(members)))
    assert {
        x.file.removeprefix("all.tar/").removesuffix("/a.png"): x.split for x in found
    } == splits


def test_a_shards_folder_outranks_the_default_name_of_its_file():
    found = entries(
        shards("test/train-00000-of-00001.parquet", "train/train-00000-of-00001.parquet")
    )
    assert [entry.split for entry in found] == ["test", "train"]


@pytest.mark.parametrize(
    "members",
    [
        [*sample(1), *sample(2)],
        [*sample(1, "./a/0"), *sample(2, "a\\0")],
        [*sample(1, "/0"), *sample(2, "../0")],
        [sample(1)[0], sample(2)[0], sample(1)[1], sample(2)[1]],
        [*sample(1), ("README", b""), *sample(2, photo="jpg")],
        [*sample(1, "home/.cache/1"), *sample(2, "home/.cache/2"), *sample(3, "home/.cache/._2")],
    ],
)
@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_every_sample_of_an_archive_is_read(members, kind):
    found = files({f"a.{kind}": packed(*members, kind=kind)})
    assert shown(found, found) == cards(1, 2)
    assert len({entry.name for entry in entries(found)}) == 2


@pytest.mark.parametrize(("name", "compress"), [("a.tar", bytes), ("a.tgz", gzip.compress)])
def test_tars_that_cat_has_joined_are_read_whole(name, compress):
    files({name: b"".join(compress(packed(*sample(shade))) for shade in range(3))})
    assert shown("set", "set") == cards(0, 1, 2)


def test_a_link_leads_to_the_file_that_it_was_made_for():
    def linked(shade):
        return [*sample(shade), ("1.png", tarfile.LNKTYPE, "./0.png"), sample(shade, "1")[1]]

    again = "0.png", tarfile.LNKTYPE, "0.png"
    symbolic = ("b/3.png", tarfile.SYMTYPE, "../blob"), sample(3, "b/3")[1], ("blob", png(3))
    files({"a.tar": packed(*linked(1), again, *linked(2), *symbolic)})
    assert shown("set", "set") == cards(1, 1, 2, 2, 3)


def test_a_caption_file_must_say_which_photo_of_one_name_it_means():
    Path("a.zip").write_bytes(packed(sample(1, "a/0")[0], sample(2, "a/0")[0], kind="zip"))
    assert find_renamed(["a/0.png"], Path("a.zip")) == {"a/0.png": ["a/~1/0.png", "a/~2/0.png"]}


LOCKED = bytearray(packed(*sample(1)[::-1], kind="zip"))
LOCKED[LOCKED.index(b"PK\1\2") + 8] |= 1


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"a.tar": packed(*sample(1), sample(2)[1])}, r"holds 0\.txt 2 times"),
        ({"a.tar": packed(*sample(1), ("0.TXT", b"x"))}, r"0\.txt or 0\.TXT could describe"),
        (dict(sample(1)) | {"0.caption": b"x"}, r"0\.txt or 0\.caption .* columns\.caption"),
        ({"a.zip": zipped({"b.tar": packed(*sample(1))})}, r"holds b\.tar, .* Unpack it"),
        ({"a.zip": LOCKED}, r"0\.txt has a password\. Unpack"),
        ({"a.zip": zipped({"metadata.csv": "file_name,text\n,a dog"})}, r"a\.zip/metadata\.csv: "),
        (dict(sample(1)) | {"test.tar": b""}, r"test\.tar cannot be read"),
    ],
)
def test_what_cannot_be_read_whole_is_refused_with_its_cause(contents, message):
    with pytest.raises(CvlnmError, match=message):
        entries(files(contents))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a-00000-of-00003.parquet", "a-00002-of-00003.parquet"], "shard a-00001-of-00003"),
        (["d/a-00000-of-00002-9f3c.parquet"], "shard d/a-00001-of-00002"),
        (["a-2-of-2.tar"], r"shard a-1-of-2\.tar"),
        (["a-0-of-1.parquet", "a-0-of-2.parquet", "a-1-of-2.parquet"], "mixes two sets"),
        (["a-0-of-1-9f3c.parquet", "a-0-of-1-77aa.parquet"], "mixes two sets"),
        (["00000.tar", "00002.tar"], r"shard 00001\.tar"),
        (["train/0.tar", "train/2.tar", "val/0.tar", "val/1.tar"], r"shard train/1\.tar"),
        (["00000.tar", "00000.parquet", "00001.parquet"], r"shard 00001\.tar"),
        (["train.tar", "test.parquet"], r"two formats, as in train\.tar/0\.txt and in test\.parq"),
        (["train.tar", "test.zip"], "two formats"),
    ],
)
def test_a_set_of_shards_must_be_what_its_names_say(names, message):
    with pytest.raises(CvlnmError, match=message):
        entries(shards(*names))


@pytest.mark.parametrize(
    "names",
    [
        ["a-1-of-2.parquet", "a-2-of-2.parquet"],
        ["00007.tar", "00008.tar"],
        ["coco2014.zip", "coco2017.zip"],
        ["0000.tar", "1000.tar", "2000.tar"],
        ["train/0.tar", "train/2.tar", "val/1.tar"],
    ],
)
def test_names_that_prove_no_gap_are_read(names):
    assert shown(shards(*names), "set") == cards(*range(len(names)))


def test_a_saved_data_set_is_what_its_records_say():
    whole = datasets.DatasetDict(train=as_dataset(SAMPLES[:6]), test=as_dataset(SAMPLES[6:8]))
    for count in (3, 2):
        whole.save_to_disk("set", num_shards={"train": count})
    assert len(entries("set")) == 8
    Path("set/test/data-00000-of-00001.arrow").unlink()
    with pytest.raises(CvlnmError, match=r"lacks test/data-00000-of-00001\.arrow"):
        entries("set")
    Path("set/test/state.json").unlink()
    with pytest.raises(CvlnmError, match=r"lacks test/state\.json"):
        entries("set")


@pytest.mark.parametrize(
    "loose",
    [dict(sample(9, "teaser")), {"a.png": png(9), "metadata.csv": b"file_name,text\na.png,x"}],
)
def test_loose_examples_do_not_hide_the_shards(loose):
    files(loose)
    with pytest.raises(CvlnmError, match=r"two formats, .* train\.parquet, row 0"):
        entries(shards("train.parquet"))


def test_a_copy_or_a_table_of_something_else_is_no_second_format():
    files(dict(sample(1)) | {"copy.zip": packed(*sample(1), kind="zip")})
    table("set/scores.parquet", score=[0.5])
    assert shown("set", "set") == cards(1)


ROWS = [{"file_name": f"{shade}.png", "text": f"card {shade}"} for shade in (1, 2)]
JSONL = "\n".join(map(json.dumps, ROWS)).encode()
PHOTOS = {f"{shade}.png": png(shade) for shade in (1, 2)}


@pytest.mark.parametrize(
    "contents",
    [
        {"metadata.jsonl": JSONL, "images.zip": zipped(PHOTOS)},
        {"metadata.jsonl": JSONL, "images.tar": packed(*PHOTOS.items())},
        {"metadata.jsonl": JSONL, "images.zip": zipped(PHOTOS), "teaser.png": png(9)},
        {"metadata.jsonl": JSONL, "a.zip": zipped({f"a/{x}": PHOTOS[x] for x in PHOTOS})},
        {"all.zip": zipped({"metadata.jsonl": JSONL} | PHOTOS)},
        {"a/metadata.jsonl": JSONL, "a/x.zip": zipped(PHOTOS), "x.zip": zipped({"1.png": png(9)})},
    ],
)
def test_metadata_may_name_photos_in_archives(contents, caplog):
    assert shown(files(contents), "set") == cards(1, 2)
    assert [entry.split for entry in entries("set")] == [None, None]
    assert not caplog.text


@pytest.mark.parametrize("name", ["metadata.parquet", "captions.parquet"])
def test_a_table_may_name_the_photos_of_a_tar(name):
    files({"images.tar": packed(*PHOTOS.items())})
    table(f"set/{name}", file_name=list(PHOTOS), text=["x", "y"])
    assert [(entry.name, entry.references) for entry in entries("set")] == [
        ("1.png", ["x"]),
        ("2.png", ["y"]),
    ]
