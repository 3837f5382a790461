from pathlib import Path

import pytest
import torch

from cvlnm.data.vocabulary import Vocabulary
from cvlnm.decoding.explanation import explain
from cvlnm.decoding.passes import describe, search_for
from cvlnm.errors import CvlnmError
from cvlnm.models.caption_model import CaptionModel
from cvlnm.settings.decoding import DecodingSettings
from cvlnm.settings.model import ModelSettings
from cvlnm.training.learner import Learner
from tests.helpers.toy_training import CPU
from tests.helpers.toys import FACTS, SIZES, WIDTH, WORDS, toy_batch, toy_images, toy_objective

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
DRAFTER = {"drafter": "my_drafter:AttendAndTell", "options": {"width": 16}}
PARALLEL = {"drafter": "my_transformer:OneLayer", "options": {"width": 16}}


def with_module(**switches):
    return {"cvlnm": SIZES["cvlnm"] | {"extra_module": "my_module:Counting"} | switches}


def build(given, file=None, words=WORDS):
    settings = ModelSettings(**given, deliberator={"width": 10, "heads": 2})
    file = file or EXAMPLES / f"{settings.own_class.partition(':')[0]}.py"
    torch.manual_seed(0)
    return CaptionModel(settings, Vocabulary(words), FACTS, WIDTH, 5, {}, file)


def captions_of(model):
    images = toy_images(dtype=torch.float32)
    return explain(model, images, describe(model, images, search_for(model, DecodingSettings())))


@pytest.mark.parametrize("file", ["my_drafter.py", "my_module.py", "my_transformer.py"])
def test_an_example_is_short(file):
    assert len((EXAMPLES / file).read_text().splitlines()) < 60


@pytest.mark.parametrize("stage", ["xe", "scst"])
@pytest.mark.parametrize(
    "given",
    [DRAFTER, PARALLEL, with_module(), with_module(controller="lstm"), with_module(layout=False)],
)
def test_every_weight_of_an_example_trains(given, stage):
    model = build(given)
    learner = Learner(model, toy_objective(stage, model), CPU)
    learner.backpropagate(toy_batch(model, torch.float32))
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


def test_tied_weights_are_saved(tmp_path):
    model = build(DRAFTER)
    model.drafter.output.weight = model.drafter.embedding.weight
    model.save(tmp_path)
    assert captions_of(CaptionModel.load(tmp_path, allow_code=True)) == captions_of(model)


def test_the_fifth_module_can_be_chosen_and_named():
    model = build(with_module())
    model.drafter.controller.output.bias.data[4] = 50
    assert {word.module for own in captions_of(model) for word in own.draft} == {"extra"}


@pytest.mark.parametrize("given", [DRAFTER, with_module()])
def test_a_folder_runs_its_code_only_when_allowed(tmp_path, given):
    (model := build(given)).save(tmp_path)
    with (tmp_path / "own_code.py").open("a") as file:
        file.write(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n")
    with pytest.raises(CvlnmError, match=r"would run .*own_code\.py.*--allow-code"):
        CaptionModel.load(tmp_path)
    assert not (tmp_path / "ran").exists()
    assert captions_of(CaptionModel.load(tmp_path, allow_code=True)) == captions_of(model)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class AttendAndTell: ...", "no class AttendAndTell that derives from Drafter"),
        ("from cvlnm.parts import *\nclass AttendAndTell(Drafter): ...", "lacks embed, prepare"),
        ((EXAMPLES / "my_drafter.py").read_text().replace(" width=256,", ""), "options.*'width'"),
    ],
    ids=["base", "methods", "options"],
)
def test_a_class_that_does_not_fit_is_refused(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(CvlnmError, match=rf"mine\.py.*{message}"):
        build(DRAFTER, tmp_path / "mine.py")


@pytest.mark.parametrize("given", [DRAFTER, with_module()])
def test_a_model_with_more_words_keeps_what_it_knew(given):
    old, new = build(given), build(given, words=(*WORDS, "zebra", "grass"))
    new.take_weights(old)
    for decoder in (new.drafter, new.deliberator):
        assert decoder.output.weight[-2:].all()
        decoder.output.bias.data[-2:] = -torch.inf
    assert captions_of(new) == captions_of(old)
