import json

import pytest

from cvlnm.data.corpus import target_rows
from cvlnm.data.photos import load_photos, save_photos
from cvlnm.data.vocabulary import END, PAD, UNK, Vocabulary
from cvlnm.errors import CvlnmError
from tests.helpers.caption_files import read_photos


def records():
    return [
        {"filename": f"{split}.jpg", "split": split, "sentences": [{"raw": "A café's dog."}]}
        for split in ("train", "restval", "val", "test")
    ]


def read(tmp_path, images, encoding="utf-8"):
    path = tmp_path / "captions.json"
    path.write_text(json.dumps({"images": images}, ensure_ascii=False), encoding)
    return read_photos(path)


def test_restval_is_training_and_missing_tokens_come_from_the_text(tmp_path):
    photos = read(tmp_path, records())
    assert [photo.split for photo in photos] == ["train", "train", "val", "test"]
    assert photos[0].tokens == [["a", "café", "s", "dog"]]
    assert photos[0].id == "train.jpg"
    save_photos(tmp_path / "photos.json", photos)
    assert load_photos(tmp_path / "photos.json") == photos


def test_the_id_of_a_coco_photo_is_its_cocoid(tmp_path, shared_data):
    (record,) = json.loads((shared_data / "coco/karpathy_first_record.json").read_text())["images"]
    photo = read(tmp_path, [record, *records()])[0]
    assert (photo.id, photo.file) == (391895, "val2014/COCO_val2014_000000391895.jpg")
    assert (photo.split, len(photo.tokens), len(photo.references)) == ("test", 5, 5)
    assert photo.references[2].startswith("A man riding on the back")
    assert " ".join(photo.tokens[2]) == "a man riding on the back of a motorcycle"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_letter_case_and_encoding_do_not_matter(tmp_path, encoding):
    tokens = [{"raw": "A café's dog.", "tokens": ["A", "Café", "s", "dog "]}]
    untidy = [r | {"split": f" {r['split'].upper()}", "sentences": tokens} for r in records()]
    assert read(tmp_path, untidy, encoding) == read(tmp_path, records())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"split": "spare"}, "'spare' is none of"),
        ({"sentences": []}, "empty"),
        ({"sentences": [{"raw": " . "}]}, "empty"),
        ({"sentences": [{"tokens": "a dog"}]}, "list of words"),
        ({"sentences": [{}]}, "lacks 'raw'"),
        ({"filename": "train.jpg"}, r"repeats train.jpg of images\[0\]"),
    ],
)
def test_a_bad_record_is_named(tmp_path, change, message):
    images = records()
    images[1] |= change
    with pytest.raises(CvlnmError, match=rf"captions.json: images\[1\].*{message}"):
        read(tmp_path, images)


def test_every_split_needs_a_photo(tmp_path):
    with pytest.raises(CvlnmError, match="no photo in the split test"):
        read(tmp_path, records()[:3])


def test_rare_words_are_unknown():
    vocabulary = Vocabulary.count([["b", "a", "c"], ["a", "b", "a"]], min_count=2)
    assert vocabulary.words == ["a", "b"]
    assert vocabulary.encode(["b", "c"]) == [END + 2, UNK]
    assert vocabulary.decode([END + 2, END + 1, END, END + 1]) == "b a"


def test_a_word_that_looks_like_a_special_token_is_a_word():
    vocabulary = Vocabulary(["<end>"])
    assert vocabulary.decode(vocabulary.encode(["<end>", "<end>"])) == "<end> <end>"


def test_a_cut_caption_has_no_end_token():
    rows = target_rows([[7], [7, 8], [7, 8, 9]], END, max_words=2)
    assert rows.tolist() == [[7, END, PAD], [7, 8, END], [7, 8, PAD]]
