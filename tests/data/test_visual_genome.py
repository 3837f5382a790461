import json
from pathlib import PurePosixPath

import pytest
from PIL import Image

from cvlnm.data.boxes import BoxSet, drop_leaks, filter_boxes
from cvlnm.data.photos import Photo
from cvlnm.data.visual_genome import FILES, AnnotatedImage, Region, read_aliases, read_visual_genome
from cvlnm.errors import CvlnmError
from cvlnm.files.digests import file_digest
from cvlnm.settings.vision import VisualGenomeSettings


def box(object_id, name, **more):
    return {"object_id": object_id, "x": 2, "y": 2, "w": 5, "h": 5, "names": [name], **more}


def write(folder, objects, attributes, encoding="utf-8"):
    """One image for each list of objects. The photos are 10 x 8, whatever the records say."""
    ids = range(len(objects))
    files = {
        "image_data": [
            {"image_id": i, "url": f"http://x/VG_100K/{i}.jpg", "width": 99, "coco_id": 100 + i}
            for i in ids
        ],
        "objects": [{"image_id": i, "objects": objects[i]} for i in ids],
        "attributes": [{"image_id": i, "attributes": attributes[i]} for i in ids],
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content), encoding)
    (folder / "VG_100K").mkdir(exist_ok=True)
    for i in ids:
        Image.new("RGB", (10, 8)).save(folder / f"VG_100K/{i}.jpg", comment=str(i))


def read(folder, aliases=None):
    return read_visual_genome([folder / file for file in FILES], aliases or {})


def filtered(folder, photos=(), **settings):
    images = read(folder)
    return filter_boxes(images, folder, photos, VisualGenomeSettings(**settings))


