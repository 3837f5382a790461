"""The gallery's search, its history, and its use by keyboard and by touch."""

from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image

from cvlnm.reporting.columns import COLUMNS
from tests.reporting.test_report import card_of, report_of

PHONE = {"is_mobile": True, "has_touch": True}
# Whether the middle of its top and bottom edges is on the screen, and under nothing else.
IS_IN_VIEW = """part => {
  const {left, right, top, bottom} = part.getBoundingClientRect();
  const at = y => document.elementFromPoint((left + right) / 2, y);
  return [top + 2, bottom - 2].every(y => part.contains(at(y)));
}"""


@pytest.fixture
def open_gallery(browser):
    faults, pages = [], []

    def open_page(cards, size=(1280, 720), labels=None, **device):
        file = Path("report.html").absolute()
        file.write_text(report_of(cards, **labels or {}), encoding="utf-8")
        viewport = {"width": size[0], "height": size[1]}
        pages.append(page := browser.new_page(offline=True, viewport=viewport, **device))
        page.on("pageerror", faults.append)
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def shown(page):
    return page.locator("article:visible .id").all_inner_texts()


def found(page, query):
    page.get_by_label("Search").fill(query)
    return shown(page)


def out_of_view(page):
    card = page.locator("article:focus-within")
    parts = ".photo", ".current:focus", ".attention"
    return [part for part in parts if not card.locator(part).evaluate(IS_IN_VIEW)]


def test_the_search_finds_whole_words(open_gallery):
    coco = "COCO_val2014_000000391895.jpg"
    references = {
        "1": "A Man's hat (red).",
        "2": "A woman, and many skaters",
        "12": "Un cafe\u0301 à Orléans",
        "woman.jpg": "一只黑狗在跑",
        coco: "एक आदमी",
    }
    page = open_gallery([card_of(k, ["x"], ["y"], references=[v]) for k, v in references.items()])
    expected = {
        "man": ["1"],
        " a  MAN ": ["1"],
        "hat (red": ["1"],
        "woman": ["2", "woman.jpg"],
        "skate": [],
        "skate*": ["2"],
        "man*": ["1", "2"],
        "café": ["12"],
        "ans": [],
        "黑狗": ["woman.jpg"],
        "आदम": [],
        "आदमी": [coco],
        "2": ["2"],
        "391895": [coco],
        coco: [coco],
        "x y": [],
        "": list(references),
    }
    assert {query: found(page, query) for query in expected} == expected


def test_after_back_the_gallery_is_as_its_controls_say(open_gallery):
    rows = [("dog", 1, "sample"), ("dog", 2, "sample"), ("cat", 3, "sample"), ("dog", 4, "best")]
    page = open_gallery([card_of(str(n), [word], [word], n, group) for word, n, group in rows])
    page.get_by_label("Search").fill("dog")
    page.get_by_label("Show").select_option("sample")
    page.get_by_label("Sort").select_option(label="best first")
    page.goto(Path("photos/0.jpg").absolute().as_uri())
    page.go_back()
    page.get_by_text("2 of 4 photos").wait_for(timeout=10_000)
    assert (page.get_by_label("Search").input_value(), shown(page)) == ("dog", ["2", "1"])


def test_tab_moves_between_photos_and_the_arrows_between_words(open_gallery):
    page = open_gallery([card_of(n, [f"a{n}", "b", "c"], ["d", "e"]) for n in "12"])
    page.get_by_label("Sort").focus()
    steps = [
        ("Tab", "a1"),
        ("ArrowLeft", "a1"),
        ("ArrowRight", "b"),
        ("ArrowDown", "e"),
        ("Home", "d"),
        ("ArrowLeft", "c"),
        ("ArrowDown", "e"),
        ("ArrowUp", "b"),
        ("End", "c"),
        ("Tab", "a2"),
        ("Shift+Tab", "c"),
    ]
    for key, word in steps:
        page.keyboard.press(key)
        assert (key, page.locator(".current:focus").inner_text()) == (key, word)
    card = page.locator("article").first
    assert "c → is a → pet" in card.locator(".attention[aria-live]").inner_text()
    page.keyboard.press("Escape")
    assert card.locator(".region, .current, .attention:not(:empty)").count() == 0


def test_the_keys_keep_the_explanation_in_view_under_a_resting_pointer(open_gallery):
    page = open_gallery([card_of(str(n), ["word"] * 12, ["word"] * 12) for n in range(7)])
    page.locator("dd .word").nth(2).hover()
    page.get_by_label("Sort").focus()
    for key in ["Tab"] * 7 + ["ArrowDown"] + ["Shift+Tab"] * 6:
        page.keyboard.press(key)
        assert out_of_view(page) == []


