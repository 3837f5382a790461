import gzip
import json
import os
from functools import partial

import pytest

from cvlnm.data.captions import read_entries
from cvlnm.data.coco_boxes import read_coco_boxes
from cvlnm.data.photos import Photo, load_photos, save_photos
from cvlnm.data.visual_genome import stream_records
from cvlnm.errors import CvlnmError
from cvlnm.evaluation.caption_files import read_passes, read_references
from cvlnm.evaluation.word_lists import read_rows
from cvlnm.files import limits
from cvlnm.files.text import read_json, read_lines
from cvlnm.language.conceptnet_sources import english_edges
from cvlnm.language.conllu import conllu_tags
from cvlnm.settings.data import ColumnSettings
from cvlnm.settings.layers import read_yaml
from tests.helpers.caption_files import read_photos

captions = partial(read_entries, columns=ColumnSettings())
boxes = partial(read_coco_boxes, aliases={})


def streamed(path):
    return list(stream_records(path, lambda record: record))


def tags(path):
    return list(conllu_tags([], path))


def split_list(path):
    (table := path.with_name("captions.csv")).write_text("a.jpg,x\n")
    return read_photos(table, lists={"val": path})


def nested(depth):
    return "[" * depth + "]" * depth


@pytest.mark.parametrize(
    ("read", "name", "megabytes"),
    [
        *((captions, name, 800) for name in ("a.csv", "a.json", "a.jsonl")),
        *((read, "a.txt", 800) for read in (split_list, read_rows, read_passes, read_references)),
        *((read, "a.json", 2000) for read in (read_json, boxes, streamed, tags)),
        (read_yaml, "a.yaml", 1),
    ],
)
def test_a_file_past_its_size_is_refused_unread(tmp_path, read, name, megabytes):
    (path := tmp_path / name).touch()
    os.truncate(path, megabytes * 10**6 + 1)
    with pytest.raises(CvlnmError, match=f"{name} has .* limit .* {megabytes:,} MB"):
        read(path)


def test_a_file_at_its_limits_is_read_and_one_more_line_is_not(tmp_path, monkeypatch):
    (path := tmp_path / "a.txt").write_text("abc\ndef\n")
    for name, value in {"TEXT_BYTES": 8, "LINES": 2, "LINE_LENGTH": 3}.items():
        monkeypatch.setattr(limits, name, value)
    assert read_lines(path) == ["abc", "def", ""]
    path.write_text("a\nb\nc\n")
    with pytest.raises(CvlnmError, match="limit of 2 lines"):
        read_lines(path)


def test_the_stored_photos_have_no_limit_of_size(tmp_path, monkeypatch):
    save_photos(tmp_path / "a.json", photos := [Photo(1, "a.jpg", "val", ["x"], [["x"]])])
    monkeypatch.setattr(limits, "check_size", lambda *_: pytest.fail("It was measured."))
    assert load_photos(tmp_path / "a.json") == photos


@pytest.mark.parametrize("depth", [101, 100_000])
@pytest.mark.parametrize(
    ("read", "name"),
    [
        *((read, "a.json") for read in (read_json, captions, read_passes, boxes, streamed)),
        (captions, "a.jsonl"),
        (read_yaml, "a.yaml"),
    ],
)
def test_deep_nesting_is_refused(tmp_path, read, name, depth):
    (tmp_path / name).write_text(nested(depth))
    with pytest.raises(CvlnmError, match=f"(?s){name}.*more than 100 levels"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("read", "text"),
    [(read_json, nested(100)), (streamed, nested(100)), (read_yaml, f'{{"a": {nested(99)}}}')],
    ids=["json", "streamed", "yaml"],
)
def test_nesting_at_the_limit_is_read(tmp_path, read, text):
    (tmp_path / "a").write_text(text)
    assert read(tmp_path / "a") == json.loads(text)


@pytest.mark.parametrize("form", ["[{0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}]}}"])
def test_aliases_count_as_often_as_they_are_used(tmp_path, form):
    lines = ["a0: &a0 {x: 1}", *(f"a{n + 1}: &a{n + 1} {form.format(f'*a{n}')}" for n in range(30))]
    (path := tmp_path / "a.yaml").write_text("\n".join(lines[:3]))
    assert list(read_yaml(path)) == ["a0", "a1", "a2"]
    path.write_text("\n".join(lines))
    with pytest.raises(CvlnmError, match="limit of 100,000 values"):
        read_yaml(path)


def test_an_alias_may_not_hold_itself(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {b: *a}")
    with pytest.raises(CvlnmError, match="more than 100 levels"):
        read_yaml(tmp_path / "a.yaml")


@pytest.mark.parametrize("read", [captions, split_list, read_rows, tags, english_edges])
def test_a_long_line_is_named(tmp_path, monkeypatch, read):
    monkeypatch.setattr(limits, "LINE_LENGTH", 50)
    text, packed = b"\n" + b"x" * 51, read is english_edges
    (path := tmp_path / ("a.gz" if packed else "a")).write_bytes(
        gzip.compress(text) if packed else text
    )
    with pytest.raises(CvlnmError, match="line 2 is longer than the limit of 50"):
        list(read(path))


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (captions, "image,caption\n%s,a dog"),
        (split_list, "%s"),
        (read_passes, '[{"image_id": 1, "caption": "%s"}]'),
        (read_references, '{"annotations": [{"image_id": 1, "caption": "%s"}]}'),
        (read_references, '{"images": [{"filename": "a", "sentences": [{"raw": "%s"}]}]}'),
    ],
)
def test_a_long_name_or_caption_is_refused(tmp_path, read, text):
    (tmp_path / "a").write_text(text % f"1{' ' * 200_000}1")
    with pytest.raises(CvlnmError, match="200,002 characters, and the limit is 10,000"):
        read(tmp_path / "a")


def test_another_column_may_be_long(tmp_path):
    article = "Some words, and more.\n" * 7000
    (tmp_path / "a.csv").write_text(f'image,caption,article\na.jpg,a dog,"{article}"\n')
    assert [entry.references for entry in captions(tmp_path / "a.csv")] == [["a dog"]]
