import os
from pathlib import Path

import pytest
from PIL import Image

from tests.helpers.published import cvlnm, refusal
from tests.reporting.test_study import BOTH, PAGE, TALLY, answer, make


def all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("plot", "message"),
    [
        ("one.json", "is an input"),
        ("photos/../one.json", "is an input"),
        ("link.png", "is an input"),
        ("hard.png", "is an input"),
        ("study.key.json", "is an input"),
        ("two.json", "is not a plot"),  # As from `--plot *.json`, with the name forgotten.
        ("study.html", "is not a plot"),
        ("photo.png", "is not a plot"),
        ("photos", "is not a plot"),
    ],
)
def test_the_plot_replaces_no_file_of_the_user(plot, message):
    study = make(*BOTH)
    one, _ = (answer(study, rater, lambda *_: None) for rater in ("one", "two"))
    Path("link.png").symlink_to(one)
    os.link(one, "hard.png")
    Image.new("RGB", (9, 9)).save("photo.png")
    before = all_files()
    line = refusal(*TALLY, one, "--plot", plot)
    assert all(part in line for part in (plot, message, "Give --plot another name"))
    assert all_files() == before


def test_the_plot_fills_an_empty_file():
    Path("pies.png").touch()
    cvlnm(*TALLY, answer(make(*BOTH), "one", lambda *_: None), "--plot", "pies.png")
    assert Image.open("pies.png").format == "PNG"


@pytest.mark.parametrize("name", ["study.html", "study.key.json"])
@pytest.mark.parametrize("source", ["other.html", "other.key.json", "baseline/captions.json"])
def test_a_study_made_again_spares_what_took_its_files_place(name, source):
    make(*BOTH)
    cvlnm(*PAGE, *BOTH, "--seed", "1", "--out", "other.html")
    Path(name).write_bytes(Path(source).read_bytes())
    before = all_files()
    assert f"{name} exists, and is not the" in refusal(*PAGE, *BOTH)
    assert all_files() == before


def test_a_lost_key_is_made_again_beside_its_page():
    study = make(*BOTH)
    Path("study.key.json").unlink()
    assert make(*BOTH) == study
