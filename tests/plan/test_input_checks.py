"""The checks of content, counts and disk space that come before every run."""

import gzip
import shutil
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.files.text import write_json
from cvlnm.plan.input_checks import disk_faults, input_faults
from tests.helpers.loopback import zipped
from tests.helpers.planning import CONFIG, request_for

REFUSAL, TABLE = b"<html>403</html>", "results/tables/cvlnm-table-6.md"
JAR = "spice/stanford-corenlp-3.6.0.jar"
CONCEPTNET = "conceptnet/conceptnet-assertions-5.7.0.csv.gz"
WEIGHTS = "imagenet/resnet101_a1_0-cdcb52a9.pth"
EDGE = b"/a/x\t/r/IsA\t/c/en/dog\t/c/en/pet\t{}\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pending(files=None, **overrides):
    for name, content in (files or {}).items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_bytes(content)
    return request_for([CONFIG / "coco.yaml"], overrides, [TABLE]).pending()


@pytest.mark.parametrize(
    ("file", "content", "fault"),
    [
        (JAR, REFUSAL, "holds a web page"),
        ("spice/stanford-corenlp-3.6.0-models.jar", REFUSAL, "holds a web page"),
        (CONCEPTNET, REFUSAL, "holds a web page"),
        (WEIGHTS, b"\n<!DOCTYPE html>", "holds a web page"),
        ("wmd/word2vec-google-news-300.gz", REFUSAL, "holds a web page"),
        (JAR, b"", "is cut short or damaged"),
        (WEIGHTS, zipped({"data.pkl": "weights"})[:-30], "is cut short or damaged"),
        (WEIGHTS, b"", "is empty"),
        ("visual_genome/objects.json", b'[{"image_id": 1, "obj', "is cut short"),
        (CONCEPTNET, gzip.compress(b"start,end\n"), "line 1: not a row of the ConceptNet dump"),
        (CONCEPTNET, gzip.compress(EDGE), "differs from the published file"),
        ("coco/images/train2014/a.jpg", b"photo", "has 1 photos, and needs 82,783"),
        ("visual_genome/images/VG_100K/1.jpg", b"photo", "has 1 photos, and needs 60,000"),
    ],
    ids=range(13),
)
def test_a_broken_input_is_named_with_its_remedy(file, content, fault):
    (found,) = input_faults(pending({file: content}))
    assert found.startswith(str(Path("data", file.removesuffix(".jpg").rpartition("/")[0])))
    assert fault in found
    assert "elete" in found


def test_sound_files_of_the_users_own_pass():
    files = {"mine.csv.gz": gzip.compress(EDGE), "visual_genome/objects.json": b"[]\n"}
    files["coco/images/test2014/a.jpg"] = b"a part of what the table does not read"
    assert not list(input_faults(pending(files, data={"conceptnet": "mine.csv.gz"})))


def test_a_benchmark_never_goes_on_without_most_of_its_photos():
    names = [f"{n}.jpg" for n in range(30)]
    sentences = [{"raw": "A dog.", "tokens": ["a", "dog"]}]
    splits = ["val", "test", *["train"] * 28]
    images = [
        {"filename": name, "filepath": "train2014", "split": split, "sentences": sentences}
        for name, split in zip(names, splits, strict=True)
    ]
    write_json(Path("data/coco/dataset_coco.json"), {"images": images})
    photos = {f"coco/images/train2014/{name}": name.encode() for name in names}
    with pytest.raises(CvlnmError, match=r"11 of the 30 photos .* are missing"):
        pending(dict(list(photos.items())[:19]) | {"coco/images/val2014/a.jpg": b"photo"})
    assert pending(dict(list(photos.items())[:20]))


@pytest.mark.parametrize(
    ("free", "fetched", "fits"), [(72, 0, False), (87, 0, True), (84, 3, True)]
)
def test_the_disk_must_hold_the_downloads_and_the_fewest_features(monkeypatch, free, fetched, fits):
    Path("data/downloads").mkdir(parents=True)
    with Path("data/downloads/train2014.zip.partial").open("wb") as sparse:
        sparse.truncate(fetched * 10**9)
    disk = shutil.disk_usage(".")._replace(free=free * 10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    expected = (
        "The run will store at least 85.9 GB in results/store and data/downloads, but that disk "
        "has 72.0 GB free. Make room, or move results_dir or data_dir to another disk."
    )
    downloads = [x for step in pending() for x in step.downloads]
    assert disk_faults(pending(), downloads) == ([] if fits else [expected])
