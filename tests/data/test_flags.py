import json

import pytest

from cvlnm.errors import CvlnmError
from tests.helpers.caption_files import read_photos, read_scoring_files

KEYS = ("image", "caption", "is_precanned", "is_rejected")
ROWS = [
    ("a.jpg", "Too poor to describe.", True, False),
    ("a.jpg", "a can", False, False),
    ("b.jpg", "a remote", False, False),
    ("b.jpg", "...", False, True),
    ("c.jpg", "a towel", False, False),
    ("blurred.jpg", "Too poor to describe.", True, False),
]
KEPT = {"a.jpg": ["a can"], "b.jpg": ["a remote"], "c.jpg": ["a towel"]}
RECORDS = [dict(zip(KEYS, row, strict=True)) for row in ROWS]
FILES = [*KEPT, "blurred.jpg"]
COCO = {
    "images": [{"id": file, "file_name": file} for file in FILES],
    "annotations": [record | {"image_id": record["image"]} for record in RECORDS],
}
KARPATHY = {
    "images": [
        {
            "filename": f,
            "sentences": [r | {"raw": r["caption"]} for r in RECORDS if r["image"] == f],
        }
        for f in FILES
    ]
}
FORMATS = {
    "coco.json": json.dumps(COCO),
    "karpathy.json": json.dumps(KARPATHY),
    "lines.jsonl": "\n".join(map(json.dumps, RECORDS)),
    "table.csv": "\n".join(",".join(map(str, row)) for row in [map(str.title, KEYS), *ROWS]),
}


def save(path, text):
    path.write_text(text)
    return path


def scoring_files(folder, references, images=FILES):
    captions = [{"image_id": image, "caption": "x", "draft": "y"} for image in images]
    return read_scoring_files(
        save(folder / "captions.json", json.dumps(captions)), save(folder / "r.json", references)
    )


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("listed", [{}, {"val": "b.jpg\nblurred.jpg", "test": "c.jpg"}])
def test_flagged_captions_are_not_trained_on(tmp_path, caplog, name, listed):
    lists = {split: save(tmp_path / split, text) for split, text in listed.items()}
    photos = read_photos(save(tmp_path / name, FORMATS[name]), lists=lists)
    assert {photo.file: photo.references for photo in photos} == KEPT
    assert "3 captions marked is_precanned or is_rejected, and 1 photos" in caplog.text


@pytest.mark.parametrize("name", ["coco.json", "karpathy.json"])
def test_flagged_references_are_not_scored_against(tmp_path, caplog, name):
    passes, references = scoring_files(tmp_path, FORMATS[name])
    assert references == KEPT
    assert list(passes["caption"]) == list(passes["draft"]) == list(KEPT)
    assert "3 references marked is_precanned" in caplog.text
    assert "1 images are not scored" in caplog.text
    with pytest.raises(CvlnmError, match=r"no images to score.*is_precanned"):
        scoring_files(tmp_path, FORMATS[name], ["blurred.jpg"])


def test_a_flag_that_is_neither_true_nor_false_is_refused(tmp_path):
    text = FORMATS["coco.json"].replace("true", '"maybe"', 1)
    with pytest.raises(CvlnmError, match=r"annotations\[0\]: `is_precanned` must be true or"):
        read_photos(save(tmp_path / "a.json", text))
    with pytest.raises(CvlnmError, match="annotation 1: `is_precanned` must be true or"):
        scoring_files(tmp_path, text)
