"""Training one pass at a time."""

from copy import deepcopy

import pytest
import torch

from tests.helpers.toy_training import PERFECT_CIDER, Killed, interfere, kill, make_trainer
from tests.helpers.toys import toy_model


def test_it_learns_on_a_drafter_that_stays_as_it_is(store, tmp_path):
    model = toy_model(False, "updown", sharpen=1, dropout=0.1).float()
    settings = {"epochs": 25, "batch_images": 3, "decay": 1}
    make_trainer(store, model=model, **settings).fit("XE", tmp_path / "drafter", 5)
    before = deepcopy(model.drafter.state_dict())
    trainer = make_trainer(store, "deliberator", model, **settings, average_over=1)
    scores = trainer.fit("Deliberator", tmp_path / "deliberator", 5)["validation"]
    torch.testing.assert_close(model.drafter.state_dict(), before, rtol=0, atol=0)
    assert scores[0]["CIDEr"] < max(x["CIDEr"] for x in scores) == pytest.approx(PERFECT_CIDER)


def test_an_interrupted_run_ends_alike(store, tmp_path):
    def trainer():
        model = toy_model(deliberate=False, sharpen=1).float()
        return make_trainer(store, "deliberator", model, drafts="sampled")

    expected = trainer().fit("Deliberator", tmp_path / "straight", 0)
    with pytest.raises(Killed):
        interfere(trainer(), 5, kill).fit("Deliberator", tmp_path / "run", 0)
    assert trainer().fit("Deliberator", tmp_path / "run", 0) == expected


@pytest.mark.parametrize("settings", [{}, {"baseline": "mean", "micro_batches": 2}], ids=str)
def test_scst_without_a_trade_off_trains_the_drafter_as_if_it_were_alone(store, tmp_path, settings):
    both = toy_model(sharpen=1).float()
    alone, before = deepcopy(both), deepcopy(both)
    alone.deliberator = None
    for name, model in (("both", both), ("alone", alone)):
        trainer = make_trainer(store, "scst", model, epochs=1, trade_off=0, **settings)
        torch.manual_seed(0)
        trainer.fit("SCST", tmp_path / name, 5)
    torch.testing.assert_close(both.drafter.state_dict(), alone.drafter.state_dict())
    torch.testing.assert_close(both.deliberator.state_dict(), before.deliberator.state_dict())
    assert not torch.equal(both.drafter.output.weight, before.drafter.output.weight)
