import csv
import io
import json
import random
from itertools import permutations

import pytest

from cvlnm.data.captions import read_entries
from cvlnm.data.captions.entries import MAX_CHARACTERS
from cvlnm.data.photos import Photo
from cvlnm.data.text import tokenize
from cvlnm.errors import CvlnmError
from cvlnm.settings.data import ColumnSettings
from tests.helpers.caption_files import read_photos

CAPTIONS = {
    "a dog.jpg": ("train", ['"Stop", says a dog; loudly.', "A café's <b>dog</b>"]),
    "cats/7.png": ("train", ["=1+1 cats | NA"]),
    "bird.jpg": ("val", ["NA", "null", 'A 5" bird']),
    "犬.jpg": ("test", ["一只狗"]),
}
CLEAN = [
    Photo(file, file, split, texts, list(map(tokenize, texts)))
    for file, (split, texts) in CAPTIONS.items()
]
ROWS = [(photo.file, text, photo.split) for photo in CLEAN for text in photo.references]


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding, newline="")
        return tmp_path / name

    return save


@pytest.fixture
def lists(saved):
    names = {"val": "bird.jpg\n", "test": "犬.jpg\n"}
    return {split: saved(f"{split}.txt", text) for split, text in names.items()}


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def karpathy():
    images = [
        {"filename": p.file, "split": p.split, "sentences": [{"raw": t} for t in p.references]}
        for p in CLEAN
    ]
    return json.dumps({"images": images}, indent=1)


def coco():
    images = [{"id": photo.file, "file_name": photo.file} for photo in CLEAN]
    annotations = [{"image_id": file, "caption": text} for file, text, _ in ROWS]
    return json.dumps({"images": images, "annotations": annotations}, indent=1)


