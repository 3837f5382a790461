import json
import re
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from cvlnm.cli import app
from cvlnm.files.text import read_json, write_json
from cvlnm.reporting.study_page import read_key
from tests.helpers.published import cvlnm, publish, refusal

BOTH = ["baseline", "proposal"]
PAGE = ["study", "page", "--images", "photos", "--out", "study.html"]
TALLY = ["study", "tally", "study.key.json"]


def make(*arguments):
    cvlnm(*PAGE, *arguments)
    return read_key(Path("study.key.json"))


def answer(study, rater, favourite):
    """`favourite` gives the first word of the better caption, for a criterion and an image."""
    answers = []
    for pair in study.shown:
        words = [caption.split()[0] for caption in pair.captions]
        sides = dict(zip(words, "AB", strict=True))
        answers.append(
            {
                criterion: sides.get(favourite(criterion, int(pair.image[0])), "tie")
                for criterion in study.protocol.criteria
            }
        )
    content = {"format": 1, "study": study.id, "rater": rater, "answers": answers}
    write_json(Path(f"{rater}.json"), content)
    return f"{rater}.json"


def shares(*files):
    results = json.loads(cvlnm(*TALLY, *files, "--json"))["results"]
    return [tuple(result.values()) for result in results]


def test_the_page_is_blind_balanced_and_shuffled():
    study = make(*BOTH)
    page = Path("study.html").read_text()
    assert not re.search("baseline|proposal|https?:", page)
    assert re.findall("<dd[^>]*>(.*?)</dd>", page) == [c for p in study.shown for c in p.captions]
    assert Counter(pair.systems[0] for pair in study.shown) == {"baseline": 4, "proposal": 4}
    images = [pair.image for pair in study.shown]
    assert images != sorted(images) == [f"{n}.jpg" for n in range(8)]


def test_no_systems_capitals_or_full_stops_give_it_away():
    publish("cased", {f"{n}.jpg": f"Fancy {n}{'.。'[n % 2]}" for n in range(10)})
    captions = {caption for pair in make("baseline", "cased").shown for caption in pair.captions}
    assert captions == {f"{word} {n}" for word in ("plain", "fancy") for n in range(10)}


def test_the_seed_alone_decides_the_study():
    first = make(*BOTH, "--count", "5")
    assert len(first.pairs) == 5
    assert make(*BOTH, "--count", "5") == first
    assert "study.key.json exists" in refusal(*PAGE, *BOTH, "--count", "5", "--seed", "1")
    assert read_key(Path("study.key.json")) == first


def test_cvlnm_counts_every_vote():
    study = make(*BOTH)
    files = [
        answer(study, "one", lambda criterion, _: "fancy" if criterion == "language" else None),
        answer(study, "two", lambda _, image: "plain" if image < 2 else "fancy"),
    ]
    assert shares(*files) == [
        (*BOTH, "relevance", 2 / 20, 6 / 20, 12 / 20, 2 / 10),
        (*BOTH, "language", 2 / 20, 14 / 20, 4 / 20, 2 / 10),
    ]


def test_cma_dm_counts_a_win_at_three_of_five():
    study = make("proposal", "--paper", "cma-dm")
    # Each image's five votes. Two votes against one are no win.
    votes = ["fffpp", "fffff", "fff--", "ppp-f", "ffp--", "ffpp-", "-----", "pp---"]
    words = {"f": "fancy", "p": "plain", "-": None}
    files = [answer(study, f"r{n}", lambda _, i, n=n: words[votes[i][n]]) for n in range(5)]
    assert shares(*files) == [
        ("proposal (drafts)", "proposal", criterion, 1 / 10, 3 / 10, 6 / 10, 2 / 10)
        for criterion in ("relevance", "coherence")
    ]
    lines = cvlnm(*TALLY, *files).splitlines()
    assert "wins with 3 of 5 votes" in lines[0]
    assert lines[-1].split()[-5:] == ["coherence", "10.0%", "30.0%", "60.0%", "20.0%"]


def test_three_experiments_meet_in_pairs():
    publish("third", {f"{n}.jpg": f"odd {n}" for n in range(10)})
    file = answer(make(*BOTH, "third"), "one", lambda *_: "odd")
    assert [row[:2] + row[3:6] for row in shares(file)[::2]] == [
        ("baseline", "proposal", 0, 0, 1),
        ("baseline", "third", 0, 1, 0),
        ("proposal", "third", 0, 1, 0),
    ]


