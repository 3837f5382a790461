"""Several captions and constraints, through `Captioner` and the command."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from cvlnm import Captioner, CvlnmError
from cvlnm.captioner import as_record
from cvlnm.files.text import write_json
from tests.helpers.published import cvlnm, refusal

MODEL = Path(__file__).parent / "stored/format-1/timm"
PHOTOS = [Image.radial_gradient("L"), Image.linear_gradient("L")]


@pytest.fixture(scope="module")
def captioner():
    return Captioner.load(MODEL, device="cpu")


def texts(captions):
    return [each.caption for each in captions]


def test_a_photo_has_its_samples_wherever_it_stands(captioner):
    first, second, again = captioner.samples([*PHOTOS, PHOTOS[0]], temperature=3)
    assert texts(first) == texts(again) == texts(captioner.samples(PHOTOS[0], temperature=3))
    assert len(first) == 5 and texts(first) != texts(second)


def test_the_n_best_fall_in_probability_and_one_is_the_usual_caption(captioner):
    usual = captioner.caption(PHOTOS[0])
    assert texts(captioner.samples(PHOTOS[0], method="beam", count=1)) == [usual.caption]
    assert usual.log_probability is None
    best = captioner.samples(PHOTOS[0], method="beam", count=2, explain=True)
    assert 0 > best[0].log_probability > best[1].log_probability
    assert [word.text for word in best[1].words] == best[1].caption.split()


def test_the_command_gives_the_same(captioner, tmp_path):
    PHOTOS[0].save(photo := tmp_path / "a.png")
    options = {"count": 3, "top_k": 4, "seed": 2, "prefix": "Red", "min_length": 3, "no_repeat": 1}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = "caption", MODEL, photo, "--device=cpu", *flags
    expected = captioner.samples(photo, **options)
    records = [{"image": str(photo)} | as_record(each) for each in expected]
    assert json.loads(cvlnm(*command, "--json")) == records
    assert f"{expected[2].caption}  ({expected[2].log_probability:.2f})\n" in cvlnm(*command)
    for words in map(str.split, texts(expected)):
        assert words[0] == "red" and len(set(words)) == len(words) >= 3


def test_a_folders_constraints_hold_until_a_call_replaces_them(captioner, tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    write_json(folder / "decoding.json", {"prefix": "on on"})
    own = Captioner.load(folder, device="cpu")
    assert own.caption(PHOTOS[0], prefix="ball").caption.startswith("ball")
    assert own.caption(PHOTOS[0]).caption.startswith("on on")
    assert not own.caption(PHOTOS[0], prefix="").caption.startswith("on on")
    assert "prefix, which cannot be exported" in refusal("export", folder, tmp_path / "a.onnx")


def test_bad_options_are_named(captioner):
    with pytest.raises(CvlnmError, match=r"^top_p cannot be 90"):
        captioner.samples(PHOTOS, top_p=90)
    with pytest.raises(TypeError, match="no option count"):
        captioner.caption(PHOTOS, count=3)
    message = refusal("caption", MODEL, "a.png", "--method=beam", "--temperature=0.5")
    assert "temperature is for the method random, not beam" in message
