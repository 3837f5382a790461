"""The service's page, with real files dropped on it."""

from io import BytesIO
from pathlib import Path

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from cvlnm.captioner import Caption
from tests.helpers.grid_models import save_grid_model
from tests.helpers.toys import toy_model
from tests.test_serve import MARKUP, Gated, running

RED, BLUE = (200, 0, 0), (0, 0, 200)


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / "model"
    return Gated(save_grid_model(folder, [toy_model(words=MARKUP, seed=3, sharpen=3)], beam=3))


@pytest.fixture(scope="module")
def client(stream):
    with running(stream) as client:
        yield client


@pytest.fixture
def page(browser, client):
    """Checks at the end that the page had no error, and asked no other host."""
    home, faults = str(client.base_url), []
    expect.set_options(timeout=30_000)
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: home in asked.url or faults.append(asked.url))
        page.goto(home)
        yield page
    assert faults == []


@pytest.fixture(autouse=True)
def flag(_two_experiments):
    """A photo that is red on the left and blue on the right."""
    photo = Image.new("RGB", (80, 40), RED)
    photo.paste(BLUE, (40, 0, 80, 40))
    photo.save("flag.png")
    return photo


def drop(page, *names):
    files = [str(Path(name).absolute()) for name in names]
    data = {"items": [], "files": files, "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})


def colours(page):
    """Return what is on the screen at a point of the photo's left half, and one of its right."""
    seen = Image.open(BytesIO(page.locator("#frame").screenshot())).convert("RGB")
    points = [(int(seen.width * x), int(seen.height * 0.4)) for x in (0.15, 0.85)]
    return [pytest.approx(seen.getpixel(point), abs=12) for point in points]


def test_a_dropped_photo_gets_its_draft_revision_modules_and_attention(page, client):
    answer = client.post("/caption?explain=true", content=Path("flag.png").read_bytes()).json()
    drop(page, "flag.png")
    expect(page.locator("#draft")).to_have_text(answer["draft"])
    expect(page.locator("#revision")).to_have_text(answer["caption"])
    modules = page.locator("#draft button").evaluate_all("x => x.map(y => y.dataset.module)")
    assert modules == [word["module"] for word in answer["draft_words"]]

    page.locator("input").focus()
    page.keyboard.press("Tab")
    word = answer["draft_words"][0]
    expect(page.locator("#explanation")).to_contain_text(f"Module: {word['module']}.")
    corner = [float(page.locator("rect").last.get_attribute(axis)) for axis in "xy"]
    assert corner == word["region"][:2]

    page.set_input_files("input", {"name": "<i>.txt", "mimeType": "", "buffer": b"notes"})
    expect(page.locator("#status")).to_contain_text("<i>.txt: The upload is no photo")
    expect(page.locator("main")).to_be_hidden()


def test_every_format_is_shown_upright(page, flag):
    (tags := Image.Exif())[ExifTags.Base.Orientation] = 6
    flag.rotate(90, expand=True).save("turned.webp", exif=tags, lossless=True)
    for name in (names := ["flag.tiff", "flag.jp2", "flag.ppm"]):
        flag.save(name)
    for name in [*names, "turned.webp"]:
        drop(page, name)
        expect(page.locator("#status")).to_have_text(name)
        expect(page.locator("img")).to_have_js_property("naturalWidth", 80)
        assert colours(page) == [RED, BLUE], name


def test_the_outlines_keep_the_photos_colours_and_go_away(page):
    drop(page, "flag.png")
    word, outlines = page.locator("#draft button").first, page.locator("rect")
    word.hover()
    assert colours(page) == [RED, BLUE]
    for show, clear in [
        (word.hover, page.locator("h1").hover),
        (word.hover, lambda: page.keyboard.press("Escape")),
        (word.click, page.locator("#frame").click),
        (word.focus, page.locator("input").focus),
    ]:
        show()
        assert outlines.count() > 0
        clear()
        assert outlines.count() == 0


def test_a_folder_several_files_and_a_huge_one_each_get_their_message(page):
    Path("huge.png").write_bytes(bytes(30_000_000))
    for names, message in [
        (["photos"], "That is a folder."),
        (["flag.png", "photos/0.jpg"], "flag.png (the first of 2 files;"),
        (["huge.png"], "huge.png: The upload has more than the limit"),
    ]:
        drop(page, *names)
        expect(page.locator("#status")).to_contain_text(message)


def test_an_empty_caption_is_no_failure(page, stream, monkeypatch):
    empty = Caption("", "", [], [])
    monkeypatch.setattr(stream, "stream", lambda photos, _: [(key, empty) for key, _ in photos])
    drop(page, "flag.png")
    expect(page.locator("#status")).to_have_text("flag.png")
    assert colours(page) == [RED, BLUE]


def test_a_failure_names_its_cause(page, stream, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(stream, "stream", exhausted)
    drop(page, "flag.png")
    expect(page.locator("#status")).to_contain_text("The service failed with MemoryError.")
    for answer, message in [
        (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "status 502"),
        (lambda route: route.abort(), "Check that it is running."),
    ]:
        page.route("**/caption?*", answer)
        drop(page, "flag.png")
        expect(page.locator("#status")).to_contain_text(message)


def test_the_page_gives_up_on_a_service_that_hangs(page, stream):
    page.clock.install()
    stream.gate.clear()
    try:
        drop(page, "flag.png")
        expect(page.locator("#status")).to_contain_text("Captioning flag.png")
        page.clock.fast_forward(121_000)
        expect(page.locator("#status")).to_contain_text("did not answer within 120 seconds")
    finally:
        stream.gate.set()
    drop(page, "flag.png")
    expect(page.locator("#status")).to_have_text("flag.png")
