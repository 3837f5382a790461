import shutil
from pathlib import Path

import pytest

from cvlnm.files.edits import RECORD, renewing, set_aside


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


MODEL = Path("model")


def publish(**files):
    set_aside(MODEL)
    shutil.rmtree(MODEL, ignore_errors=True)  # As Snakemake does.
    with renewing(MODEL, ["weights*"]) as folder:
        for name, text in files.items():
            (folder / name).write_text(text)


def texts(folder):
    files = (x for x in Path(folder).rglob("*") if x.is_file() and x.name != RECORD)
    return {x.name: x.read_text() for x in files}


def test_added_files_stay_and_changed_ones_are_kept_beside_the_folder(caplog):
    publish(card="1", weights="1", table="1")
    (MODEL / ".git/refs").mkdir(parents=True)
    (MODEL / "link").symlink_to("nowhere")
    for name in ("card", "LICENSE", ".git/HEAD", "taken"):
        (MODEL / name).write_text("mine")
    for text in "23":
        publish(card=text, weights=text, taken=text)
    mine = {"LICENSE": "mine", "HEAD": "mine"}
    assert texts(MODEL) == mine | dict.fromkeys(("card", "weights", "taken"), "3")
    assert ((MODEL / ".git/refs").is_dir(), (MODEL / "link").readlink()) == (True, Path("nowhere"))
    (edits,) = Path("model-edits").iterdir()
    assert texts(edits) == {"card": "mine", "taken": "mine"}
    assert f"{edits}: card, taken" in caplog.text


def test_what_the_user_deleted_does_not_come_back():
    publish(card="1")
    (MODEL / "notes").write_text("mine")
    publish(card="2")
    (MODEL / "notes").unlink()
    publish(card="3")
    assert (texts(MODEL), Path("model-edits").exists()) == ({"card": "3"}, False)


@pytest.mark.parametrize("fails", ["before the job", "in the job", "after the job"])
def test_a_failure_loses_nothing(fails):
    publish(card="1")
    for name in ("card", "LICENSE"):
        (MODEL / name).write_text("mine")
    set_aside(MODEL)
    if fails == "in the job":
        with pytest.raises(KeyError), renewing(MODEL, []):
            raise KeyError
    elif fails == "after the job":
        publish(card="2")
        shutil.rmtree(MODEL)
    publish(card="3")
    assert texts(MODEL) == {"card": "3", "LICENSE": "mine"}
    assert texts("model-edits") == {"card": "mine"}


def test_of_a_folder_without_a_record_all_is_kept_that_is_not_published_again():
    publish(card="1", weights="1", weights_of_old="1", LICENSE="mine")
    (MODEL / RECORD).unlink()
    publish(card="2", weights="1")
    assert texts(MODEL) == {"card": "2", "weights": "1", "LICENSE": "mine"}
    assert texts("model-edits") == {"card": "1", "weights_of_old": "1"}
