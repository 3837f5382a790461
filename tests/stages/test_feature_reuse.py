"""Each photo is extracted once, whatever happens to the captions. The jobs run in this process."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cvlnm.errors import CvlnmError
from cvlnm.files.text import read_json, write_json
from cvlnm.store import feature_reuse
from cvlnm.vision.store import FeatureStore, Regions
from tests.helpers.workflow import make, run_workflow

NAMES = [f"{n}.png" for n in range(12)]


def shade_of(image):
    return image.getpixel((0, 0))[0]


def caption(names, text="a card"):
    Path("captions.csv").write_text("image,caption\n" + "".join(f"{x},{text}\n" for x in names))


def draw(name, shade):
    Image.new("L", (2, 2), shade).save(f"photos/{name}")


@pytest.fixture(autouse=True)
def extracted(tmp_path, monkeypatch):
    """The shades of the photos that reached the extractor, whose features are that shade."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    for shade, name in enumerate(NAMES):
        draw(name, shade)
    caption(NAMES)
    data = {"captions": "captions.csv", "images": "photos"}
    write_json(Path("mine.yaml"), {"base": "own.yaml", "data": data})
    seen = []

    def extractor(photos):
        for key, image in photos:
            seen.append(shade_of(image))
            yield key, Regions(image.size, {"object": np.full((1, 2), seen[-1], "f2")})

    def store_backbone(settings, _, folder):
        write_json(folder / "weights.safetensors", settings.side)

    monkeypatch.setattr("cvlnm.vision.extractors.load_extractor", lambda *_: extractor)
    monkeypatch.setattr("cvlnm.vision.extractors.identity_of", lambda *_: {"kind": "grid"})
    monkeypatch.setattr("cvlnm.vision.grid.store_backbone", store_backbone)
    return seen


def extract(**overrides):
    """The step, after checking its store against the photos, and how many shards had a job."""
    last = make("features", **overrides)
    store = FeatureStore(last.folder / "features.json")
    for photo in read_json(last.upstream["photos"].folder / "photos.json"):
        expected = shade_of(Image.open(f"photos/{photo['file']}").convert("RGB"))
        assert store.read(photo["id"], "attribute").tolist() == [[expected] * 2]
    return last, len(list(last.folder.glob("shard-*.h5")))


def as_released(step):
    for contents in step.folder.glob("shard-*.json"):
        contents.unlink()
    index = read_json(step.folder / "features.json")
    write_json(
        step.folder / "features.json",
        {"format": 1} | {x: index[x] for x in ("extractor", "shards")},
    )


@pytest.fixture(params=["today's store", "the first release's store"])
def first(request, extracted):
    step, shards = extract()
    assert (sorted(extracted), shards) == (list(range(12)), 4)
    if "release" in request.param:
        as_released(step)
    extracted.clear()
    return step


def test_other_captions_or_splits_extract_nothing_and_take_no_room(first, extracted):
    caption(NAMES, "a corrected card")
    step, shards = extract(splits={"seed": 1})
    assert (step.key != first.key, shards, extracted) == (True, 0, [])
    assert {file.stat().st_nlink for file in step.folder.glob("*.h5")} == {2}
    shutil.rmtree(first.folder)
    caption(NAMES[::-1][1:])
    assert (extract()[1], extracted) == (0, [])


def test_added_photos_cost_their_own_share(first, extracted):
    draw("new.png", 200)
    caption(["new.png", *NAMES])
    assert (extract()[1], extracted) == (1, [200])


def test_a_changed_photo_is_never_served_from_before(first, extracted):
    draw("3.png", 99)
    extract()
    # The first release recorded no digest for each photo.
    is_released = read_json(first.folder / "features.json")["format"] == 1
    assert 99 in extracted
    assert len(extracted) == (12 if is_released else 1)


@pytest.mark.parametrize("overrides", [{"grid": {"side": 3}}, {"redo": "features"}])
def test_another_extractor_or_a_redo_takes_nothing(first, extracted, overrides):
    extract(**overrides)
    assert len(extracted) == 12


def test_a_deep_picture_that_an_earlier_release_read_is_extracted_again(extracted):
    Image.fromarray(np.full((2, 2), 200, "u2")).save("photos/3.png")
    first, _ = extract()
    for file in first.folder.glob("shard-*.json"):
        write_json(file, read_json(file) | {"format": 1})
    for text, again in (("a corrected card", [200]), ("a third card", [])):
        extracted.clear()
        caption(NAMES, text)
        extract()
        assert extracted == again


def test_a_damaged_shard_gives_nothing(first, extracted):
    min(first.folder.glob("*.h5")).write_bytes(b"cut")
    caption(NAMES, "a corrected card")
    extract()
    assert len(extracted) == 3


def test_a_store_outlives_the_one_that_it_reused(first, extracted):
    caption(NAMES, "a corrected card")
    step, _ = extract()
    shutil.rmtree(first.folder)
    for file in ("made_with.json", "features.json"):
        (step.folder / file).unlink()
    extract()
    assert extracted == []


def test_mending_a_photo_keeps_the_shards_that_were_finished_before_it(extracted):
    Path("photos/11.png").write_text("damaged")
    with pytest.raises(CvlnmError, match=r"11\.png is damaged"):
        run_workflow([Path("mine.yaml")], {}, ["features"], ["--keep-going"])
    extracted.clear()
    draw("11.png", 11)
    extract()
    assert len(extracted) == 3


def test_features_that_the_code_made_before_an_edit_are_not_reused(first, extracted):
    record = read_json(file := first.store / "source.json")
    record["stages"]["features"]["labels"] = {"the code before an edit": [""]}
    write_json(file, record)
    extract()
    assert len(extracted) == 12


def test_photos_are_not_skipped_because_a_store_was_pruned_meanwhile(first, monkeypatch):
    def borrow_too_late(*arguments, borrow=feature_reuse.borrow):
        shutil.rmtree(first.folder)
        return borrow(*arguments)

    monkeypatch.setattr(feature_reuse, "borrow", borrow_too_late)
    caption(NAMES, "a corrected card")
    with pytest.raises(CvlnmError, match="to reuse is gone"):
        extract(features={"skip_damaged": True})


def test_a_benchmark_skips_a_few_photos_but_not_an_incomplete_copy():
    def skipped(missing):
        names = NAMES + [f"lost-{n}.png" for n in range(missing)]
        images = [{"filename": x, "sentences": [{"raw": "a card"}]} for x in names]
        for n, image in enumerate(images):
            image["split"] = ("train", "val", "test")[n % 3]
        write_json(Path("dataset_coco.json"), {"images": images})
        given = {"data": {"captions": "dataset_coco.json"}, "features": {"skip_damaged": True}}
        return read_json(make("features", **given).folder / "skipped.json")

    assert len(skipped(10)) == 10
    with pytest.raises(CvlnmError, match=r"11 of the \d+ photos in dataset_coco.json are missing"):
        skipped(11)
