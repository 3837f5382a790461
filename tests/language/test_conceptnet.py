import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from conceptnet_lite.db import db, load_dump_to_db

from cvlnm.errors import CvlnmError
from cvlnm.language.conceptnet import Triplet, mine_triplets
from cvlnm.settings.data import TripletSettings

WORDS = {"dog", "kite", "café"}


def row(relation, start, end, weight=1.0):
    edge = f"/a/[/r/{relation}/,{start}/,{end}/]"
    return "\t".join([edge, f"/r/{relation}", start, end, json.dumps({"weight": weight})]) + "\n"


ROWS = [
    row("IsA", "/c/en/dog/n", "/c/en/good_friend", 2.0),
    row("IsA", "/c/en/dog/n/wn/animal", "/c/en/good_friend/n", 6.0),
    row("IsA", "/c/en/dog", "/c/en/good_friend", 1.0),
    row("AtLocation", "/c/en/teapot", "/c/en/café", 4.0),
    row("dbpedia/knownFor", "/c/en/windy_hill", "/c/en/kite", 0.5),
    row("FormOf", "/c/en/kites", "/c/en/kite", 9.0),
    row("DerivedFrom", "/c/en/doggy", "/c/en/dog", 8.0),
    row("EtymologicallyRelatedTo", "/c/en/dog", "/c/en/dogged", 7.0),
    row("Synonym", "/c/en/dog/n", "/c/en/dog/v", 9.0),
    row("Synonym", "/c/en/dog", "/c/fr/chien", 9.0),
    row("Synonym", "/c/enm/dogge", "/c/en/dog", 9.0),
    row("ExternalURL", "/c/en/dog", "http://en/hound", 9.0),
    row("IsA", "/c/en/hot_dog", "/c/en/snack", 9.0),
]
DUMP = "".join(ROWS)
EXPECTED = [
    Triplet("dog", "is a", "good friend", 6.0),
    Triplet("teapot", "at location", "café", 4.0),
    Triplet("windy hill", "known for", "kite", 0.5),
]


def mine(source, words=WORDS, **settings):
    return mine_triplets(source, words, TripletSettings(**settings))


def database_of(dump, path):
    load_dump_to_db(dump, path, delete_dump=False)
    db.close()
    return path


@pytest.fixture
def save(tmp_path):
    def save(content, name="dump.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def test_keeps_the_heaviest_english_edges_of_the_vocabulary(save, caplog):
    assert mine(save(DUMP), count=3) == EXPECTED
    assert mine(save(DUMP), count=2) == EXPECTED[:2]
    assert not caplog.records


def test_lexical_relations_can_stay(save):
    predicates = [triplet.predicate for triplet in mine(save(DUMP), count=3, drop_lexical=False)]
    assert predicates == ["form of", "derived from", "etymologically related to"]


def test_both_ends_can_be_asked_for(save):
    dump = save(DUMP + row("Desires", "/c/en/dog", "/c/en/kite", 0.1))
    assert mine(dump, both_ends=True) == [Triplet("dog", "desires", "kite", 0.1)]


def test_too_few_matches_are_kept_with_a_warning(save, caplog):
    assert mine(save(DUMP), count=50) == EXPECTED
    assert "only 3 triplets" in caplog.text


def test_ties_follow_neither_row_order_nor_the_alphabet(save):
    rows = [row("RelatedTo", f"/c/en/w{number:03}", "/c/en/dog") for number in range(400)]
    kept = mine(save("".join(rows)), count=100)
    assert kept == mine(save("".join(reversed(rows))), count=100)
    assert 35 < sum(triplet.subject < "w200" for triplet in kept) < 65


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("dump.csv.gz", gzip.compress(DUMP.encode(), mtime=0)),
        ("bom.csv", "\ufeff" + DUMP),
        ("crlf.csv", DUMP.replace("\n", "\r\n")),
        ("gaps.csv", "\n\t\t\t\t\n".join(ROWS)),
        ("unended.csv", DUMP.rstrip()),
        ("quoted.csv", DUMP.replace('{"weight"', '"{""weight""').replace("}", '}"')),
    ],
    ids=["gzip", "bom", "crlf", "empty rows", "no last newline", "quoted JSON"],
)
def test_a_resaved_dump_gives_the_same_triplets(save, name, content):
    assert mine(save(content, name)) == EXPECTED


def test_a_database_gives_the_same_triplets_and_is_left_alone(save, tmp_path):
    dump = save(DUMP)
    database = database_of(dump, tmp_path / "which? 100%.db")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert mine(database) == EXPECTED
    assert mine(database, drop_lexical=False) == mine(dump, drop_lexical=False)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_official_rows_give_the_same_triplets_from_both_sources(shared_data, tmp_path):
    dump = shutil.copy(shared_data / "conceptnet" / "official_sample.csv", tmp_path / "dump.csv")
    triplets = mine(dump, {"test"})
    assert ("hard questions", "at location", "test", 1.0) in triplets
    assert mine(database_of(dump, tmp_path / "official.db"), {"test"}) == triplets


BAD_FILES = {
    "header.csv": ("edge\trelation\tstart\tend\tjson\n" + DUMP, "line 1: .*header"),
    "title.csv": ("ConceptNet\n" + DUMP, "line 1: .*title"),
    "short.csv": (ROWS[0] + "/a/x\t/r/IsA\t/c/fr/chat\n", "line 2: .*five"),
    "cut.csv": (DUMP[:-5], f"line {len(ROWS)}: "),
    "all-quoted.csv": ('"' + ROWS[0].replace("\t", '"\t"'), "line 1: .*unquoted"),
    "utf16.csv": (DUMP.encode("utf-16"), "line 1: .*UTF-8"),
    "latin1.csv": (DUMP.encode("latin-1"), "line 4: .*UTF-8"),
    "weightless.csv": (DUMP.replace("weight", "mass"), "line 1: .*weight"),
    "nan.csv": (DUMP.replace("6.0", "NaN"), "line 2: .*weight"),
    "empty.csv": ("", "no usable English edge"),
    "unrelated.csv": (ROWS[-1], "no usable English edge"),
    "cut.csv.gz": (gzip.compress(DUMP.encode())[:-20], "cut short.*Download"),
    "plain.csv.gz": (DUMP, "not sound gzip"),
    "text.db": (DUMP, "conceptnet-lite database"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(save, name):
    content, fault = BAD_FILES[name]
    with pytest.raises(CvlnmError, match=f"{name}.*{fault}"):
        mine(save(content, name))


def test_a_database_of_something_else_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.sqlite")) as other:
        other.execute("CREATE TABLE photos (name)")
    with pytest.raises(CvlnmError, match="no such table"):
        mine(tmp_path / "other.sqlite")


def test_a_missing_database_is_not_created(tmp_path):
    with pytest.raises(CvlnmError, match="no such file"):
        mine(tmp_path / "absent.db")
    assert not list(tmp_path.iterdir())
