"""Every listed experiment, at the tiny preset's size."""

from functools import cache, partial
from pathlib import Path

import pytest
import torch

from cvlnm.data.vocabulary import PAD, Vocabulary
from cvlnm.decoding.beam import beam_search
from cvlnm.decoding.ensemble import Ensemble
from cvlnm.decoding.passes import describe
from cvlnm.models.caption_model import CaptionModel
from cvlnm.settings.experiments import Catalogue, Run
from cvlnm.training.learner import Learner
from cvlnm.training.schedules import sampled_share
from tests.helpers.toy_training import CPU, PERFECT_CIDER, make_trainer
from tests.helpers.toys import FACTS, WIDTH, WORDS, toy_batch, toy_images, toy_model, toy_objective

CONFIG = Path(__file__).parents[2] / "config"
CATALOGUE = Catalogue(CONFIG, [CONFIG / "tiny.yaml"], {})


def trained(run):
    settings = CATALOGUE.settings(run)
    torch.manual_seed(settings.seed)
    facts = FACTS if settings.model.has_memory else []
    model = CaptionModel(settings.model, Vocabulary(WORDS), facts, WIDTH, 5, {})
    batch, losses = toy_batch(model, torch.float32), []
    if share := sampled_share(settings.xe, epoch=50):
        batch = batch._replace(sampled=torch.rand(batch.words.shape) < share)
    for stage in ("xe", "scst"):
        objective = toy_objective(stage, model, **dict(getattr(settings, stage)))
        learner = Learner(model, objective, CPU)
        losses.append(learner.step(batch, 0.01)["loss"].item())
        assert all(weight.grad.isfinite().all() for weight in model.parameters())
    return model, tuple(losses)


@cache
def losses_of(name):
    return trained(Run(name))[1]


@pytest.mark.parametrize("name", CATALOGUE.entries)
def test_it_takes_an_xe_and_an_scst_step_and_decodes(name):
    models = [trained(run)[0] for run in CATALOGUE.members(name) or [Run(name)]]
    search = partial(beam_search, settings=CATALOGUE.settings(Run(name)).decoding)
    model = Ensemble(models) if len(models) > 1 else models[0]
    captions = describe(model, toy_images(dtype=torch.float32), search)
    assert captions.final.shape == (3, 5)
    assert (captions.final[:, 0] != PAD).all()


def test_experiments_train_alike_only_where_they_differ_in_another_stage_or_not_at_all():
    alike = {}
    for name in CATALOGUE.entries:
        alike.setdefault(losses_of(name), set()).add(name)
    few = {name: {f"{name}-x{x}" for x in range(1, 6)} for name in ("module-o", "mh-att-z")}
    assert {frozenset(names) for names in alike.values() if len(names) > 1} == {
        frozenset(names)
        for names in (
            {"cvlnm-single-pass", "cvlnm-plus", "cvlnm-ensemble"}
            | {f"without-module-{module}" for module in "oarf"},
            {"col-s", "mh-att-z"},
            {"module-o", *few["module-o"]},
            few["mh-att-z"],
            {f"mh-att-z-ls-x{x}" for x in range(1, 6)},
            {"aoanet-cma-dm", "xe-trade-off-0.2", "scst-trade-off-0.1"},
            {"xe-trade-off-1", "cma-residual-image"},
        )
    }


@pytest.mark.parametrize(
    ("drafter", "deliberate", "second_epochs_loss"),
    [
        ("cvlnm", False, 2.071),
        ("cvlnm", True, 2.017),
        ("att2in", False, 1.975),
        ("att2in", True, 2.017),
        ("updown", False, 2.105),
        ("updown", True, 2.026),
        ("aoanet", False, 1.715),
        ("aoanet", True, 1.685),
    ],
)
def test_a_seeded_short_run_reaches_its_expected_score(
    store, tmp_path, drafter, deliberate, second_epochs_loss
):
    model = toy_model(deliberate, drafter, sharpen=1, dropout=0.1).float()
    trainer = make_trainer(store, model=model, epochs=35, batch_images=3, decay=1)
    epochs = trainer.fit("XE", tmp_path, 5)["validation"]
    assert max(epoch["CIDEr"] for epoch in epochs) == pytest.approx(PERFECT_CIDER)
    assert epochs[1]["draft_loss"] == pytest.approx(second_epochs_loss, abs=0.005)
