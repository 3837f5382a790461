import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cvlnm.data.captions.entries import MAX_CHARACTERS
from cvlnm.data.photos import Photo
from cvlnm.decoding.explanation import Attention, Explanation
from cvlnm.files.text import read_json
from cvlnm.reporting.gallery import card, choose_photos
from cvlnm.reporting.report import OtherSystem, render_report
from tests.helpers.published import publish

MARKUP = "</li></script><script>document.title='x'</script><img src=x>&amp;{{1}}'\"犬"
BOXES = np.array([[0, 0, 100, 50], [100, 50, 200, 100]])
EPOCHS = [{"CIDEr": n / 10, "draft_CIDEr": n / 20, "draft_loss": 5 - n} for n in range(3)]
RECORD = {"best_epoch": 3, "validation": EPOCHS, "training": [{"draft": 4}] * 3}


def card_of(name, draft, final, score=0.5, group="sample", references=("A pet.",), picture=None):
    drafted = [Attention(word, [0.2, 0.8], "object", (word, "is a", "pet"), None) for word in draft]
    revised = [Attention(word, [0.9, 0.1], None, None, [0, 0.25, 0.75]) for word in final]
    photo = Photo(name, name, "test", references, [])
    picture = picture or Image.new("RGB", (200, 100))
    shown = card(photo, picture, BOXES, (0, 0), Explanation(drafted, revised), True)
    return shown | {"score": score, "group": group}


def report_of(cards, **labels):
    metrics = read_json(Path("proposal/metrics.json")) | {"experiment": "proposal"} | labels
    return render_report(metrics, {"XE": RECORD, "SCST": RECORD | {"best_epoch": 0}}, cards)


@pytest.fixture
def open_report(browser):
    """Checks at the end that the page had no error, and asked for nothing but itself."""
    faults, file = [], Path("report.html").absolute()
    with browser.new_context(offline=True) as context:

        def open_page(*cards, **labels):
            file.write_text(report_of(cards, **labels), encoding="utf-8")
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("console", lambda message: faults.append(message.text))
            page.on("request", lambda asked: asked.url == file.as_uri() or faults.append(asked.url))
            page.goto(file.as_uri())
            return page

        yield open_page
    assert faults == []


def test_the_gallery_is_searched_filtered_and_sorted(open_report):
    page = open_report(
        card_of("1", ["a", "dog"], ["a", "dog"], 0.5),
        card_of("2", ["a", "cat"], ["a", "cat"], 10.0, "best", ["A sleepy DOG."]),
        card_of("3", ["a", "cow"], ["a", "cow"], 2.0),
    )
    shown = page.locator("article:visible .id").all_inner_texts
    page.get_by_label("Sort").select_option(label="best first")
    assert shown() == ["2", "3", "1"]
    page.get_by_label("Sort").select_option(label="worst first")
    page.get_by_label("Search").fill("Dog")
    assert (shown(), page.get_by_role("status").inner_text()) == (["1", "2"], "2 of 3 photos")
    page.get_by_label("Search").fill("a cow")
    assert shown() == ["3"]
    page.get_by_label("Search").fill("")
    page.get_by_label("Show").select_option("best")
    assert shown() == ["2"]
    assert page.locator("#curves").evaluate("picture => picture.naturalWidth") > 0
    assert "XE epoch 3." in page.locator("#kept").inner_text()
    assert page.get_by_role("columnheader", name="Drafts").count() == 1


def test_a_word_shows_what_it_attended_to(open_report):
    page = open_report(card_of("1", ["a", "dog"], ["a", "red", "cat"]))

    def first_region():
        picture, box = (page.locator(x).first.bounding_box() for x in (".frame img", ".region"))
        pixels = box["x"] - picture["x"], box["y"] - picture["y"], box["width"], box["height"]
        return pytest.approx([each * 200 / picture["width"] for each in pixels], abs=0.1)

    assert page.locator("dd .removed").all_inner_texts() == ["dog"]
    assert page.locator("dd .added").all_inner_texts() == ["red", "cat"]
    page.locator(".draft .object").last.hover()
    assert first_region() == [100, 50, 100, 50]
    assert (
        page.locator(".attention").inner_text()
        == "Regions: 80% (solid), 20%\nModule: object\nTriplet: dog → is a → pet"
    )
    page.locator(".final .word").last.focus()
    assert first_region() == [0, 0, 100, 50]
    assert (
        page.locator(".attention").inner_text()
        == "Regions: 90% (solid), 10%\nDraft words: dog 75%, a 25%"
    )


