import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from cvlnm.files.text import read_json, write_json
from tests.helpers.published import cvlnm, publish, refusal

MARKUP = '</dd></script><script>document.title = "x"</script><img src=x> &amp; {{ 1 }} café 犬'
RATER = 'Zoë "<b>" / 1'
BLOCKED = "Object.defineProperty(window, 'localStorage', {get() { throw new DOMException('') }})"
FILL_STORAGE = """() => {
  for (let size = 2 ** 23; size >= 1; size /= 2) {
    try { localStorage.setItem(size, "x".repeat(size)) } catch {}
  }
}"""


@pytest.fixture
def open_study(browser):
    """Opens the page alone in another folder, and checks at the end that it needed nothing else."""
    faults = []
    with browser.new_context(offline=True) as context:
        context.on("weberror", lambda fault: faults.append(fault.error))

        def open_page(*experiments, first_script=""):
            cvlnm("study", "page", *experiments, "--images", "photos", "--out", "study.html")
            Path("sent").mkdir()
            address = Path("study.html").rename("sent/study.html").absolute().as_uri()
            context.add_init_script(first_script or ";")
            page = context.new_page()
            page.on("request", lambda asked: asked.url == address or faults.append(asked.url))
            page.goto(address)
            return page

        yield open_page
    assert faults == []