@pytest.mark.parametrize(("size", "words"), [((360, 640), 10), ((360, 640), 60), ((640, 300), 30)])
def test_a_tap_on_a_phone_shows_the_photo_and_the_explanation(open_gallery, size, words):
    caption = ["word"] * words
    page = open_gallery([card_of(n, caption, caption) for n in "123"], size, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == size[0]
    for place, edge in [(0, "end"), (-1, "start"), (words, "end")]:
        word = page.locator("article").nth(1).locator(".word").nth(place)
        page.evaluate("document.activeElement.blur()")
        word.evaluate("(word, block) => word.scrollIntoView({block})", edge)
        box = word.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        word.and_(page.locator(".current:focus")).wait_for(timeout=10_000)
        assert out_of_view(page) == []


def test_a_star_stands_for_part_of_a_word_or_an_id(open_gallery):
    ids = ["test_00000.jpg", "test_00058.jpg", "test_00189.jpg", "test_18900.png", "testing+1"]
    page = open_gallery([card_of(name, ["x"], ["黑狗"]) for name in ids])
    expected = {
        "test_000*": ids[:2],
        "test_001*": [ids[2]],
        "test_189*": [ids[3]],
        "test_189": [ids[2]],
        "test_0": [ids[0]],
        "189*": ids[2:4],
        "001*": [ids[2]],
        "test_*": ids[:4],
        "test_*8.jpg": [ids[1]],
        "*.png": [ids[3]],
        "*ing+1": [ids[4]],
        "黑狗*": ids,
        "**": ids,
    }
    assert {query: found(page, query) for query in expected} == expected


def test_sorting_and_searching_lead_to_the_top_of_the_list(open_gallery):
    page = open_gallery([card_of(str(n), ["dog"], ["dog"], n) for n in range(30)])
    for change in (
        lambda: page.get_by_label("Sort").select_option(label="best first"),
        lambda: page.get_by_label("Search").fill("2*"),
    ):
        page.locator("article").nth(20).scroll_into_view_if_needed()
        change()
        page.evaluate("new Promise(requestAnimationFrame)")
        assert shown(page)[0] == "29"
        assert page.locator("article").first.evaluate(IS_IN_VIEW)


def test_an_empty_gallery_says_why_and_leads_back(open_gallery):
    page = open_gallery([card_of(n, ["dog"], ["dog"]) for n in "12"])
    hint = page.get_by_text("No photo matches. The gallery holds 2 of the split's 10 photos")
    assert not hint.is_visible()
    page.get_by_label("Show").select_option("best")
    page.get_by_label("Search").fill("do")
    assert hint.is_visible()
    page.get_by_role("button", name="Show all").click()
    assert (shown(page), hint.is_visible()) == (["1", "2"], False)


@pytest.mark.parametrize("width", [360, 1280])
def test_every_score_fits_on_the_screen_and_is_explained(open_gallery, width):
    scores = dict.fromkeys(COLUMNS, 1.234)
    seeds = {"seeds": [7, 8], "mean": {"scores": scores}, "deviation": {"scores": scores}}
    labels = {"scores": scores, "draft_scores": scores} | (
        {"over_seeds": seeds} if width > 360 else {}
    )
    page = open_gallery([card_of("1", ["a"], ["a"])], (width, 720), labels)
    cells = page.locator("#scores").get_by_role("cell", name="123.4")
    assert cells.count() == len(scores) * (4 if width > 360 else 2)
    assert (
        cells.evaluate_all("x => Math.max(...x.map(y => y.getBoundingClientRect().right))") < width
    )
    text = page.locator("#scores").inner_text()
    for part in ("Recall of nouns", "Recall is the share", "CHAIRs (lower is better)"):
        assert part in text
    assert ("Final captions, seed 7" in text) == (width > 360)


def test_the_outlines_keep_the_photos_colours_and_go_away(open_gallery):
    white = Image.new("RGB", (200, 100), "white")
    page = open_gallery([card_of("1", ["a", "dog"], ["a"], picture=white)])
    word, regions = page.locator(".draft .word").first, page.locator(".region")
    word.hover()
    seen = Image.open(BytesIO(page.locator(".frame").screenshot())).convert("RGB").resize((40, 20))
    assert {seen.getpixel((x, y)) for x in (10, 30) for y in (5, 15)} == {(255, 255, 255)}
    for show, clear in [
        (word.hover, page.locator(".id").hover),
        (word.hover, lambda: page.keyboard.press("Escape")),
        (word.click, page.locator(".photo").click),
    ]:
        show()
        assert regions.count() == 2
        clear()
        assert regions.count() == 0