def red_dogs(count):
    return [[box(i, "dog", attributes=["red"])] for i in range(count)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_labels_are_cleaned_and_attributes_join_their_boxes(tmp_path, encoding):
    objects = [box(1, " Dogs."), box(2, "Tall  TREE", merged_object_ids=[9])]
    attributes = [
        box(1, "dog", attributes=["Red ", "red"]),
        box(9, "tree", attributes=["green"]),
        box(2, "tree", attributes=["old"]),
        box(3, "sky"),
    ]
    write(tmp_path, [objects], [attributes], encoding)
    (tmp_path / "aliases.txt").write_text("\r\nDog, dogs\r\n", encoding)
    (image,) = read(tmp_path, read_aliases(tmp_path / "aliases.txt"))
    assert [(region.names, region.attributes) for region in image.regions] == [
        (("dog",), ("red",)),
        (("tall tree",), ("green", "old")),
        (("sky",), ()),
    ]


def official(shared_data, objects, rest, aliases=None):
    versions = zip((rest, objects, rest), FILES, strict=True)
    files = [shared_data / "visual_genome" / version / file for version, file in versions]
    return read_visual_genome(files, aliases or {})


@pytest.mark.parametrize(
    ("objects", "rest", "clock"),
    [
        ("v1.0", "v1.0", Region((421, 91, 500, 430), ("clock",), ("green",))),
        ("v1.2", "v1.2", Region((421, 91, 500, 430), ("clock",), ("green", "tall"))),
        ("v1.4", "v1.2", Region((422, 63, 499, 426), ("clock",), ("green", "tall"))),
    ],
)
def test_the_official_files_of_each_version(shared_data, objects, rest, clock):
    images = official(shared_data, objects, rest)
    assert [image.url.name for image in images] == [f"{n}.jpg" for n in range(1, 6)]
    assert clock in images[0].regions
    assert all(region.names for image in images for region in image.regions)
    settings = VisualGenomeSettings(seen_over=0, skip_damaged=True)
    _, counts = filter_boxes(images, shared_data / "visual_genome/images", [], settings)
    assert (counts["training_images"], counts["dropped_as_damaged"]) == (3, 1), "3.jpg is absent"


def test_official_boxes_are_joined_and_not_repeated(shared_data):
    images = official(shared_data, "v1.2", "v1.2")
    assert [len(image.regions) for image in images] == [40, 27, 52, 24, 34]
    merged = official(shared_data, "v1.4", "v1.2")[0].regions
    assert [r.names for r in merged if "sidewalk" in r.attributes] == [("sidewalk",)]


def test_the_official_aliases(shared_data):
    aliases = read_aliases(shared_data / "visual_genome/object_alias.txt")
    plain, aliased = (official(shared_data, "v1.4", "v1.2", given) for given in ({}, aliases))
    assert (plain[0].regions[0].names, aliased[0].regions[0].names) == (("trees",), ("tree",))


def test_leaks_are_found_by_coco_id_flickr_id_and_file_name():
    def image(name, coco_id=None, flickr_id=None):
        return AnnotatedImage(PurePosixPath("VG_100K", name), coco_id, flickr_id)

    safe = [image("1.jpg"), image("2.jpg", 8, 556)]
    leaks = [image("3.jpg", 7), image("4.jpg", 7), image("5.jpg", None, 555), image("Beach.JPG")]
    reserved = [
        Photo(7, "val2014/COCO_val2014_7.jpg", "val", [], []),
        Photo("555_ab12.jpg", "555_ab12.jpg", "test", [], []),
        Photo("beach.jpg", "beach.jpg", "test", [], []),
    ]
    assert drop_leaks(leaks + safe, reserved) == safe


def test_a_held_out_photo_is_found_by_its_bytes_under_another_name(tmp_path):
    write(tmp_path, red_dogs(5), red_dogs(5))
    Image.new("RGB", (10, 8), "red").save(copy := tmp_path / "VG_100K/3.jpg")
    photos = [Photo("a.jpg", "a.jpg", "test", [], [], file_digest(copy))]
    kept, counts = filtered(tmp_path, photos, seen_over=1)
    assert "VG_100K/3.jpg" not in [image.file for image in kept.train + kept.held_out]
    assert (counts["dropped_as_validation_or_test"], counts["dropped_as_damaged"]) == (1, 0)


def test_the_detector_is_not_scored_on_copies_of_its_training_photos(tmp_path):
    write(tmp_path, red_dogs(20), red_dogs(20))
    for i in range(10):
        Image.new("RGB", (10, 8)).save(tmp_path / f"VG_100K/{i}.jpg")
    kept, counts = filtered(tmp_path, seen_over=1, held_out_share=0.4)
    assert {i.digest for i in kept.train}.isdisjoint(i.digest for i in kept.held_out)
    assert counts["dropped_as_copies"] == 8 - len(kept.held_out) > 0


def test_labels_are_counted_after_leaks_are_dropped(tmp_path):
    boxes = [*red_dogs(5), [box(10 + i, "cat", attributes=["grey"]) for i in range(9)]]
    write(tmp_path, boxes, boxes)
    photos = [Photo(105, "a.jpg", "val", [], []), Photo(100, "b.jpg", "train", [], [])]
    kept, counts = filtered(tmp_path, photos, seen_over=3)
    assert (kept.objects, kept.attributes) == (["dog"], ["red"])
    assert (counts["dropped_as_validation_or_test"], counts["training_images"]) == (1, 4)
    assert {i.file for i in kept.train}.isdisjoint(i.file for i in kept.held_out)
    with pytest.raises(CvlnmError, match=r"Lower visual_genome\.seen_over"):
        filtered(tmp_path, photos, seen_over=4)


def test_top_labels_and_clipping(tmp_path):
    extra = [box(50, "dog", x=-3, w=30), box(51, "dog", x=10), box(52, "cat")]
    boxes = [image + extra for image in red_dogs(4)]
    write(tmp_path, boxes, boxes)
    kept, _ = filtered(tmp_path, top_objects=1, top_attributes=1)
    kept.save(tmp_path / "boxes.json")
    assert BoxSet.load(tmp_path / "boxes.json").train[0].boxes == [[2, 2, 7, 7], [0, 2, 10, 7]]


def test_a_damaged_photo_is_named_or_skipped(tmp_path, caplog):
    write(tmp_path, red_dogs(4), red_dogs(4))
    (tmp_path / "VG_100K/2.jpg").write_bytes(b"")
    with pytest.raises(CvlnmError, match=r"2\.jpg.*visual_genome\.skip_damaged"):
        filtered(tmp_path, seen_over=0)
    assert filtered(tmp_path, seen_over=0, skip_damaged=True)[1]["dropped_as_damaged"] == 1
    assert "2.jpg" in caplog.text


def test_a_bad_record_and_a_cut_file_are_named(tmp_path):
    write(tmp_path, [[box(1, "dog")], [{"object_id": 2}]], [[], []])
    with pytest.raises(CvlnmError, match=r"objects\.json, record 1: it lacks 'x'"):
        read(tmp_path)
    (tmp_path / "image_data.json").write_text('[{"image_id": 1, "ur')
    with pytest.raises(CvlnmError, match=r"image_data\.json, record 0"):
        read(tmp_path)
