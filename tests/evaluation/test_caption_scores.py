"""`cvlnm score --per-caption`."""

import csv
from pathlib import Path

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider

from cvlnm.files.text import read_json

REFERENCES = {"=a.jpg": ["a dog runs home", "a dog"], "b.jpg": ["two cats sleep in the café"]}
CAPTIONS = {"=a.jpg": "a dog sits", "b.jpg": "two cats sleep in a café"}
RECORDS = [{"image": image, "caption": text} for image, text in CAPTIONS.items()]


def test_each_caption_gets_pycocoevalcaps_own_scores(run_score):
    records = [record | {"draft": "a dog"} for record in RECORDS]
    run_score(records, REFERENCES, "--per-caption=each.json", "--metric=distinct_1")
    rows = read_json(Path("each.json"))
    captions = {image: [text] for image, text in CAPTIONS.items()}
    _, bleus = Bleu().compute_score(REFERENCES, captions, verbose=0)
    _, ciders = Cider().compute_score(REFERENCES, captions)
    assert {row["image"]: row["caption"] for row in rows} == CAPTIONS
    assert [row["Bleu_2"] for row in rows] == pytest.approx(bleus[1])
    assert [row["CIDEr"] for row in rows] == pytest.approx(ciders)
    assert rows[0]["draft_ROUGE_L"] == 1 and "distinct_1" not in rows[0]


def test_text_stays_text_in_a_spreadsheet(run_score):
    run_score(
        [RECORDS[0] | {"caption": '=1+1, "a" dog'}, RECORDS[1]], REFERENCES, "--per-caption=e.csv"
    )
    with Path("e.csv").open(encoding="utf-8-sig", newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["image"], first["caption"]) == ("'=a.jpg", '\'=1+1, "a" dog')
    assert second["caption"] == CAPTIONS["b.jpg"]
    assert float(second["Bleu_1"]) == pytest.approx(5 / 6)


@pytest.mark.parametrize("name", ["each.csv", "each.json"])
def test_only_an_earlier_output_is_replaced(run_score, name):
    for records in (RECORDS, RECORDS[:1]):
        run_score(records, REFERENCES, f"--per-caption={name}")
    assert "b.jpg" not in Path(name).read_text()
    Path(name).write_text("my notes")
    for output, message in ((name, "exists"), ("refs.json", "is an input"), ("a.xlsx", ".csv")):
        assert message in run_score(RECORDS, REFERENCES, f"--per-caption={output}", fails=True)
    assert Path(name).read_text() == "my notes"