def save(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save answers").click()
    download.value.save_as(download.value.suggested_filename)
    return download.value.suggested_filename


def choose(page, name, value):
    page.locator(f"[name={name}][value={value}]").check()


def entered(page):
    return page.evaluate("Object.fromEntries(new FormData(document.forms[0]))")


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def record_dialogs(page, accept):
    dialogs = []
    page.on(
        "dialog", lambda each: (dialogs.append(each), each.accept() if accept else each.dismiss())
    )
    return dialogs


def test_a_raters_clicks_reach_the_tally(open_study):
    page = open_study("baseline", "proposal")
    for number, pair in enumerate(page.locator("section").all()):
        first = pair.locator("dd").first.inner_text()
        assert pair.locator("img").evaluate("photo => photo.naturalWidth") == 10 + int(first[-1])
        fancy = "A" if first.startswith("fancy") else "B"
        pair.get_by_role("group", name="photo").get_by_label(fancy, exact=True).check()
        pair.get_by_role("group", name="fluent").get_by_label("Tie").check()
        if number == 2:
            page.reload()
            assert page.get_by_role("status").inner_text() == "3 of 8 pairs answered"
    page.get_by_label("Your name").fill(RATER)
    file = save(page)
    assert read_json(Path(file))["rater"] == RATER
    results = json.loads(cvlnm("study", "tally", "study.key.json", file, "--json"))["results"]
    assert [(each["a_better"], each["b_better"]) for each in results] == [(0, 0.8), (0, 0)]


def test_unfinished_answers_are_pointed_out(open_study):
    page = open_study("proposal")
    page.get_by_label("Tie").first.check()
    page.get_by_role("button", name="Next unanswered").click()
    assert page.evaluate("document.activeElement.name") == "language-1"
    dialogs = record_dialogs(page, accept=True)
    page.get_by_label("Your name").fill(RATER)
    assert "language for pair 1" in refusal("study", "tally", "study.key.json", save(page))
    assert [each.message for each in dialogs] == ["Some questions have no answer yet. Save anyway?"]


def test_captions_stay_text(open_study):
    publish("marked", {"0.jpg": MARKUP}, drafts={"0.jpg": "plain"})
    page = open_study("marked")
    assert sorted(page.locator("dd").all_inner_texts()) == [MARKUP, "plain"]
    assert (page.title(), page.locator("img").count()) == ("Which caption is better?", 1)


@pytest.mark.parametrize("hears_others", [True, False])
def test_two_tabs_keep_each_others_answers(open_study, hears_others):
    deaf = "addEventListener('storage', event => event.stopImmediatePropagation())"
    one = open_study("proposal", first_script="" if hears_others else deaf)
    two = second_tab(one)
    choose(one, "relevance-1", "A")
    choose(two, "relevance-2", "B")
    choose(one, "language-1", "tie")
    two.get_by_label("Your name").fill("Ann")
    expected = {"relevance-1": "A", "relevance-2": "B", "language-1": "tie", "rater": "Ann"}
    if hears_others:
        expect(one.get_by_label("Your name")).to_have_value("Ann")
        expect(two.get_by_role("status")).to_have_text("1 of 8 pairs answered")
        assert entered(one) == entered(two) == expected
    third = second_tab(one)
    assert entered(third) == expected
    assert not third.get_by_role("alert").count()


def test_answers_that_the_first_release_stored_are_read(open_study):
    page = open_study("proposal")
    store = "text => localStorage.setItem(`cvlnm-study-${document.forms[0].dataset.study}`, text)"
    page.evaluate(store, '[["relevance-1","A"],["language-1","tie"],["rater","Ann"]]')
    page.reload()
    choose(page, "relevance-1", "B")
    page.reload()
    assert entered(page) == {"relevance-1": "B", "language-1": "tie", "rater": "Ann"}
    page.evaluate(store, '[["damaged')
    page.reload()
    assert entered(page)["relevance-1"] == "B"


def test_answers_are_stored_again_after_the_storage_is_cleared(open_study):
    page = open_study("proposal")
    choose(page, "relevance-1", "A")
    page.evaluate("localStorage.clear()")
    choose(page, "language-1", "B")
    page.reload()
    assert entered(page) == {"relevance-1": "A", "language-1": "B", "rater": ""}


def test_without_storage_the_rater_is_warned_and_continues_from_a_file(open_study):
    page = open_study("proposal", first_script=BLOCKED)
    expect(page.get_by_role("alert")).to_be_in_viewport()
    assert "not keeping your answers" in page.get_by_role("alert").inner_text()
    assert not page.get_by_text("This browser remembers").is_visible()
    choose(page, "language-8", "B")
    page.get_by_label("Your name").fill(RATER)
    dialogs = record_dialogs(page, accept=True)
    file = save(page)
    page.reload()
    assert ([each.type for each in dialogs], entered(page)) == (["confirm"], {"rater": ""})
    page.get_by_label("Continue from").set_input_files(file)
    expect(page.get_by_label("Your name")).to_have_value(RATER)
    assert entered(page) == {"language-8": "B", "rater": RATER}
    choose(page, "language-7", "A")
    page.reload()
    assert [each.type for each in dialogs] == ["confirm", "beforeunload"]


def test_storage_that_fills_up_is_pointed_out_and_undoes_no_answer(open_study):
    page = open_study("proposal")
    choose(page, "relevance-1", "A")
    page.evaluate(FILL_STORAGE)
    page.evaluate("try { for (;;) localStorage[2 ** 22] += 'x' } catch {}")
    choose(page, "relevance-1", "tie")
    choose(page, "language-1", "B")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    assert entered(page) == {"relevance-1": "tie", "language-1": "B", "rater": ""}


def test_a_file_replaces_no_answer_unasked(open_study):
    page = open_study("proposal")
    choose(page, "relevance-1", "A")
    study = page.locator("form").get_attribute("data-study")
    saved = {"format": 1, "study": study, "rater": "Bo", "answers": [{"relevance": "B"}] * 8}
    record_dialogs(page, accept=False)
    for changes, message in [
        ({}, "Replace the 1 answer in"),
        ({"study": "other"}, "does not hold"),
    ]:
        write_json(Path("saved.json"), saved | changes)
        with page.expect_event("dialog") as dialog:
            page.get_by_label("Continue from").set_input_files("saved.json")
        assert message in dialog.value.message
        assert entered(page) == {"relevance-1": "A", "rater": ""}


def test_another_raters_file_replaces_all_answers_in_every_tab(open_study):
    page = open_study("proposal")
    tab = second_tab(page)
    choose(page, "relevance-1", "A")
    choose(page, "language-2", "A")
    page.get_by_label("Your name").fill("Ann")
    study = page.locator("form").get_attribute("data-study")
    answers = [{"language": "B"}, *[{}] * 7]
    write_json(Path("bo.json"), {"format": 1, "study": study, "rater": "Bo", "answers": answers})
    dialogs = record_dialogs(page, accept=True)
    page.get_by_label("Continue from").set_input_files("bo.json")
    expect(tab.locator(":checked")).to_have_count(1)
    expect(tab.get_by_label("Your name")).to_have_value("Bo")
    assert [each.message for each in dialogs] == [
        "Replace the 2 answers by Ann in this browser with the file's 1 answer by Bo?"
    ]
    page.reload()
    expect(tab.locator("[name=language-1][value=B]")).to_be_checked()
    assert entered(page) == entered(tab) == {"language-1": "B", "rater": "Bo"}


@pytest.mark.parametrize("accept", [True, False])
def test_the_next_rater_starts_again_after_a_question(open_study, accept):
    page = open_study("proposal")
    choose(page, "relevance-1", "A")
    page.get_by_label("Your name").fill("Ann")
    record_dialogs(page, accept)
    page.get_by_role("button", name="Start again").click()
    page.reload()
    assert entered(page) == ({"rater": ""} if accept else {"relevance-1": "A", "rater": "Ann"})
