"""Data sets that hold their photos, from the plan to the features. The jobs run in this process."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from benchmarks.data_sets.formats import WRITERS, Sample
from cvlnm.data.containers import locate
from cvlnm.data.images import read_image
from cvlnm.data.photos import load_photos
from cvlnm.errors import CvlnmError
from cvlnm.files import limits
from cvlnm.plan.inputs import inputs_of
from cvlnm.reporting.photo_embedding import find_photos
from cvlnm.vision.store import FeatureStore, read_index
from tests.data.test_data_sets import SAMPLES, png, table
from tests.helpers.loopback import zipped
from tests.helpers.planning import request_for
from tests.helpers.workflow import make
from tests.stages.test_feature_reuse import extracted  # noqa: F401

# The fixture `extracted` is used by its name.
# ruff: noqa: F811

FORMATS = ["parquet", "arrow", "webdataset", "side-files"]


def request(data, **overrides):
    return request_for(
        [Path("mine.yaml")], {"data": {"images": None} | data, **overrides}, ["features"]
    )


def extract(data, **overrides):
    return make("features", data={"images": None} | data, **overrides)


def features(data, **overrides):
    """Each photo's feature, which is its shade, by its id."""
    step = extract(data, **overrides)
    store, ids = (
        FeatureStore(step.folder / "features.json"),
        read_index(step.folder / "features.json").photos,
    )
    return {photo: int(store.read(photo, "object")[0, 0]) for photo in ids}


SHADES = {sample.name: shade for shade, sample in enumerate(SAMPLES)}


@pytest.mark.parametrize("name", FORMATS)
def test_a_corrected_caption_extracts_nothing_and_a_changed_photo_only_itself(name, extracted):
    def write(samples):
        shutil.rmtree("set", ignore_errors=True)
        extracted.clear()
        return WRITERS[name](samples, Path("set"))

    assert features(write(SAMPLES)) == SHADES
    assert sorted(extracted) == list(range(30))
    data = write([*SAMPLES[1:], SAMPLES[0]._replace(captions=["corrected"])])
    assert (features(data), extracted) == (SHADES, [])
    photos = load_photos(request(data).plans["cvlnm"]["photos"].folder / "photos.json")
    assert ["corrected"] in [photo.references for photo in photos]
    data = write([Sample("0.png", png(99), ["a card"]), *SAMPLES[1:]])
    assert (features(data), extracted) == (SHADES | {"0.png": 99}, [99])


def test_another_format_or_name_extracts_nothing(extracted):
    features(WRITERS["csv"](SAMPLES, Path("csv")))
    extracted.clear()
    data = WRITERS["one-row-group"](SAMPLES, Path("set"))
    assert features(data) == SHADES
    Path(data["captions"]).rename("renamed.parquet")
    assert (features({"captions": "renamed.parquet"}), extracted) == (SHADES, [])


def test_a_row_group_is_decoded_once_for_all_its_photos(monkeypatch):
    data, decoded, decode = (
        WRITERS["parquet"](SAMPLES, Path("set")),
        [],
        pq.ParquetFile.iter_batches,
    )

    def counting(file, size, groups, columns, *others):
        decoded.extend(groups if columns == ["image"] else [])
        return decode(file, size, groups, columns, *others)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", counting)
    request(data)
    assert decoded == [0, 1, 2]  # For the digests, which are then remembered.
    features(data, features={"shards": 3})
    assert sorted(decoded[3:]) == [0, 1, 2]


@pytest.mark.parametrize("images", ["set", "set/shard-000000.tar", "images.zip"])
def test_a_caption_file_may_name_photos_in_archives(images):
    WRITERS["webdataset"](SAMPLES, Path("set"))
    Path("images.zip").write_bytes(zipped({sample.name: sample.photo for sample in SAMPLES}))
    data = WRITERS["llava"](SAMPLES, Path("llava")) | {"images": images}
    assert features(data) == SHADES


def test_a_row_without_its_photo_is_reported_or_skipped():
    photos = [None, *(sample.photo for sample in SAMPLES[1:])]
    data = {"captions": table(key=list(SHADES), jpg=photos, caption=["a card"] * 30)}
    with pytest.raises(CvlnmError, match=r"(?s)row 0: there is no a\.parquet/jpg-0/0\.png.*1 of"):
        request(data)
    assert features(data, features={"skip_damaged": True}).keys() == SHADES.keys() - {"0.png"}


def test_a_table_of_names_needs_no_photos_for_imported_features():
    imported = {"features": "captions.csv"}
    named = request({"captions": table(image=list(SHADES), text=["x"] * 30)} | imported)
    embedded = request(WRITERS["parquet"](SAMPLES, Path("set")) | imported)
    assert [inputs_of(x.plans["cvlnm"]).has_photos for x in (named, embedded)] == [False, True]


def test_a_container_can_be_downloaded(server):
    content = Path(WRITERS["one-row-group"](SAMPLES, Path("set"))["captions"]).read_bytes()
    server.files["a.parquet"] = content
    row = {"url": f"{server.url}/a.parquet", "sha256": hashlib.sha256(content).hexdigest()}
    data, downloads = {"captions": "later/a.parquet"}, {"mine": row | {"folder": "later"}}
    assert features(data, downloads=downloads) == SHADES


@pytest.mark.parametrize("name", ["captions.csv", "val.txt", "set/0.txt"])
def test_an_oversized_text_is_refused_before_it_is_digested(name, monkeypatch):
    data = WRITERS["side-files"](SAMPLES, Path("set")) if "/" in name else {"images": "photos"}
    for path in map(Path, (name, "val.txt", "test.txt")):
        path.touch()
    os.truncate(name, limits.TEXT_BYTES + 1)
    digested = []
    monkeypatch.setattr(
        "cvlnm.store.sources.file_digest", lambda path: digested.append(path) or "x"
    )
    with pytest.raises(CvlnmError, match=f"{name} has 800,000,001 bytes"):
        request(data | {"val_list": "val.txt", "test_list": "test.txt"})
    assert Path(name) not in digested


@pytest.mark.parametrize("name", ["one-row-group", "webdataset"])
def test_the_limit_for_text_does_not_hold_for_a_container(name, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 100)
    assert features(WRITERS[name](SAMPLES, Path("set"))) == SHADES


def test_a_study_finds_packed_photos_by_their_container_or_as_loose_copies():
    step = extract(WRITERS["parquet"](SAMPLES, Path("set")))
    files = [photo.file for photo in load_photos(step.upstream["photos"].folder / "photos.json")]
    container = Path(locate(step.sources["images"].path / files[0])[0])
    name = files[0][files[0].index(container.name) :]
    assert read_image(find_photos([name], container)[name]).size
    assert find_photos([name], Path("photos")) == {name: Path("photos", Path(name).name)}


@pytest.mark.slow
def test_formats_agree_and_memory_stays_flat_at_ten_times_the_size():
    command = [sys.executable, "-m", "benchmarks.data_sets", "--photos", "6", "--json"]
    command += ["--formats", "csv", *FORMATS]
    rows = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    assert len({(row["photos"], row["vocabulary"], row["features"]) for row in rows}) == 2
    for small, large in zip(rows[::2], rows[1::2], strict=True):
        assert large["peak_mb"] - small["peak_mb"] < large["photos_mb"] / 3, large["format"]
