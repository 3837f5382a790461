"""What runs again after a user edits a copy of the package."""

import shutil
from pathlib import Path

import pytest

from cvlnm.errors import CvlnmError
from cvlnm.plan.reasons import reasons
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.store import code
from tests.helpers.planning import SCORING, TRAINING, changed, finish, keys, request_for

METRIC, MODEL = "evaluation/metrics/rouge.py", "models/cvlnm.py"


def forget_source():
    code.code_digests.cache_clear()
    code.read_source.cache_clear()


@pytest.fixture(autouse=True)
def own_package(tmp_path, monkeypatch):
    own = shutil.copytree(code.PACKAGE, tmp_path / "cvlnm", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(code, "SCRIPTS", own / code.SCRIPTS.relative_to(code.PACKAGE))
    monkeypatch.setattr(code, "PACKAGE", own)
    yield
    forget_source()


@pytest.fixture
def before():
    finish(first := request())
    return keys(first)


def request(*targets, **overrides):
    return request_for([], overrides, targets)


def edit(name):
    """Return a function that undoes the edit."""

    def write(text):
        Path("cvlnm", name).write_text(text)
        forget_source()

    write((original := Path("cvlnm", name).read_text()) + "# Mended.\n")
    return lambda: write(original)


def test_a_cheap_step_runs_again_once_and_comes_back_when_the_edit_is_undone(before):
    undo = edit("shipped/workflow/scripts/score_captions.py")
    edited = request()
    assert reasons(edited, edited.pending()) == [
        "scores of cvlnm will run: its source code was edited."
    ]
    assert finish(edited) == {"scores"}
    assert finish(request()) == set()
    undo()
    assert keys(request()) == before


def test_an_edit_stops_before_a_training_repeats_and_offers_both_choices(before):
    edit(MODEL)
    message = rf"(?s)\({MODEL}\).* by .*xe.*edited_source=redo.*edited_source=keep"
    for _ in range(2):
        with pytest.raises(CvlnmError, match=message):
            request()
        assert finish(request("corpus")) == set(), "it does not use that file"


def test_so_does_an_edit_of_what_a_training_was_made_from(before):
    edit("shipped/workflow/scripts/encode_corpus.py")
    with pytest.raises(CvlnmError, match=r"\(workflow/scripts/encode_corpus\.py\).* by corpus,"):
        request()


@pytest.mark.parametrize(("choice", "again"), [("redo", TRAINING), ("keep", SCORING)])
def test_a_choice_holds_for_that_edit_and_no_later_one(before, choice, again):
    undo = edit(MODEL)
    finish(chosen := request(edited_source=choice))
    assert changed(before, keys(chosen)) == again
    assert keys(request()) == keys(chosen)
    edit(MODEL)
    with pytest.raises(CvlnmError, match="edited_source=redo"):
        request()
    undo()
    assert keys(request()) == before


def test_what_is_trained_after_keep_never_stands_for_the_unedited_code(before):
    other_seed = keys(request(seed=1))
    undo = edit(MODEL)
    finish(request(edited_source="keep"))
    assert finish(request(seed=1)) == {*TRAINING, "learning"}
    assert finish(request(edited_source="redo")) == {*TRAINING, "learning"}
    undo()
    assert keys(request()) == before and keys(request(seed=1)) == other_seed
    assert finish(request(seed=1)) == {*TRAINING, "learning"}


def test_the_first_command_on_a_store_watches_the_stages_that_it_did_not_need(before):
    Path("results/store/source.json").unlink()
    finish(request("corpus"))
    edit(MODEL)
    with pytest.raises(CvlnmError, match="edited_source=redo"):
        request()


def test_code_among_the_settings_counts(before):
    edit("settings/training.py")
    with pytest.raises(CvlnmError, match=r"changed \(settings/training.py\)"):
        request()


@pytest.mark.parametrize(
    "line", ["from .mine import f", "from . import mine", "import cvlnm.models.mine"]
)
def test_a_helper_counts_however_it_is_imported(line):
    Path("cvlnm/models/mine.py").touch()
    Path("cvlnm", MODEL).write_text(f"{line}\n")
    forget_source()
    assert "models/mine.py" in code.code_digests("train_xe")


def test_a_choice_in_a_dry_run_is_forgotten(before):
    edit(MODEL)
    request(edited_source="keep")
    with pytest.raises(CvlnmError, match="edited_source=redo"):
        request()


def test_nothing_is_asked_while_nothing_has_trained():
    finish(request("corpus"))
    edit("shipped/workflow/scripts/encode_corpus.py")
    assert finish(request("corpus")) == {"corpus"}


def test_an_edited_default_counts_although_no_key_states_it(before, monkeypatch):
    class Edited(DecodingSettings):
        length_penalty: float = 0.123

    class Defaults(type(request().settings)):
        decoding: Edited = Edited()

    monkeypatch.setattr("cvlnm.plan.edits.Settings", Defaults)
    assert changed(before, keys(request())) == SCORING


def test_an_upgrade_repeats_nothing_and_later_edits_count_from_it(monkeypatch):
    finish(request())
    edit(MODEL)
    edit(METRIC)
    monkeypatch.setattr("cvlnm.plan.edits.version", lambda _: "99.0")
    assert finish(request()) == set()
    edit(MODEL)
    with pytest.raises(CvlnmError, match=rf"changed \({MODEL}\)"):
        request()


def test_an_upgrade_may_have_undone_an_edit_so_the_user_chooses(monkeypatch):
    finish(request())
    edit(MODEL)
    finish(request(edited_source="redo"))
    edit(MODEL)
    monkeypatch.setattr("cvlnm.plan.edits.version", lambda _: "99.0")
    with pytest.raises(CvlnmError, match="edited_source=keep"):
        request()


def test_an_edited_metric_could_be_a_reward_and_with_keep_only_scores_again(before):
    edit(METRIC)
    with pytest.raises(CvlnmError, match="It is used by scst, so"):
        request()
    assert finish(request(edited_source="keep")) == {"scores"}