FORMATS = {
    "karpathy.json": karpathy(),
    "coco.json": coco(),
    "records.json": json.dumps([{"image": f, "caption": t} for f, t, _ in ROWS], indent=1),
    "lines.json": "".join(json.dumps({"image": f, "caption": t}) + "\n" for f, t, _ in ROWS),
    "lines.jsonl": "".join(json.dumps({"file_name": f, "text": t}) + "\n" for f, t, _ in ROWS),
    "grouped.JSONL": "".join(
        json.dumps({"Image": p.file, "Captions": p.references}) + "\n" for p in CLEAN
    ),
    "flickr.token.txt": "".join(f"{f}#{n}\t{t}\n" for n, (f, t, _) in enumerate(ROWS)),
    "kaggle.txt": table([("image", "caption"), *(row[:2] for row in ROWS)]),
    "bare.csv": table(row[:2] for row in ROWS),
    "typed.tsv": "image\tcaption\n" + "".join(f"{f}\t{t}\n" for f, t, _ in ROWS),
    "wide.csv": table(
        [
            ("Photo", "Caption 1", "Caption 2", "Caption 3"),
            *((p.file, *p.references) for p in CLEAN),
        ]
    ),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\n\n", " \n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_every_format_gives_the_same_corpus(saved, lists, name, line_end, encoding):
    path = saved(name, FORMATS[name].replace("\n", line_end), encoding)
    assert read_photos(path, lists=lists) == CLEAN


@pytest.mark.parametrize("seed", range(60))
def test_a_table_as_a_spreadsheet_saves_it(saved, seed):
    chance = random.Random(seed)
    case = chance.choice([str.lower, str.upper, str.title])
    header = chance.choice(
        [("image", "caption", "split"), (" file name", "description ", "subset")]
    )
    rows = [list(map(case, header))]
    for file, text, split in ROWS:
        broken = text.replace(" ", chance.choice([" ", "\n", "\r\n", "  "]))
        rows += [[file, broken, case(split)], *[["", "", ""], []] * chance.randint(0, 1)]
    order, left, right = chance.sample(range(3), 3), chance.randint(0, 1), chance.randint(0, 2)
    rows = [[""] * left + [row[at] for at in order] + [""] * right if row else [] for row in rows]
    title = chance.choice([[], [["sep=;"]], [["Photos, 2026; captions", "", ""], []]])
    text = table(
        title + rows,
        delimiter=chance.choice(",;\t|"),
        lineterminator="\r\n",
        quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    )
    assert read_photos(saved("sheet.csv", text, chance.choice(["utf-8", "utf-8-sig"]))) == CLEAN


@pytest.mark.parametrize("name", ["flickr.token.txt", "bare.csv", "typed.tsv"])
def test_a_title_may_stand_above_any_table(saved, lists, name):
    assert read_photos(saved(name, f"My photos\n\n{FORMATS[name]}"), lists=lists) == CLEAN


@pytest.mark.parametrize("name", [name for name in FORMATS if not name.endswith(".json")])
def test_utf_16_is_refused_with_the_cause(saved, name):
    with pytest.raises(CvlnmError, match=f"{name}: line 1 is not UTF-8.*Save"):
        read_photos(saved(name, FORMATS[name], "utf-16"))


def test_the_line_of_a_legacy_encoding_is_named(saved):
    with pytest.raises(CvlnmError, match="line 3 is not UTF-8"):
        read_photos(saved("a.csv", "image,caption\na.jpg,a dog\nb.jpg,a café\n", "cp1252"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "image,caption\na.jpg,?\nb.jpg,dog\nc.jpg, .", r"(?s)row 2.*empty.*row 4.*empty"),
        ("a.csv", 'image,caption\na.jpg,"a\ndog"\nb.jpg,.', r"row 3 \(line 4\).*b.jpg is empty"),
        ("a.csv", "image,caption\n,a dog", "row 2: it names no photo"),
        ("a.csv", "image,caption\na.jpg,a dog, running", "row 2: it has 3 cells.*double quotes"),
        ("a.csv", "a.jpg,a dog,train", "row 1: it has 3 cells.*name the columns"),
        (
            "a.csv",
            "image,caption,split\na.jpg,x,test\na.jpg,y,val",
            "row 3.*val, but test in row 2",
        ),
        ("a.csv", "image,caption,split\na.jpg,x,test\nb.jpg,y,", "row 3: b.jpg has no split"),
        ("a.csv", "image,caption,split\na.jpg,x,spare", "row 2: the split 'spare' is none of"),
        ("a.csv", "image,caption,image_id\na.jpg,x,1\nb.jpg,y,1", "row 3.*the id 1 of row 2"),
        ("a.csv", "image,caption,image_id\na.jpg,x,1\na.jpg,y,2", "row 3.*id 2, but 1 in row 2"),
        ("a.csv", "file,path,caption\na.jpg,b,x", "row 1: 'file' and 'path'.*columns.image"),
        ("a.csv", "image,text,description\na.jpg,b,x", "row 1: 'text' and.*columns.caption"),
        ("a.csv", "what,which\n1,a dog", "no row that names.*columns.image"),
        ("a.csv", "image,caption\n\n", "holds no captions"),
        ("a.csv", "image,caption\na.jpg,x\nb.jpg,y", "no photo in the split train"),
        ("a.csv", f"a.jpg,{'x' * (MAX_CHARACTERS + 1)}", "row 1.*the limit is 10,000"),
        ("a.csv", f'a.jpg,"{"x " * 500_000}"', "row 1.*the limit is 10,000"),
        ("a.csv", "image,caption\n" + ",a dog\n" * 25, "has 15 more"),
        ("a.jsonl", 'My photos\n{"image": "a.jpg", "text": "x"}', "line 1: it is not JSON"),
        ("a.jsonl", '\n{"image": "a.jpg", "text": 7}', "line 2: a caption must be text"),
        ("a.jsonl", '{"a": "a.jpg", "b": "x"}', "line 1: it has no keys.*columns.image"),
        ("a.json", "My photos\n[]", "not valid JSON"),
        ("a.json", FORMATS["lines.jsonl"] + "{", "line \\d+: it is not JSON"),
        ("a.json", '{"images": [{"filename": "a", "sentences": ["x"]}]}', "must be like"),
        ("a.json", r'[{"image": "a.jpg", "text": "x \ud83d"}]', "record 1.*half a character"),
        ("a.csv", 'a.jpg,"one\nb.jpg,two\nc.jpg,three 5"', "row 1: a quote.*line 2"),
        ("a.tsv", 'id\tfile\ttext\n1\ta.jpg\t"Stop\n2\tb.jpg\t50"', "row 2: a quote.*line 3"),
        ("a.csv", 'id,text\n1,"Stop\n2,50"', "row 2: a quote.*line 3"),
        ("a.csv", "IMG_1,a tower\nb.jpg,x", "row 1 has several cells"),
        ("a.csv", "filename,photographer\nb.jpg,Jo", "row 1 has several cells"),
        ("a.csv", "a.jpg,#NAME?", "row 1: #NAME. is a spreadsheet's error"),
        ("a.csv", """a.jpg,"['A dog.', 'A cat.']\"""", "row 1.*a list saved as text"),
        ("a.csv", "file,text,a,b\nx,x,val,test\ny,y,test,val", "'a' and 'b'.*columns.split"),
        ("a.json", '{"Images": []}', "no list `images`"),
        ("a.json", '["a.jpg"]', "record 1: it is no record"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_is_named_with_its_place(saved, name, text, message):
    with pytest.raises(CvlnmError, match=message) as refusal:
        read_photos(saved(name, text))
    assert name in str(refusal.value)


def test_an_open_quote_swallows_no_row(saved):
    for text in (
        'a.jpg,"one\nb.jpg,two\nc.jpg,three 5\n',
        'a.jpg#0\t"one\nb.jpg#0\ttwo\nc.jpg#0\tthree 5"\n',
    ):
        photos = read_photos(saved("a.csv", text))
        assert [photo.tokens for photo in photos] == [[["one"]], [["two"]], [["three", "5"]]]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "text",
    [
        'image,caption\ncard_3x,"one\ncard_4x,two\ncard_5x,of 12"',
        'image,caption\ncard_3x,"one\ncard_4x, two"',
        'image,caption\nred card,"one\nblue card,two"',
        'image, caption\ndog, "one\ncat, two"',
        'image,caption\ndog,"one\ndog, two"',
        'image,caption\na.jpg,"one\nIMG_2,two"',
        'image,caption,split\ndog,"one,val\ncat,two",test',
        'caption,image\n"one,dog\ntwo",cat',
    ],
)
def test_rows_between_stray_quotes_are_refused_whatever_the_photos_names(saved, text, separator):
    with pytest.raises(CvlnmError, match=r"a\.csv: row 2: a quote.*line 3.*Remove the quote"):
        read_photos(saved("a.csv", text.replace(",", separator)))


@pytest.mark.parametrize("name", ["a.jpg", "card_3x", "red card", "12"])
@pytest.mark.parametrize(
    "caption", ["A dog\nruns", "A dog, wet,\nrunning, fast\nhome", 'A sign:\n\n"Stop", it says']
)
def test_a_caption_with_line_breaks_is_read_in_any_column(saved, name, caption):
    values = {"image": name, "caption": caption, "split": "val", "note": "x"}
    for header in permutations(values):
        path = saved("a.csv", table([header, [values[key] for key in header]]))
        (entry,) = read_entries(path, ColumnSettings())
        assert (entry.file, entry.references) == (name, [" ".join(caption.split())])


def test_quoted_cells_stay_whole_without_a_header(saved):
    rows = [("Paris, 2019.jpg", "A runner\nwith bib #12, smiling"), ("b.jpg", "x"), ("c.jpg", "x")]
    first, *_ = read_photos(saved("a.csv", "Photo batch #3,\n" + table(rows)))
    assert (first.file, *first.references) == ("Paris, 2019.jpg", "A runner with bib #12, smiling")


def test_joined_files_may_each_have_a_bom(saved):
    parts = (table([("image", "caption", "split"), *rows]) for rows in (ROWS[:3], ROWS[3:]))
    assert read_photos(saved("a.csv", "".join(f"\ufeff{part}" for part in parts))) == CLEAN


def test_splits_are_known_by_their_values(saved):
    rows = [("image", "alt", "fold", "set", "comments"), *((*row, "train", "x") for row in ROWS)]
    assert read_photos(saved("a.csv", table(rows))) == CLEAN
    content = json.loads(coco())
    content["images"] = [x | {"split": CAPTIONS[x["id"]][0]} for x in content["images"]]
    assert read_photos(saved("a.json", json.dumps(content))) == CLEAN


def test_columns_can_be_named(saved):
    text = table(
        [("Nr", "Bild", "Text (de)", "Text", "Teil"), *((f, f, t, "x", s) for f, t, s in ROWS)]
    )
    columns = {"image": "bild", "caption": "Text (de)", "split": "Teil", "id": "Nr"}
    assert read_photos(saved("a.csv", text), columns) == CLEAN
    with pytest.raises(CvlnmError, match=r"no column 'Part' for columns\.split"):
        read_photos(saved("a.csv", text), columns | {"split": "Part"})


def test_ids_keep_their_spelling_and_row_numbers_are_no_ids(saved):
    text = "id,image_id,file,caption\n1,42,a.jpg,x\n2,42,a.jpg,y\n3,007,b.jpg,x\n4,x-1,c.jpg,x"
    photos = read_photos(saved("a.csv", text))
    assert [(photo.id, len(photo.tokens)) for photo in photos] == [(42, 2), ("007", 1), ("x-1", 1)]


def test_names_are_matched_to_the_files(saved, tmp_path):
    files = ["IMG_1.JPG", "sub/b.png", "c.jpeg", "COCO_val2014_000000000042.jpg", "d.jpg", "d.png"]
    (tmp_path / "sub").mkdir()
    for file in files:
        saved(file, "")
    rows = "image,caption\nimg_1.jpg,x\nIMG_1.JPG,y\n.\\sub\\b.png,x\nc,x\n42,x\n"
    photos = read_photos(saved("a.csv", rows), folder=tmp_path)
    assert {photo.file: len(photo.tokens) for photo in photos} == dict(
        zip(files, [2, 1, 1, 1], strict=False)
    )
    with pytest.raises(CvlnmError, match=r"row 7: d could be d\.jpg or d\.png"):
        read_photos(saved("a.csv", rows + "d,x"), folder=tmp_path)


def test_lists_override_the_file_and_leave_other_photos_out(saved):
    lists = {
        "train": saved("train.csv", '\ufeffTraining photos;\r\nimage;\r\n"BIRD.JPG";\r\n;\r\n'),
        "val": saved("val.txt", "a dog\n"),
        "test": saved("test.txt", "7.png\n\n"),
    }
    photos = read_photos(saved("a.json", karpathy()), lists=lists)
    assert [photo.split for photo in photos] == ["val", "test", "train"]


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("犬.jpg\nbird.jpg", r"row 2: bird.jpg is in row 1 of .*val.txt"),
        ("x.jpg", "row 1.*no caption"),
        ("IMG2\n犬.jpg", "row 1.*no caption of IMG2"),
        ("犬.jpg,dog", "row 1.*no caption"),
    ],
)
def test_a_fault_of_a_list_is_named(saved, lists, listed, message):
    saved("test.txt", listed)
    with pytest.raises(CvlnmError, match=rf"test\.txt: {message}"):
        read_photos(saved("a.json", karpathy()), lists=lists)


def test_flickr8ks_own_files_give_its_karpathy_file(shared_data):
    folder = shared_data / "flickr8k"
    names = {"train": "train", "val": "dev", "test": "test"}
    lists = {split: folder / f"Flickr_8k.{name}Images.txt" for split, name in names.items()}
    own, expected = (
        {photo.file: (photo.split, photo.tokens) for photo in photos}
        for photos in (
            read_photos(folder / "Flickr8k.token.txt", lists=lists),
            read_photos(folder / "dataset_flickr8k.json"),
        )
    )
    assert len(own) == 8000
    assert own == expected


def test_another_programs_markers_are_no_words(saved):
    rows = [(file, f"startseq <start> {text} <end> endseq", split) for file, text, split in ROWS]
    assert read_photos(saved("a.csv", table([("image", "caption", "split"), *rows]))) == CLEAN
    with pytest.raises(CvlnmError, match=r"row 2: a caption of a\.jpg is empty"):
        read_photos(saved("a.csv", "image,caption\na.jpg,<start> <end>"))