def test_cocos_photos_are_found_by_their_ids():
    Path("photos/val2014").mkdir()
    Image.new("RGB", (9, 9)).save("photos/val2014/COCO_val2014_000000002014.jpg")
    publish("coco", {2014: "a dog"}, drafts={2014: "a cat"})
    assert [pair.image for pair in make("coco").shown] == ["2014"]
    Image.new("RGB", (9, 9)).save("photos/000000002014.jpg")
    assert "could be image 2014" in refusal(*PAGE, "coco")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["baseline"], "baseline has no drafts"),
        (["baseline", "./baseline/"], "baseline is given twice"),
        (["baseline", "copy"], "the same captions for all 10 images"),
        (["baseline", "few"], "only baseline has 9 of its 10"),
        (["baseline", "val"], "baseline is on the split 'test', and val on 'val'"),
        ([*BOTH, "--count", "11"], "only 10 images"),
        ([*BOTH, "--images", "absent"], "absent is not a folder"),
        ([*BOTH, "--images", "few"], "few has no photo for image '0.jpg'"),
        ([*BOTH, "--out", "photos"], "a name ending in .html"),
        ([*BOTH, "--out", "photos/0.jpg/page.html"], "cannot be written"),
    ],
)
def test_a_page_that_cannot_be_made(arguments, message):
    publish("copy", {f"{n}.jpg": f"plain {n}" for n in range(10)})
    publish("few", {"0.jpg": "a dog"})
    publish("val", {"0.jpg": "a dog"}, split="val")
    assert message in refusal(*PAGE, *arguments)
    assert not list(Path().glob("study*"))


def test_a_damaged_photo_is_named():
    Path("photos/3.jpg").write_text("cut")
    assert "photos/3.jpg is damaged" in refusal(*PAGE, *BOTH)


def test_another_page_is_never_overwritten():
    Path("study.html").write_text("mine")
    assert "study.html exists" in refusal(*PAGE, *BOTH)
    assert Path("study.html").read_text() == "mine"


def test_answers_saved_again_by_an_editor_count_the_same():
    file = Path(answer(make(*BOTH), "one", lambda *_: "fancy"))
    expected = shares(file)
    file.write_text("\ufeff" + file.read_text().lower(), encoding="utf-8")
    assert shares(file, "study.key.json") == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rater": " ONE"}, "one.json and two.json are both by"),
        ({"rater": "\uff4fne"}, "one.json and two.json are both by"),
        ({"study": "other"}, "two.json answers the study other"),
        ({"format": 2}, "two.json has format 2"),
        ({"answers": []}, "two.json lists 0 pairs, and the page has 8"),
        ({"answers": [{"relevance": "A"}] * 8}, "no answer on language for pair 1"),
        ({"answers": [{"relevance": "C"}] * 8}, "two.json, answers.0.relevance"),
    ],
)
def test_answers_that_cannot_be_counted(changes, message):
    study = make(*BOTH)
    one, two = (answer(study, rater, lambda *_: None) for rater in ("one", "two"))
    write_json(Path(two), read_json(Path(two)) | changes)
    assert message in refusal(*TALLY, one, two)


def test_the_key_comes_first_and_needs_answers():
    file = answer(make(*BOTH), "one", lambda *_: None)
    assert "The key is the .key.json" in refusal("study", "tally", file, "study.key.json")
    assert "no answers to count" in refusal(*TALLY, "study.key.json")


def test_the_plot_shows_each_side_by_its_wins():
    def blue_and_orange(winner):
        cvlnm(*TALLY, answer(study, "one", lambda *_: winner), "--plot", "pies.png")
        colours = {
            rgb: count for count, rgb in Image.open("pies.png").convert("RGB").getcolors(2**24)
        }
        return colours[31, 119, 180], colours[255, 127, 14]

    study = make(*BOTH)
    (blue, little_orange), (little_blue, orange) = map(blue_and_orange, ("plain", "fancy"))
    assert blue > 10 * little_orange
    assert orange > 10 * little_blue


def test_a_photo_is_found_by_its_file_where_its_id_names_another():
    publish("numbered", {7: "a dog"}, drafts={7: "a cat"})
    (entry,) = read_json(captions := Path("numbered/captions.json"))
    write_json(captions, [entry | {"file_name": "3.jpg"}])
    assert [pair.image for pair in make("numbered").shown] == ["3.jpg"]


def test_a_plot_that_cannot_be_written_is_named_after_the_tally():
    answers = answer(make(*BOTH), "one", lambda *_: "fancy")
    result = CliRunner().invoke(app, [*TALLY, answers, "--plot", "study.html/pies.png"])
    assert (result.exit_code, result.stdout) == (1, cvlnm(*TALLY, answers))
    assert re.search(r"pies\.png cannot be written.*Change --plot", result.stderr)