@pytest.mark.parametrize("size", [(40, 40), (60, 20), (900, 300), (300, 900)])
def test_a_photo_of_any_size_fills_its_place_and_keeps_its_shape(open_report, size):
    page = open_report(card_of("1", ["a"], ["a"], picture=Image.new("RGB", size)))
    place, shown = (page.locator(x).first.bounding_box() for x in (".photo", ".frame img"))
    filled = max(shown[side] / place[side] for side in ("width", "height"))
    assert filled == pytest.approx(1, abs=0.02)
    assert shown["width"] / shown["height"] == pytest.approx(size[0] / size[1], rel=0.02)


def test_a_photo_that_is_named_by_its_whole_path_shows_no_folder():
    page = report_of([card_of("/home/Dr. Roe/secret/dog 1.jpg", ["a"], ["a"])])
    assert ('"id">./dog 1.jpg<' in page, "secret" in page) == (True, False)


def test_all_of_the_users_text_stays_text(open_report):
    word = "<script>alert('\"')</script>"
    page = open_report(card_of(MARKUP, [word], [word], references=[MARKUP]), dataset=MARKUP)
    page.locator(".draft .word").hover()
    assert page.locator(".id, .references li").all_inner_texts() == [MARKUP, MARKUP]
    assert page.locator("dd .word").all_inner_texts() == [word, word]
    assert word in page.locator(".attention").inner_text()
    assert page.title() == f"proposal on {MARKUP}"
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 2)


def test_the_sample_ignores_the_scores_and_the_extremes_join_it():
    scores = {str(number): number for number in range(5000)}
    chosen, turned = choose_photos(scores), choose_photos({k: -v for k, v in scores.items()})
    assert chosen.keys() == turned.keys()
    assert {int(k) for k, why in chosen.items() if why == "best"} == set(range(4990, 5000))
    assert {int(k) for k, why in chosen.items() if why == "worst"} == set(range(10))
    assert choose_photos({"a": 1.0}) == {"a": "sample"}


def test_the_largest_gallery_stays_under_20_mb():
    count = len(choose_photos({str(number): number for number in range(40_000)}))
    noise = np.random.default_rng(0).choice(np.uint8([0, 255]), (384, 384, 3))
    words, references = ["w" * 50] * 20, ["'" * MAX_CHARACTERS] * 50
    worst = card_of("x" * 999, words, words, references=references, picture=Image.fromarray(noise))
    page = report_of([worst] * count)
    assert len(page.encode()) < 20e6
    assert page.count("<article") >= 100
    assert not re.search(r"https?://", page)


def test_another_systems_caption_is_shown_where_ids_are_numbers():
    publish("ours", {1: "a dog", 2: "a cat"}, experiment="ours")
    publish("theirs", {1: "a hound", 2: "a cat"})
    other = OtherSystem.read("theirs", Path("theirs"), Path("ours"))
    metrics = read_json(Path("ours/metrics.json"))
    assert ">a hound</dd>" in render_report(metrics, {}, [card_of("1", ["a"], ["a"])], [other])


def test_a_training_that_kept_its_start_says_so():
    metrics = read_json(Path("proposal/metrics.json")) | {"experiment": "proposal"}
    page = render_report(metrics, {"XE": RECORD | {"best_epoch": 0}}, [])
    assert ("No epoch did better" in page, "The model is that of" in page) == (True, False)


def test_texts_that_a_metric_cut_are_counted():
    page = report_of([], truncated={"CIDEr": {"limit": 77, "captions": 3, "references": 0}})
    assert "CIDEr-D reads 77 tokens of a text, so it cut 3 of the final captions" in page


def test_a_gallery_without_any_photo_names_the_setting():
    shown = card_of("1", ["a"], ["a"])
    assert "data.images" in report_of([shown | {"picture": None}])
    assert "data.images" not in report_of([shown, shown | {"picture": None}])
